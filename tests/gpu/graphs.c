#include <string.h>

#include "tests/gpu/job.h"

void begin_capture(void)
{
    MUST(gpu.StreamBeginCapture(job.stream, GPU_CAPTURE_GLOBAL));
}

void *end_capture(void)
{
    void *graph, *executable;
    MUST(gpu.StreamEndCapture(job.stream, &graph));
    MUST(gpu.GraphInstantiateWithFlags(&executable, graph, 0));
    MUST(gpu.GraphDestroy(graph));
    return executable;
}

void replay(void *graph, size_t count, int factor)
{
    for (int round = 1; round <= 3; round++) {
        fill(job.in, count, round * (job.rank + 1));
        MUST(gpu.GraphLaunch(graph, job.stream));
        CHECK(holds(job.out, count, round * factor));
    }
    MUST(gpu.GraphExecDestroy(graph));
}

/* The first is captured while the library still watches a call before it. */
static void graph_replay(void)
{
    MUST(sum(job.comm, LARGE));
    begin_capture();
    MUST(sum(job.comm, LARGE));
    infinicclResult_t error;
    MUST(infinicclCommGetAsyncError(job.comm, &error) || error);
    replay(end_capture(), LARGE, total());

    begin_capture();
    MUST(shift(MESSAGE));
    replay(end_capture(), MESSAGE, job.before + 1);
}

static void expect_refusal(infinicclResult_t result)
{
    CHECK(result == infinicclInvalidUsage);
    CHECK(strstr(infinicclGetLastError(NULL), "a graph cannot capture this"));
}

static void expect_sound(void)
{
    fill(job.in, LARGE, job.rank + 1);
    check_sum(job.comm, LARGE);
}

/* Neither the capture nor the communicator is the worse for it. */
static void graph_refusal(void)
{
    begin_capture();
    expect_refusal(shift(MESSAGE - 1));
    expect_refusal(infinicclBarrier(job.comm, job.stream));
    expect_refusal(infinicclAllToAll(job.out, job.out, 16, infinicclInt32, job.comm, job.stream));
    MUST(sum(job.comm, 16));
    replay(end_capture(), 16, total());

    begin_capture();
    expect_refusal(infinicclAllReduce(job.in, job.out, 16, infinicclInt32, infinicclBitOr, job.comm,
                                      job.stream));
    MUST(gpu.GraphExecDestroy(end_capture()));
    expect_sound();
}

/* With our kernels. The first graph still works when the second has needed more memory. */
static void graph_ordered(void)
{
    MUST(infinicclCommSetOption(job.comm, "deterministic", "yes"));
    begin_capture();
    MUST(sum(job.comm, 16));
    void *small = end_capture();
    begin_capture();
    MUST(sum(job.comm, LARGE));
    replay(end_capture(), LARGE, total());
    replay(small, 16, total());
    expect_sound();
}

static void graph_staged(void)
{
    begin_capture();
    expect_refusal(sum(job.comm, LARGE));
    MUST(gpu.GraphExecDestroy(end_capture()));
    expect_sound();
}

/* The graph outlives the communicator too, for which NCCL would wait. */
static void graph_time_out(void)
{
    begin_capture();
    MUST(sum(job.comm, 16));
    static void *volatile graph;
    graph = end_capture();
    MUST(gpu.GraphLaunch(graph, job.stream));
    CHECK(holds(job.out, 16, total()));
    MUST(infinicclCommSetOption(job.comm, "timeout", "1s"));
    MUST(job.rank != 1 && gpu.GraphLaunch(graph, job.stream));
    MUST(gpu.StreamSynchronize(job.stream));
    expect_error(infinicclRemoteError, "timed out after 1s: rank 1 ");
}

/* Each look finds the graph in its call, and none is a long wait. */
static void graph_busy(void)
{
    begin_capture();
    MUST(sum(job.comm, LARGE / 16));
    void *graph = end_capture();
    MUST(infinicclCommSetOption(job.comm, "timeout", "400ms"));
    for (int i = 0; i < 600; i++)
        MUST(gpu.GraphLaunch(graph, job.stream));
    CHECK(holds(job.out, LARGE / 16, total()));
    MUST(gpu.GraphExecDestroy(graph));
    MUST(infinicclBarrier(job.comm, job.stream));
}

const struct test_case graph_cases[] = {
    {"graph_replay", graph_replay},
    {"graph_refusal", graph_refusal},
    {"graph_staged", graph_staged},
    {"graph_time_out", graph_time_out},
    {"graph_busy", graph_busy},
    {"graph_ordered", graph_ordered},
    {NULL, NULL},
};
