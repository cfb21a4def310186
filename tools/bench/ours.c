#include "tools/bench/ours.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/values.h"
#include "tools/common/heap.h"

static infinicclComm_t comm;
static int rank, ranks, next, previous;
static size_t *uneven_counts;
static bool initialised;

void iccl_ours_check(infinicclResult_t result, const char *call)
{
    /* The library has already printed the cause. */
    if (result != infinicclSuccess)
        errx(EXIT_FAILURE, "%.*s failed: %s", (int)strcspn(call, "("), call,
             infinicclGetErrorString(result));
}

static infinicclResult_t send_and_receive(const struct iccl_bench_call *c, infinicclComm_t on)
{
    ICCL_MUST(infinicclGroupStart());
    ICCL_MUST(infinicclSend(c->send, c->count, c->type, next, on, NULL));
    ICCL_MUST(infinicclRecv(c->recv, c->count, c->type, previous, on, NULL));
    return infinicclGroupEnd();
}

static infinicclResult_t ping_pong(const struct iccl_bench_call *c, infinicclComm_t on)
{
    int partner = iccl_ping_pong_partner(rank, ranks);
    if (partner < 0)
        return infinicclSuccess;
    if (rank < partner)
        ICCL_MUST(infinicclSend(c->send, c->count, c->type, partner, on, NULL));
    ICCL_MUST(infinicclRecv(c->recv, c->count, c->type, partner, on, NULL));
    return rank < partner ? infinicclSuccess
                          : infinicclSend(c->send, c->count, c->type, partner, on, NULL);
}

/* Kept from call to call, so that working them out is not timed. */
static const size_t *counts_of(const struct iccl_bench_call *c)
{
    static struct iccl_bench_call known;
    if (c->id != known.id || c->count != known.count) {
        for (int i = 0; i < ranks; i++)
            uneven_counts[i] = iccl_call_block(c, ranks, rank, i).count;
        known = *c;
    }
    return uneven_counts;
}

static infinicclResult_t dispatch_uneven(const struct iccl_bench_call *c, infinicclComm_t on)
{
    const size_t *counts = counts_of(c);
    switch (c->id) {
    case ICCL_BENCH_ALL_GATHER_V:
        return infinicclAllGatherV(c->send, c->recv, counts, NULL, c->type, on, NULL);
    case ICCL_BENCH_REDUCE_SCATTER_V:
        return infinicclReduceScatterV(c->send, c->recv, counts, c->type, c->op, on, NULL);
    case ICCL_BENCH_GATHER_V:
        return infinicclGatherV(c->send, c->recv, counts, NULL, c->type, c->root, on, NULL);
    case ICCL_BENCH_SCATTER_V:
        return infinicclScatterV(c->send, c->recv, counts, NULL, c->type, c->root, on, NULL);
    default:
        return infinicclAllToAllV(c->send, counts, NULL, c->recv, counts, NULL, c->type, on, NULL);
    }
}

static infinicclResult_t dispatch(const struct iccl_bench_call *c, infinicclComm_t on)
{
    switch (c->id) {
    case ICCL_BENCH_ALL_REDUCE:
        return infinicclAllReduce(c->send, c->recv, c->count, c->type, c->op, on, NULL);
    case ICCL_BENCH_ALL_GATHER:
        return infinicclAllGather(c->send, c->recv, c->count, c->type, on, NULL);
    case ICCL_BENCH_REDUCE_SCATTER:
        return infinicclReduceScatter(c->send, c->recv, c->count, c->type, c->op, on, NULL);
    case ICCL_BENCH_ALL_TO_ALL:
        return infinicclAllToAll(c->send, c->recv, c->count, c->type, on, NULL);
    case ICCL_BENCH_BROADCAST:
        return infinicclBroadcast(c->send, c->recv, c->count, c->type, c->root, on, NULL);
    case ICCL_BENCH_REDUCE:
        return infinicclReduce(c->send, c->recv, c->count, c->type, c->op, c->root, on, NULL);
    case ICCL_BENCH_GATHER:
        return infinicclGather(c->send, c->recv, c->count, c->type, c->root, on, NULL);
    case ICCL_BENCH_SCATTER:
        return infinicclScatter(c->send, c->recv, c->count, c->type, c->root, on, NULL);
    case ICCL_BENCH_SENDRECV:
        return send_and_receive(c, on);
    case ICCL_BENCH_PING_PONG:
        return ping_pong(c, on);
    case ICCL_BENCH_BARRIER:
        return infinicclBarrier(on, NULL);
    default:
        return dispatch_uneven(c, on);
    }
}

static void run(const struct iccl_bench_call *call)
{
    iccl_ours_check(dispatch(call, call->comm ? call->comm : comm),
                    iccl_collectives[call->id].name);
}

static void synchronize(void)
{
    ICCL_MUST(infinicclStreamSynchronize(NULL));
}

infinicclRequest_t iccl_ours_post(const struct iccl_bench_call *call)
{
    infinicclRequest_t request;
    ICCL_MUST(infinicclGroupStart());
    run(call);
    ICCL_MUST(infinicclGroupEndAsync(&request));
    return request;
}

void iccl_ours_wait(infinicclRequest_t request)
{
    ICCL_MUST(infinicclRequestWait(request));
    synchronize();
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
    free(uneven_counts);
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
    /* A codec is there to be measured, on whatever collective. */
    const char *codec = getenv("ICCL_COMPRESS");
    if (codec && *codec && strcmp(codec, "none") != 0)
        ICCL_MUST(infinicclCommSetOption(comm, "compress-calls", "all"));
    *side = (struct iccl_side){
        .run = run, .wait = synchronize, .barrier = barrier, .share = share, .close = leave};
    ICCL_MUST(infinicclCommUserRank(comm, &side->rank));
    ICCL_MUST(infinicclCommCount(comm, &side->ranks));
    rank = side->rank;
    ranks = side->ranks;
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    uneven_counts = zeroed(ranks, sizeof *uneven_counts);

    int version;
    ICCL_MUST(infinicclGetVersion(&version));
    snprintf(side->name, sizeof side->name, "InfiniCCL %d.%d.%d", version / 10000,
             version / 100 % 100, version % 100);
}

static bool has_device(void)
{
    int device;
    ICCL_MUST(infinicclCommDevice(comm, &device));
    return device >= 0;
}

bool iccl_ours_uses_device(int memory)
{
    return memory == ICCL_MEMORY_AUTO ? has_device() : memory == ICCL_MEMORY_DEVICE;
}

infinicclComm_t iccl_ours_comm(void)
{
    return comm;
}

int iccl_ours_finish(const struct iccl_side *side, int status)
{
    /* A launcher may kill the job at the first failing exit, so the printing ends first. */
    side->barrier();
    side->close();
    return status;
}

void iccl_ours_agree(const struct iccl_side *side, infinicclResult_t result, int status)
{
    bool mine = result != infinicclSuccess, *failed = zeroed(ranks, sizeof *failed);
    side->share(&mine, failed, sizeof mine);
    int first = 0;
    while (first < ranks && !failed[first])
        first++;
    free(failed);
    if (first == ranks)
        return;
    if (first == rank && rank == 0)
        warnx("%s", iccl_error_message());
    else if (first == rank)
        warnx("rank %d: %s", rank, iccl_error_message());
    exit(iccl_ours_finish(side, status));
}
