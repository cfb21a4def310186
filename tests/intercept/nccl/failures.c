/* The last rank stays away from a call. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/intercept/nccl/program.h"

static bool is_absent(void)
{
    return self.rank == self.size - 1;
}

static atomic_bool calls_began;

/* As PyTorch's: it polls for errors, and aborts when it has waited long enough. */
static void *watch(void *comm)
{
    int state;
    for (int naps = 0; naps < 300; naps += calls_began, usleep(1000))
        MUST(ncclCommGetAsyncError(comm, &state));
    MUST(ncclCommAbort(comm));
    return NULL;
}

/* The stream must end, with both a routed call and one of NCCL's own stuck on the device. */
static void abort_after(bool has_summed)
{
    struct rank it = start();
    const int last = it.size - 1;
    if (has_summed)
        check_sum(&it);
    /* This connects, so that NCCL does not block on the host later. */
    MUST(ncclGroupStart());
    for (int peer = 0; peer < last && is_absent(); peer++)
        MUST(ncclSend(it.in, BLOCK, FLOAT32, peer, it.comm, it.stream));
    MUST((!is_absent() && ncclRecv(it.extra, BLOCK, FLOAT32, last, it.comm, it.stream)) ||
         ncclGroupEnd());
    MUST(ncclAllGather(it.in, it.out, BLOCK, INT32, it.comm, it.stream));
    MUST(GPU(StreamSynchronize)(it.stream));
    if (!is_absent()) {
        pthread_t watchdog;
        void *other;
        calls_began = false;
        MUST(pthread_create(&watchdog, NULL, watch, it.comm));
        MUST(GPU(StreamCreateWithFlags)(&other, NON_BLOCKING));
        MUST(ncclRecv(it.extra, BLOCK, FLOAT32, last, it.comm, other));
        calls_began = true;
        const int result = sum(&it);
        CHECK(has_summed || result);
        MUST(GPU(StreamSynchronize)(it.stream) || GPU(StreamSynchronize)(other));
        MUST(pthread_join(watchdog, NULL));
    }
    meet();
    MUST(is_absent() && ncclCommAbort(it.comm));
    it = start();
    check_sum(&it);
    MUST(ncclCommDestroy(it.comm));
}

static void abort_sum(void)
{
    abort_after(true);
}

static void abort_first(void)
{
    abort_after(false);
}

static int await_error(const struct rank *it, int result)
{
    for (int naps = 0; !result && naps < 20000; naps++, usleep(1000))
        MUST(ncclCommGetAsyncError(it->comm, &result));
    return result;
}

/* Needs a short ICCL_TIMEOUT. */
static void time_out_after(bool has_summed)
{
    const struct rank it = start();
    if (has_summed)
        check_sum(&it);
    if (!is_absent()) {
        CHECK(await_error(&it, sum(&it)) == REMOTE_ERROR);
        CHECK(await_error(&it, 0) == REMOTE_ERROR && strstr(ncclGetLastError(NULL), "timed out"));
        CHECK(ncclBcast(it.in, 1, INT32, 0, it.comm, it.stream) == REMOTE_ERROR);
        MUST(GPU(StreamSynchronize)(it.stream));
        /* NCCL asks itself for the parent's errors there, and must not get ours. */
        struct rank child = it;
        child.size--;
        MUST(ncclCommShrink(it.comm, &child.size, 1, &child.comm, NULL, 0));
        check_sum(&child);
        MUST(ncclCommDestroy(child.comm));
        CHECK(ncclCommDestroy(it.comm) == REMOTE_ERROR);
    }
    meet();
    MUST(is_absent() && ncclCommAbort(it.comm));
}

static void time_out_sum(void)
{
    time_out_after(true);
}

static void time_out_first(void)
{
    time_out_after(false);
}

static void *sum_in_vain(void *rank)
{
    MUST(GPU(SetDevice)(self.device));
    sum(rank);
    return NULL;
}

/* The others give the sum up, and go on without that rank. */
static void shrink_after(bool revokes)
{
    struct rank parent = start(), child = parent;
    check_sum(&parent);
    if (!is_absent()) {
        pthread_t caller; /* as the call may wait for its stream */
        MUST(pthread_create(&caller, NULL, sum_in_vain, &parent) || usleep(100000));
        MUST(revokes && ncclCommRevoke(parent.comm, 0));
        MUST(ncclCommShrink(parent.comm, &(int){parent.size - 1}, 1, &child.comm, NULL,
                            revokes ? 0 : SHRINK_ABORT));
        MUST(pthread_join(caller, NULL));
        child.size--;
        check_sum(&child);
        MUST(ncclCommDestroy(child.comm));
    }
    meet();
    MUST(ncclCommAbort(parent.comm));
}

static void shrink(void)
{
    shrink_after(false);
}

static void revoke_and_shrink(void)
{
    shrink_after(true);
}

/* For a job that cannot have what it has asked for. */
static void refused(void)
{
    const struct rank it = start();
    const int result = sum(&it);
    CHECK(result && result < IN_PROGRESS);
    printf("%d: %d %s\n", it.rank, result, ncclGetLastError(it.comm));
    MUST(ncclCommAbort(it.comm));
    meet();
}

const struct scenario failure_scenarios[] = {
    {"abort_sum", abort_sum},
    {"abort_first", abort_first},
    {"time_out_sum", time_out_sum},
    {"time_out_first", time_out_first},
    {"shrink", shrink},
    {"revoke_and_shrink", revoke_and_shrink},
    {"refused", refused},
    {NULL, NULL},
};
