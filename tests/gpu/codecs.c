/* Calls that use our kernels. Those that do not turn deterministic mode on need ICCL_COMPRESS. */
#include <linux/tcp.h>
#include <math.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "tests/gpu/job.h"

/* More slices than are under way at once, with a short last one. */
enum { LONG = 9 * 1024 * 1024 + 4321 };

static float *host, *in, *out;

/* A triangle wave from 0 to 1000, whose period fits no slice. */
static float wave(int rank, size_t index)
{
    const int phase = (int)((index + 7919 * (size_t)rank) % 20014);
    return (float)abs(phase - 10007) * (1000.0F / 10007);
}

static void prepare(size_t count)
{
    CHECK((host = malloc(count * sizeof *host)));
    MUST(infinicclMemAlloc((void **)&in, count * sizeof *in));
    MUST(infinicclMemAlloc((void **)&out, count * sizeof *out));
    for (size_t i = 0; i < count; i++)
        host[i] = wave(job.rank, i);
    copy(in, host, count);
}

static void finish(void)
{
    MUST(infinicclMemFree(in) || infinicclMemFree(out));
    free(host);
}

/* `out` has the sum of some ranks' waves, from element `first` of those on. */
static void expect(size_t place, size_t count, int from, int to, size_t first)
{
    copy(host, out + place, count);
    const float most = 0.001F + tolerance(1000.0F * (float)(to - from));
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        float error = -host[i];
        for (int rank = from; rank < to; rank++)
            error += wave(rank, first + i);
        error = fabsf(error);
        CHECK(error <= most);
        largest = error > largest ? error : largest;
    }
    CHECK(largest > 0.001F || !tolerance(1));
}

#define ARGUMENTS(count) in, out, count, infinicclFloat32
#define WHERE job.comm, job.stream

static void long_sum(void)
{
    prepare(LONG);
    MUST(infinicclAllReduce(ARGUMENTS(LONG), infinicclSum, WHERE));
    expect(0, LONG, 0, job.size, 0);
    finish();
}

static void long_others(void)
{
    const size_t block = LONG / job.size;
    const int root = job.size - 1;
    MUST(infinicclCommSetOption(job.comm, "compress-calls", "all"));
    prepare(LONG);
    MUST(infinicclReduce(ARGUMENTS(LONG), infinicclSum, root, WHERE));
    if (job.rank == root)
        expect(0, LONG, 0, job.size, 0);
    MUST(infinicclReduceScatter(ARGUMENTS(block), infinicclSum, WHERE));
    expect(0, block, 0, job.size, job.rank * block);
    MUST(infinicclBroadcast(ARGUMENTS(LONG), root, WHERE));
    expect(0, LONG, root, root + 1, 0);
    MUST(infinicclAllGather(ARGUMENTS(block), WHERE));
    for (int rank = 0; rank < job.size; rank++)
        expect(rank * block, block, rank, rank + 1, 0);
    finish();
}

static unsigned long long received_on_sockets(void)
{
    unsigned long long bytes = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct tcp_info info;
        if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0)
            bytes += info.tcpi_bytes_received;
    }
    return bytes;
}

/* For a test that counts bytes. The result stays on the device. */
static void traffic(void)
{
    prepare(LARGE);
    MUST(infinicclAllReduce(ARGUMENTS(LARGE), infinicclSum, WHERE));
    MUST(infinicclBarrier(WHERE));
    printf("sockets=%llu\n", received_on_sockets());
    MUST(infinicclBarrier(WHERE));
    finish();
}

static void request_behind_gate(void)
{
    infinicclRequest_t request;
    check_sum(job.comm, LARGE);
    close_gate();
    MUST(infinicclGroupStart());
    MUST(large_sum());
    MUST(infinicclGroupEndAsync(&request));
    CHECK(open_gate());
    MUST(infinicclRequestWait(request));
    CHECK(holds(job.out, LARGE, total()));
}

/*
 * Requests on two communicators, in one order on all ranks, as a GPU with one queue needs. The
 * first is a group with a call that is not compressed. Both have ended before their stream has
 * begun.
 */
static void requests_in_order(void)
{
    infinicclComm_t other;
    infinicclRequest_t request;
    const size_t half = LARGE / 2000 * 1000;
    MUST(infinicclCommSplit(job.comm, 0, -job.rank, &other));
    for (int round = 0; round < 3; round++) {
        if (round)
            close_gate();
        for (int second = 0, done; second < 2; second++) {
            MUST(infinicclGroupStart());
            MUST(sum(second ? other : job.comm, half));
            MUST(!second &&
                 infinicclBroadcast(job.in, job.out + half, half, infinicclInt32, 0, WHERE));
            MUST(infinicclGroupEndAsync(&request));
            MUST(infinicclRequestTest(request, &done) || !done);
        }
        CHECK(open_gate() && holds(job.out, half, total()) && holds(job.out + half, half, 1));
    }
    MUST(infinicclCommDestroy(other));
}

