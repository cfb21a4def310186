/* Collectives, groups and graphs. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/intercept/nccl/program.h"

#define ON(rank) (rank).comm, (rank).stream

static void sums(void)
{
    const struct rank it = start();
    const int root = it.size - 1;
    check_sum(&it);
    MUST(ncclReduce(it.in, it.rank == root ? it.out : NULL, COUNT, FLOAT32, SUM, root, ON(it)));
    if (it.rank == root)
        expect_sum(&it, it.out, COUNT, 0, 1, routed());
    MUST(ncclReduceScatter(it.in, it.out, BLOCK, FLOAT32, SUM, ON(it)));
    expect_sum(&it, it.out, BLOCK, (size_t)it.rank * BLOCK, 1, routed());
    expect_copy(&it, it.in, COUNT, it.rank, 0);
    MUST(ncclAllReduce(it.in, it.in, COUNT, FLOAT32, AVG, ON(it)));
    MUST(ncclCommFinalize(it.comm) || ncclCommDestroy(it.comm));
    expect_sum(&it, it.in, COUNT, 0, 1 / (float)it.size, routed());
}

static void small_sum(void)
{
    const struct rank it = start();
    MUST(ncclAllReduce(it.in, it.out, 1000, FLOAT32, SUM, ON(it)));
    expect_sum(&it, it.out, 1000, 0, 1, routed() == ORDERED ? ORDERED : PLAIN);
    MUST(ncclCommDestroy(it.comm));
}

static void moves(void)
{
    const struct rank it = start();
    const size_t own = (size_t)it.rank * BLOCK;
    MUST(ncclBroadcast(it.rank == 1 ? it.in : NULL, it.out, COUNT, FLOAT32, 1, ON(it)));
    expect_copy(&it, it.out, COUNT, 1, 0);
    MUST(ncclScatter(it.in, it.out, BLOCK, FLOAT32, 0, ON(it)));
    expect_copy(&it, it.out, BLOCK, 0, own);
    MUST(ncclGather(it.in, it.rank == 1 ? it.extra : NULL, BLOCK, INT32, 1, ON(it)));
    MUST(ncclAllGather(it.in, it.out, BLOCK, FLOAT32, ON(it)));
    for (size_t from = 0; from < (size_t)it.size; from++) {
        expect_copy(&it, it.out + from * BLOCK, BLOCK, (int)from, 0);
        if (it.rank == 1)
            expect_copy(&it, it.extra + from * BLOCK, BLOCK, (int)from, 0);
    }
    MUST(ncclAlltoAll(it.in, it.out, BLOCK, FLOAT32, ON(it)));
    for (size_t from = 0; from < (size_t)it.size; from++)
        expect_copy(&it, it.out + from * BLOCK, BLOCK, (int)from, own);
    MUST(ncclBcast(it.in, COUNT, FLOAT32, 1, ON(it)));
    expect_copy(&it, it.in, COUNT, 1, 0);
    CHECK(ncclBcast(it.in, COUNT, FLOAT32, it.size, ON(it)) == INVALID_ARGUMENT);
    MUST(ncclCommDestroy(it.comm));
}

/* As PyTorch does, it destroys the op before the group ends. */
static void mix(const struct rank *it)
{
    const int next = (it->rank + 1) % it->size, before = (it->rank + it->size - 1) % it->size;
    float *received = it->extra, *scaled = received + BLOCK, *spread = scaled + BLOCK;
    int op;
    fill(it);
    MUST(ncclGroupStart() || ncclSend(it->in, BLOCK, FLOAT32, next, ON(*it)));
    MUST(ncclGroupStart() || sum(it) || ncclGroupEnd());
    MUST(ncclRedOpCreatePreMulSum(&op, &(float){0.5F}, FLOAT32, HOST_SCALAR, it->comm));
    MUST(ncclAllReduce(it->in, scaled, BLOCK, FLOAT32, op, ON(*it)));
    MUST(ncclRedOpDestroy(op, it->comm));
    MUST(ncclBroadcast(it->in, spread, BLOCK, FLOAT32, 1, ON(*it)));
    MUST(ncclRecv(received, BLOCK, FLOAT32, before, ON(*it)));
    MUST(settle(it->comm, ncclGroupEnd()));
    expect_sum(it, it->out, COUNT, 0, 1, routed());
    expect_sum(it, scaled, BLOCK, 0, 0.5F, PLAIN);
    expect_copy(it, spread, BLOCK, 1, 0);
    expect_copy(it, received, BLOCK, before, 0);
}

static void mixed_group(void)
{
    for (int blocking = 0; blocking < 2; blocking++) {
        struct rank it = self;
        const int result =
            ncclCommInitRankConfig(&it.comm, it.size, share_id(), it.rank, CONFIG(blocking));
        MUST(settle(it.comm, result));
        mix(&it);
        mix(&it);
        MUST(ncclCommDestroy(it.comm));
    }
}

