/* The last rank is absent, or differs. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/gpu/job.h"

/* Far more than a stream holds. */
enum { MANY = 1000000 };

static bool is_last(void)
{
    return job.rank == job.size - 1;
}

static void expect_time_out(void)
{
    char text[64];
    snprintf(text, sizeof text, "timed out after 1s: rank %d ", job.size - 1);
    expect_error(infinicclRemoteError, text);
}

static infinicclResult_t first_recv(void)
{
    return infinicclRecv(job.out, MESSAGE, infinicclInt32, job.size - 1, job.comm, job.stream);
}

static infinicclResult_t sums_until_full(void)
{
    infinicclResult_t result = infinicclSuccess;
    for (int i = 0; i < MANY && result == infinicclSuccess; i++)
        result = sum(job.comm, 16);
    CHECK(result != infinicclSuccess);
    return result;
}

static void time_out(infinicclResult_t (*call)(void))
{
    check_sum(job.comm, 16);
    MUST(infinicclCommSetOption(job.comm, "timeout", "1s"));
    if (!is_last())
        call();
    MUST(job.has_gpu && gpu.StreamSynchronize(job.stream));
    expect_time_out();
}

static void *abort_soon(void *comm)
{
    usleep(300000);
    MUST(infinicclCommAbort(comm));
    return NULL;
}

static void abort_in(infinicclResult_t (*call)(void))
{
    pthread_t thread;
    check_sum(job.comm, 16);
    if (job.rank) {
        expect_error(infinicclRemoteError, "aborted the communicator");
        return;
    }
    MUST(pthread_create(&thread, NULL, abort_soon, job.comm));
    call();
    MUST(pthread_join(thread, NULL));
    job.comm = NULL;
}

#define BOTH(name, call)              \
    static void time_out_##name(void) \
    {                                 \
        time_out(call);               \
    }                                 \
    static void abort_##name(void)    \
    {                                 \
        abort_in(call);               \
    }
BOTH(recv, first_recv)
BOTH(sum, large_sum)
BOTH(full, sums_until_full)

/* A call keeps the time-out that it was made with. */
static void time_out_kept(void)
{
    check_sum(job.comm, 16);
    MUST(infinicclCommSetTimeout(job.comm, 300));
    MUST(!is_last() && sum(job.comm, 16));
    MUST(infinicclCommSetTimeout(job.comm, 0));
    expect_error(infinicclRemoteError, "has not entered it");
}

/* The library runs this to its end, with wrong sums. */
static void mismatch_op(void)
{
    for (int i = 0; i < 100; i++)
        infinicclAllReduce(job.in, job.out, 16, infinicclInt32,
                           i == 70 && is_last() ? infinicclMax : infinicclSum, job.comm,
                           job.stream);
    expect_error(infinicclInvalidUsage, "AllReduce #71 (16 x Int32, Max)");
    expect_error(infinicclInvalidUsage, "AllReduce #71 (16 x Int32, Sum)");
}

static void mismatch_count(void)
{
    sum(job.comm, is_last() ? LARGE : 16);
    expect_error(infinicclInvalidUsage, "AllReduce #1 (1300000 x ");
    expect_error(infinicclInvalidUsage, "AllReduce #1 (16 x ");
}

/* The two calls do not even meet in one library. */
static void mismatch_barrier(void)
{
    is_last() ? infinicclBarrier(job.comm, job.stream) : sum(job.comm, 16);
    expect_error(infinicclInvalidUsage, "called Barrier #1");
    expect_error(infinicclInvalidUsage, "called AllReduce #1");
}

/* The library takes rank 0's message for the block of its Gather, and the other way round. */
static void mismatch_message(void)
{
    if (job.rank == 0)
        infinicclSend(job.in, MESSAGE, infinicclInt32, 1, job.comm, job.stream);
    infinicclGather(job.in, job.out, MESSAGE, infinicclInt32, 1, job.comm, job.stream);
    if (job.rank == 1)
        infinicclRecv(job.out, MESSAGE, infinicclInt32, 0, job.comm, job.stream);
    expect_error(infinicclInvalidUsage, "lie on different sides of Gather #1");
}

/* A program that checks every result gets the failure of a staged call once, and early enough. */
static void failure_is_returned(void)
{
    int32_t first;
    MUST(infinicclCommSetOption(job.comm, "timeout", "1s"));
    if (is_last()) {
        expect_time_out();
        return;
    }
    MUST(sum(job.comm, 16));
    if (job.rank == 0)
        CHECK(infinicclStreamSynchronize(job.stream) == infinicclRemoteError);
    if (job.rank == 1)
        CHECK(infinicclMemcpy(&first, job.out, sizeof first) == infinicclRemoteError);
    if (job.rank == 2) {
        CHECK(infinicclCommDestroy(job.comm) == infinicclRemoteError);
        job.comm = NULL;
    }
    CHECK(strstr(infinicclGetLastError(NULL), "an earlier call has failed: AllReduce #"));
    MUST(infinicclStreamSynchronize(job.stream));
}

const struct test_case failure_cases[] = {
    {"time_out_recv", time_out_recv},
    {"time_out_sum", time_out_sum},
    {"time_out_full", time_out_full},
    {"time_out_kept", time_out_kept},
    {"abort_recv", abort_recv},
    {"abort_sum", abort_sum},
    {"abort_full", abort_full},
    {"mismatch_op", mismatch_op},
    {"mismatch_count", mismatch_count},
    {"mismatch_barrier", mismatch_barrier},
    {"mismatch_message", mismatch_message},
    {"failure_is_returned", failure_is_returned},
    {NULL, NULL},
};