/* The library must get its calls in one order, though only some ranks group them. */
static void grouped_on_some(void)
{
    const size_t half = LARGE / 2000 * 1000;
    MUST(job.rank % 2 && infinicclGroupStart());
    MUST(sum(job.comm, half));
    MUST(infinicclBroadcast(job.in, job.out + half, half, infinicclInt32, 0, WHERE));
    MUST(job.rank % 2 && infinicclGroupEnd());
    CHECK(holds(job.out, half, total()) && holds(job.out + half, half, 1));
}

/* Several slices, and a rest that has fewer elements than there are ranks. */
static void long_ordered(void)
{
    MUST(infinicclCommSetOption(job.comm, "deterministic", "yes"));
    long_sum();
    long_others();
}

/* The second reads the first one's result, in host memory. */
static void ordered_on_host(void)
{
    static int32_t terms[3][MESSAGE];
    for (int i = 0; i < MESSAGE; i++)
        terms[0][i] = i * (job.rank + 1);
    MUST(infinicclCommSetOption(job.comm, "deterministic", "yes"));
    MUST(infinicclGroupStart());
    MUST(infinicclAllReduce(terms[0], terms[1], MESSAGE, infinicclInt32, infinicclSum, WHERE));
    MUST(infinicclAllReduce(terms[1] + 1, terms[2], MESSAGE - 1, infinicclInt32, infinicclSum,
                            WHERE));
    MUST(infinicclGroupEnd());
    for (int i = 1; i < MESSAGE; i++)
        CHECK(terms[1][i] == i * total() && terms[2][i - 1] == i * total() * job.size);
}

/* A quick rank starts the library while a slow one has yet to take the new option. */
static void first_call_after_option(void)
{
    MUST(infinicclCommSetOption(job.comm, "timeout", "5s"));
    for (int round = 0; round < 40; round++) {
        infinicclComm_t part;
        MUST(infinicclCommSplit(job.comm, 0, job.rank % 2, &part));
        MUST(infinicclCommSetOption(part, "deterministic", "yes"));
        check_sum(part, 16);
        MUST(infinicclCommDestroy(part));
    }
}

/* Rank 1's message to rank 2 is as long as a shard, and neither is the root. */
static void message_across_reduce(void)
{
    const size_t shard = LARGE / job.size;
    MUST(infinicclCommSetOption(job.comm, "deterministic", "yes"));
    MUST(job.rank == 1 && infinicclSend(job.in, shard, job.type, 2, WHERE));
    infinicclReduce(job.in, job.out, shard * job.size, job.type, infinicclSum, 0, WHERE);
    if (job.rank == 2)
        infinicclRecv(job.out, shard, job.type, 1, WHERE);
    expect_error(infinicclInvalidUsage, "a Send and its Recv lie on different sides of Reduce");
}

/* Each communicator's first launch connects, and their barriers end in no fixed order. */
static void two_communicators(void)
{
    infinicclComm_t other;
    const size_t half = LARGE / 2000 * 1000;
    MUST(infinicclCommSplit(job.comm, 0, -job.rank, &other));
    MUST(infinicclGroupStart());
    for (int i = 0; i < 2; i++) {
        const bool first = i == job.rank % 2;
        MUST(infinicclAllReduce(job.in, job.out + (first ? 0 : half), half, job.type, infinicclSum,
                                first ? job.comm : other, job.stream));
    }
    MUST(infinicclGroupEnd());
    CHECK(holds(job.out, 2 * half, total()));
    MUST(infinicclCommDestroy(other));
}

/* A rank's error is its own, or one that another rank has told it of. */
static void damaged(void)
{
    large_sum();
    expect_error(infinicclRemoteError, "a compressed message that is damaged");
}

const struct test_case codec_cases[] = {
    {"long_sum", long_sum},
    {"long_others", long_others},
    {"long_ordered", long_ordered},
    {"ordered_on_host", ordered_on_host},
    {"message_across_reduce", message_across_reduce},
    {"two_communicators", two_communicators},
    {"requests_in_order", requests_in_order},
    {"first_call_after_option", first_call_after_option},
    {"traffic", traffic},
    {"request_behind_gate", request_behind_gate},
    {"grouped_on_some", grouped_on_some},
    {"damaged", damaged},
    {NULL, NULL},
};