/* Rank 1 takes the message only after the sum, and a call reads what the one before it wrote. */
static void stream_order(void)
{
    const struct rank it = start();
    MUST(ncclGroupStart() || (it.rank == 0 && ncclSend(it.in, BLOCK, FLOAT32, 1, ON(it))));
    MUST(sum(&it) || ncclGroupEnd());
    MUST(it.rank == 1 && ncclRecv(it.extra, BLOCK, FLOAT32, 0, ON(it)));
    if (it.rank == 1)
        expect_copy(&it, it.extra, BLOCK, 0, 0);
    fill(&it);
    MUST(ncclGroupStart() || ncclSend(it.in, COUNT, FLOAT32, it.rank, ON(it)) ||
         ncclRecv(it.extra, COUNT, FLOAT32, it.rank, ON(it)) || ncclGroupEnd());
    MUST(ncclAllReduce(it.extra, it.extra, COUNT, FLOAT32, SUM, ON(it)));
    MUST(ncclGroupStart() || ncclSend(it.extra, COUNT, FLOAT32, it.rank, ON(it)) ||
         ncclRecv(it.out, COUNT, FLOAT32, it.rank, ON(it)) || ncclGroupEnd());
    expect_sum(&it, it.out, COUNT, 0, 1, routed());
    MUST(ncclCommDestroy(it.comm));
}

/* The configuration is gone when the group ends. */
static void configured(void)
{
    const struct rank it = start();
    struct call_config config = {.size = sizeof config, .magic = 0xcafebeef};
    MUST(ncclGroupStart() ||
         ncclAllReduceConfig(it.in, it.out, COUNT, FLOAT32, SUM, ON(it), &config));
    config.launch_event = &config; /* the stand-in records none */
    MUST(ncclAllReduceConfig(it.in, it.extra, COUNT, FLOAT32, SUM, ON(it), &config));
    config.magic = 0;
    MUST(ncclGroupEnd());
    expect_sum(&it, it.out, COUNT, 0, 1, routed());
    expect_sum(&it, it.extra, COUNT, 0, 1, PLAIN);
    MUST(ncclCommDestroy(it.comm));
}

static void simulated_group(void)
{
    const struct rank it = start();
    if (it.rank == 0)
        MUST(ncclGroupStart() || sum(&it) || ncclGroupSimulateEnd(NULL));
    check_sum(&it);
    MUST(ncclCommDestroy(it.comm));
}

static void fill_late(void *buffer)
{
    usleep(50000);
    for (size_t i = 0; i < COUNT; i++)
        ((float *)buffer)[i] = value(self.rank, i);
}

static void pinned_memory(void)
{
    const struct rank it = start();
    float *pinned;
    check_sum(&it);
    MUST(cudaMallocHost((void **)&pinned, COUNT * sizeof *pinned));
    MUST(GPU(LaunchHostFunc)(it.stream, fill_late, pinned));
    MUST(ncclAllReduce(pinned, pinned, COUNT, FLOAT32, SUM, ON(it)));
    MUST(GPU(MemcpyAsync)(it.out, pinned, COUNT * sizeof *pinned, ANY_DIRECTION, it.stream));
    expect_sum(&it, it.out, COUNT, 0, 1, routed());
    MUST(ncclCommDestroy(it.comm));
}

static void *ask_for_errors(void *comm)
{
    int state;
    MUST(ncclCommGetAsyncError(comm, &state) || state);
    return NULL;
}

/* IN_GRAPH says what is required of the captured sum: `refused`, `routed`, or by default plain. */
static void capture(const struct rank *it)
{
    const char *wanted = variable("IN_GRAPH", "plain");
    const bool is_plain = !strcmp(wanted, "plain"), is_refused = !strcmp(wanted, "refused");
    void *graph, *executable;
    pthread_t watchdog;
    MUST(GPU(StreamBeginCapture)(it->stream, CAPTURE_GLOBAL));
    CHECK(sum(it) == (is_refused ? INVALID_USAGE : 0));
    MUST(ncclGroupStart() || ncclBroadcast(it->in, it->extra, COUNT, FLOAT32, 1, ON(*it)) ||
         ncclGroupEnd());
    MUST(pthread_create(&watchdog, NULL, ask_for_errors, it->comm) || pthread_join(watchdog, NULL));
    MUST(GPU(StreamEndCapture)(it->stream, &graph));
    MUST(GPU(GraphInstantiateWithFlags)(&executable, graph, 0) || GPU(GraphDestroy)(graph));
    for (int i = 0; i < 2; i++) {
        fill(it);
        MUST(GPU(GraphLaunch)(executable, it->stream));
        expect_copy(it, it->extra, COUNT, 1, 0);
        if (!is_refused)
            expect_sum(it, it->out, COUNT, 0, 1, is_plain ? PLAIN : routed());
    }
    MUST(GPU(GraphExecDestroy)(executable));
    check_sum(it);
    MUST(ncclCommDestroy(it->comm));
}

static void graph(void)
{
    const struct rank it = start();
    check_sum(&it);
    capture(&it);
}

static void graph_first(void)
{
    const struct rank it = start();
    capture(&it);
}

const struct scenario call_scenarios[] = {
    {"sums", sums},
    {"small_sum", small_sum},
    {"moves", moves},
    {"mixed_group", mixed_group},
    {"stream_order", stream_order},
    {"configured", configured},
    {"simulated_group", simulated_group},
    {"pinned_memory", pinned_memory},
    {"graph", graph},
    {"graph_first", graph_first},
    {NULL, NULL},
};
