/* Calls that need the host return at once, and take their place on the stream. */
#include <stdatomic.h>
#include <unistd.h>

#include "tests/gpu/job.h"

static atomic_bool opened, gave_up;

static void wait_at_gate(void *unused)
{
    (void)unused;
    for (int naps = 0; !opened && naps < 10000; naps++)
        usleep(1000);
    gave_up = !opened;
}

void close_gate(void)
{
    opened = false;
    MUST(job.has_gpu && gpu.LaunchHostFunc(job.stream, wait_at_gate, NULL));
}

bool open_gate(void)
{
    opened = true;
    return !gave_up;
}

static infinicclResult_t small_shift(void)
{
    return shift(MESSAGE - 1);
}

static infinicclResult_t large_shift(void)
{
    return shift(LARGE);
}

/* The second reads the first one's result. */
static infinicclResult_t two_sums(void)
{
    MUST(infinicclGroupStart());
    MUST(sum(job.comm, LARGE));
    MUST(infinicclAllReduce(job.out, job.out, LARGE, job.type, infinicclSum, job.comm, job.stream));
    return infinicclGroupEnd();
}

/* The first round lets a vendor's library connect. In the second, the input is not there yet. */
static void behind_gate(infinicclResult_t (*call)(void), size_t count, int factor)
{
    MUST(call());
    CHECK(holds(job.out, count, factor));
    fill(job.out, count, 2 * (job.rank + 1));
    close_gate();
    if (job.has_gpu) {
        MUST(gpu.MemcpyAsync(job.in, job.out, count * sizeof *job.in, GPU_ANY_DIRECTION,
                             job.stream));
    } else {
        fill(job.in, count, 2 * (job.rank + 1));
    }
    MUST(call());
    CHECK(open_gate() && holds(job.out, count, 2 * factor));
    fill(job.in, LARGE, job.rank + 1);
}

static void never_blocks(void)
{
    behind_gate(large_sum, LARGE, total());
    behind_gate(small_shift, MESSAGE - 1, job.before + 1);
    behind_gate(large_shift, LARGE, job.before + 1);
    MUST(!tolerance(1) && infinicclCommSetOption(job.comm, "deterministic", "yes"));
    behind_gate(large_sum, LARGE, total());
    behind_gate(two_sums, LARGE, job.size * total());
}

/* Free waits for the call, which may then get nothing more from the runtime. */
static void free_behind_call(void)
{
    void *spare = NULL;
    MUST(sum(job.comm, LARGE));
    MUST(job.has_gpu && gpu.Malloc(&spare, 64));
    if (job.rank == 1)
        usleep(200000);
    MUST(sum(job.comm, LARGE));
    MUST(small_shift());
    MUST(job.has_gpu && gpu.Free(spare));
    CHECK(holds(job.out, MESSAGE - 1, job.before + 1));
}

/* The stream fills up behind calls that wait for the host. */
static void run_far_ahead(void)
{
    if (job.rank == 1)
        usleep(200000);
    for (int i = 0; i < 400; i++)
        MUST(i % 2 ? sum(job.comm, 16) : small_shift());
    MUST(infinicclBarrier(job.comm, job.stream));
    CHECK(holds(job.out, 16, total()));
}

/* It uses another stream, yet has always seen a staged call's result. */
static void memcpy_after_call(void)
{
    int32_t first = 0;
    if (job.rank == 1)
        usleep(200000);
    MUST(sum(job.comm, LARGE));
    MUST(infinicclMemcpy(&first, job.out, sizeof first));
    CHECK(first == total());
}

/* NCCL may launch from another thread, which has another such stream. */
static void per_thread_stream(void)
{
    job.stream = GPU_STREAM_PER_THREAD;
    behind_gate(large_sum, LARGE, total());
    behind_gate(small_shift, MESSAGE - 1, job.before + 1);
}

/* The request has yet to enqueue its copies, which must not get behind the later call. */
static void call_after_request(void)
{
    infinicclRequest_t request;
    if (job.rank == 1)
        usleep(200000);
    MUST(infinicclGroupStart());
    MUST(large_sum());
    MUST(infinicclGroupEndAsync(&request));
    MUST(sum(job.comm, 16));
    MUST(infinicclRequestWait(request));
    CHECK(holds(job.out, LARGE, total()));
}

static void free_behind_request(void)
{
    infinicclRequest_t request;
    void *spare;
    MUST(gpu.Malloc(&spare, 64));
    if (job.rank == 1)
        usleep(200000);
    MUST(small_shift());
    MUST(infinicclGroupStart());
    MUST(large_sum());
    MUST(infinicclGroupEndAsync(&request));
    MUST(gpu.Free(spare));
    MUST(infinicclRequestWait(request));
    CHECK(holds(job.out, LARGE, total()));
}

static void use_buffers(void)
{
    CHECK(job.in && job.out);
    fill(job.in, LARGE, job.rank + 1);
    behind_gate(large_sum, LARGE, total());
    behind_gate(small_shift, MESSAGE - 1, job.before + 1);
}

static void managed_memory(void)
{
    MUST(gpu.MallocManaged((void **)&job.in, LARGE * sizeof *job.in, GPU_ATTACH_GLOBAL));
    MUST(gpu.MallocManaged((void **)&job.out, LARGE * sizeof *job.out, GPU_ATTACH_GLOBAL));
    use_buffers();
}

static void virtual_memory(void)
{
    job.in = gpu_map(job.device, LARGE * sizeof *job.in);
    job.out = gpu_map(job.device, LARGE * sizeof *job.out);
    use_buffers();
}

const struct test_case stream_cases[] = {
    {"never_blocks", never_blocks},
    {"per_thread_stream", per_thread_stream},
    {"call_after_request", call_after_request},
    {"free_behind_request", free_behind_request},
    {"free_behind_call", free_behind_call},
    {"run_far_ahead", run_far_ahead},
    {"memcpy_after_call", memcpy_after_call},
    {"managed_memory", managed_memory},
    {"virtual_memory", virtual_memory},
    {NULL, NULL},
};
