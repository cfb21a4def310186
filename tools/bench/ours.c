#include "tools/bench/ours.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static infinicclComm_t comm;
static int next, previous;
static bool initialised;

void iccl_ours_check(infinicclResult_t result, const char *call)
{
    /* The library has already printed the cause. */
    if (result != infinicclSuccess)
        errx(EXIT_FAILURE, "%.*s failed: %s", (int)strcspn(call, "("), call,
             infinicclGetErrorString(result));
}

static infinicclResult_t send_and_receive(const struct iccl_bench_call *c)
{
    ICCL_MUST(infinicclGroupStart());
    ICCL_MUST(infinicclSend(c->send, c->count, c->type, next, comm, NULL));
    ICCL_MUST(infinicclRecv(c->recv, c->count, c->type, previous, comm, NULL));
    return infinicclGroupEnd();
}

static infinicclResult_t dispatch(const struct iccl_bench_call *c)
{
    switch (c->id) {
    case ICCL_BENCH_ALL_REDUCE:
        return infinicclAllReduce(c->send, c->recv, c->count, c->type, c->op, comm, NULL);
    case ICCL_BENCH_ALL_GATHER:
        return infinicclAllGather(c->send, c->recv, c->count, c->type, comm, NULL);
    case ICCL_BENCH_REDUCE_SCATTER:
        return infinicclReduceScatter(c->send, c->recv, c->count, c->type, c->op, comm, NULL);
    case ICCL_BENCH_ALL_TO_ALL:
        return infinicclAllToAll(c->send, c->recv, c->count, c->type, comm, NULL);
    case ICCL_BENCH_BROADCAST:
        return infinicclBroadcast(c->send, c->recv, c->count, c->type, c->root, comm, NULL);
    case ICCL_BENCH_REDUCE:
        return infinicclReduce(c->send, c->recv, c->count, c->type, c->op, c->root, comm, NULL);
    case ICCL_BENCH_GATHER:
        return infinicclGather(c->send, c->recv, c->count, c->type, c->root, comm, NULL);
    case ICCL_BENCH_SCATTER:
        return infinicclScatter(c->send, c->recv, c->count, c->type, c->root, comm, NULL);
    default:
        return send_and_receive(c);
    }
}

static void run(const struct iccl_bench_call *call)
{
    iccl_ours_check(dispatch(call), iccl_collectives[call->id].name);
}

static void synchronize(void)
{
    ICCL_MUST(infinicclStreamSynchronize(NULL));
}

static void barrier(void)
{
    ICCL_MUST(infinicclBarrier(comm, NULL));
    synchronize();
}

static void share(const void *mine, void *all, size_t bytes)
{
    ICCL_MUST(infinicclAllGather(mine, all, bytes, infinicclUInt8, comm, NULL));
}

static void leave(void)
{
    ICCL_MUST(infinicclCommDestroy(comm));
    if (initialised)
        ICCL_MUST(infinicclFinalize());
}

static void join_through(const struct iccl_side *host)
{
    infinicclUniqueId id = {{0}};
    if (host->rank == 0)
        ICCL_MUST(infinicclGetUniqueId(&id));
    host->run(&(struct iccl_bench_call){.id = ICCL_BENCH_BROADCAST,
                                        .type = infinicclUInt8,
                                        .count = sizeof id,
                                        .in_place = true,
                                        .send = id.internal,
                                        .recv = id.internal});
    ICCL_MUST(infinicclCommInitRank(&comm, host->ranks, id, host->rank));
}

void iccl_ours_open(struct iccl_side *side, const struct iccl_side *host)
{
    if (host) {
        join_through(host);
    } else {
        ICCL_MUST(infinicclInit(NULL, NULL));
        initialised = true;
        ICCL_MUST(infinicclCommInitAll(&comm, 0, NULL));
    }
    *side = (struct iccl_side){
        .run = run, .wait = synchronize, .barrier = barrier, .share = share, .close = leave};
    ICCL_MUST(infinicclCommUserRank(comm, &side->rank));
    ICCL_MUST(infinicclCommCount(comm, &side->ranks));
    next = (side->rank + 1) % side->ranks;
    previous = (side->rank + side->ranks - 1) % side->ranks;

    int version;
    ICCL_MUST(infinicclGetVersion(&version));
    snprintf(side->name, sizeof side->name, "InfiniCCL %d.%d.%d", version / 10000,
             version / 100 % 100, version % 100);
}

bool iccl_ours_has_device(void)
{
    int device;
    ICCL_MUST(infinicclCommDevice(comm, &device));
    return device >= 0;
}
