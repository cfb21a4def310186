/* The nccl backend on a stand-in, with one thread that drives every rank. */
#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/registry.h"
#include "tests/api/results.h"
#include "tests/standins/standin.h"
#include "tests/unit/unit.h"

enum { RANKS = 3, COUNT = 2000, ALL = RANKS * COUNT, BUFFERS = 12, MANY = 300 };

#define MUST(call) assert_int_equal(call, infinicclSuccess)
#define EACH_RANK(r) for (int r = 0; r < RANKS; r++) /* NOLINT(bugprone-macro-parentheses) */

static const struct iccl_device *device;
static __typeof__(standin_count) *count_of;
static __typeof__(standin_launch) *launch;
static __typeof__(standin_reach) *reach;
static __typeof__(standin_add) *add_to;

static struct {
    infinicclComm_t comm;
    void *stream, *other_stream;
    int32_t *buffers[BUFFERS + 1]; /* the last is for connect_ranks */
} ranks[RANKS];
static sem_t gate;

static int32_t *view(int rank, int buffer)
{
    return reach(ranks[rank].buffers[buffer], ALL * sizeof(int32_t));
}

static int32_t input(int rank, int index)
{
    return 100000 * rank + index;
}

/* A library's first call waits for the other ranks, so one thread must make it in a group. */
static void connect_ranks(infinicclComm_t *comms, int count)
{
    MUST(infinicclGroupStart());
    for (int r = 0; r < count; r++) {
        int32_t *in = ranks[r].buffers[0], *out = ranks[r].buffers[BUFFERS];
        MUST(infinicclAllReduce(in, out, 1, infinicclInt32, infinicclSum, comms[r],
                                ranks[r].stream));
        MUST(infinicclAllGather(in, out + 1, 1, infinicclInt32, comms[r], ranks[r].stream));
    }
    MUST(infinicclGroupEnd());
    for (int r = 0; r < count; r++)
        MUST(device->ops->stream_synchronize(device, ranks[r].stream));
}

static int open_ranks(void **state)
{
    (void)state;
    alarm(60);
    infinicclUniqueId id;
    MUST(infinicclGetUniqueId(&id));
    MUST(infinicclGroupStart());
    EACH_RANK (r) {
        MUST(device->ops->select(device, r));
        MUST(infinicclCommInitRank(&ranks[r].comm, RANKS, id, r));
        MUST(device->ops->stream_create(device, &ranks[r].stream));
        MUST(device->ops->stream_create(device, &ranks[r].other_stream));
        for (int b = 0; b <= BUFFERS; b++) {
            MUST(device->ops->allocate(device, ALL * sizeof(int32_t),
                                       (void **)&ranks[r].buffers[b]));
            for (int i = 0; i < ALL; i++)
                view(r, b)[i] = input(r, i);
        }
    }
    MUST(infinicclGroupEnd());
    connect_ranks((infinicclComm_t[]){ranks[0].comm, ranks[1].comm, ranks[2].comm}, RANKS);
    return sem_init(&gate, 0, 0);
}

static int close_ranks(void **state)
{
    (void)state;
    EACH_RANK (r) {
        infinicclCommDestroy(ranks[r].comm);
        MUST(device->ops->select(device, r));
        for (int b = 0; b <= BUFFERS; b++)
            MUST(device->ops->release(device, ranks[r].buffers[b]));
        MUST(device->ops->stream_destroy(device, ranks[r].stream));
        MUST(device->ops->stream_destroy(device, ranks[r].other_stream));
    }
    return sem_destroy(&gate);
}

static void wait_at_gate(void *argument)
{
    (void)argument;
    sem_wait(&gate);
}

static void drain(void)
{
    EACH_RANK (r)
        MUST(device->ops->stream_synchronize(device, ranks[r].stream));
}

static infinicclResult_t sum(int rank, int buffer, size_t count, void *stream)
{
    int32_t *data = ranks[rank].buffers[buffer];
    return infinicclAllReduce(data, data, count, infinicclInt32, infinicclSum, ranks[rank].comm,
                              stream);
}

static int32_t total(int index)
{
    return input(0, index) + input(1, index) + input(2, index);
}

/* Call `which` reads buffer 0, or works in place, and writes buffer `which`. */
static infinicclResult_t call(int which, int r)
{
    static const size_t counts[RANKS] = {COUNT, COUNT, COUNT};
    const int32_t *in = ranks[r].buffers[0];
    int32_t *out = ranks[r].buffers[which];
    const infinicclDataType_t type = infinicclInt32;
    infinicclComm_t comm = ranks[r].comm;
    void *stream = ranks[r].stream;
    switch (which) {
    case 1:
        return sum(r, which, COUNT, stream);
    case 2:
        return infinicclReduce(in, out, COUNT, type, infinicclSum, 1, comm, stream);
    case 3:
        return infinicclReduceScatter(in, out, COUNT, type, infinicclSum, comm, stream);
    case 4:
        return infinicclReduceScatterV(in, out, counts, type, infinicclSum, comm, stream);
    case 5:
        return infinicclBroadcast(in, out, COUNT, type, 2, comm, stream);
    case 6:
        return infinicclAllGather(in, out, COUNT, type, comm, stream);
    case 7:
        return infinicclAllGatherV(in, out, counts, NULL, type, comm, stream);
    case 8:
        return infinicclGather(in, out, COUNT, type, 1, comm, stream);
    case 9:
        return infinicclScatter(in, out, COUNT, type, 0, comm, stream);
    case 10:
        return infinicclAllToAll(out, out, COUNT, type, comm, stream);
    default:
        ICCL_TRY(infinicclSend(in, COUNT, type, (r + 1) % RANKS, comm, stream));
        return infinicclRecv(out, COUNT, type, (r + RANKS - 1) % RANKS, comm, stream);
    }
}

/* With every stream held up, a call that waited for anything would never return. */
TEST(calls_on_device_memory_are_only_enqueued)
{
    const size_t waits = count_of(STANDIN_SYNCHRONISATIONS);
    const size_t staged = count_of(STANDIN_TO_HOST) + count_of(STANDIN_TO_DEVICE);
    EACH_RANK (r)
        launch(ranks[r].stream, wait_at_gate, NULL);
    for (int which = 1; which < BUFFERS; which++) {
        MUST(infinicclGroupStart());
        EACH_RANK (r)
            MUST(call(which, r));
        MUST(infinicclGroupEnd());
    }
    assert_int_equal(count_of(STANDIN_SYNCHRONISATIONS), waits);
    assert_int_equal(view(1, 1)[0], input(1, 0));
    EACH_RANK (r)
        sem_post(&gate);
    drain();
    assert_int_equal(count_of(STANDIN_TO_HOST) + count_of(STANDIN_TO_DEVICE), staged);
    const int32_t expected[BUFFERS] = {input(1, 0),  total(0),        total(0),        total(COUNT),
                                       total(COUNT), input(2, 0),     input(0, 0),     input(0, 0),
                                       input(0, 0),  input(0, COUNT), input(0, COUNT), input(0, 0)};
    for (int which = 0; which < BUFFERS; which++)
        assert_int_equal(view(1, which)[0], expected[which]);
}

static void write_late(void *buffer)
{
    usleep(20000);
    *(int32_t *)buffer = 7;
}

/* Whichever stream a group runs on, it follows the other one, and the other one follows it. */
TEST(a_group_is_ordered_on_each_of_its_streams)
{
    for (int late = 0; late < 2; late++) {
        MUST(infinicclGroupStart());
        EACH_RANK (r) {
            launch(ranks[r].other_stream, write_late, view(r, late));
            for (int i = 0; i < 2; i++)
                MUST(i == late ? sum(r, late, COUNT, ranks[r].other_stream)
                               : sum(r, 2, COUNT, ranks[r].stream));
        }
        MUST(infinicclGroupEnd());
        EACH_RANK (r) {
            MUST(device->ops->stream_synchronize(device, ranks[r].other_stream));
            assert_int_equal(view(r, late)[0], 7 * RANKS);
        }
    }
}

static void open_pair(infinicclComm_t pair[2])
{
    infinicclUniqueId id;
    MUST(infinicclGetUniqueId(&id));
    MUST(infinicclGroupStart());
    for (int r = 0; r < 2; r++) {
        MUST(device->ops->select(device, r));
        MUST(infinicclCommInitRank(&pair[r], 2, id, r));
    }
    MUST(infinicclGroupEnd());
}

/* The order of calls, or of handles, may differ from rank to rank; that of kernels must not. */
static void call_in_opposite_orders(infinicclComm_t pairs[2][2])
{
    connect_ranks(pairs[0], 2);
    connect_ranks(pairs[1], 2);
    for (int r = 0; r < 2; r++) {
        MUST(infinicclGroupStart());
        for (int c = r; c < r + 2; c++)
            MUST(infinicclAllReduce(ranks[r].buffers[0], ranks[r].buffers[1 + c % 2], COUNT,
                                    infinicclInt32, infinicclMax, pairs[c % 2][r],
                                    ranks[r].stream));
        MUST(infinicclGroupEnd());
    }
    drain();
    assert_int_equal(view(0, 1)[5], input(1, 5));
    assert_int_equal(view(0, 2)[5], input(1, 5));
    for (int i = 0; i < 4; i++)
        MUST(infinicclCommDestroy(pairs[i / 2][i % 2]));
}

TEST(two_communicators_launch_in_one_order_on_all_ranks)
{
    infinicclComm_t pairs[2][2] = {0};
    MUST(infinicclGroupStart());
    open_pair(pairs[0]);
    open_pair(pairs[1]);
    MUST(infinicclGroupEnd());
    call_in_opposite_orders(pairs);
}

TEST(the_order_holds_when_the_library_repeats_an_id)
{
    infinicclComm_t pairs[2][2] = {0};
    MUST(infinicclInit(NULL, NULL));
    /* So that rank 1 has its handles in the other order. */
    MUST(infinicclCommInitAll(&pairs[1][1], 1, (int[]){1}));
    open_pair(pairs[0]);
    open_pair(pairs[1]);
    call_in_opposite_orders(pairs);
    MUST(infinicclFinalize());
}

static void *receive_one_by_one(void *argument)
{
    (void)argument;
    infinicclRecv(ranks[1].buffers[1], 8, infinicclInt32, 0, ranks[1].comm, ranks[1].stream);
    infinicclRecv(ranks[1].buffers[2], COUNT, infinicclInt32, 0, ranks[1].comm, ranks[1].stream);
    return NULL;
}

TEST(a_small_send_does_not_queue_behind_a_large_one_of_its_group)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, receive_one_by_one, NULL), 0);
    MUST(infinicclGroupStart());
    /* So many that some are still being staged when the library would launch. */
    MUST(infinicclSend(ranks[0].buffers[0], 8, infinicclInt32, 1, ranks[0].comm, ranks[0].stream));
    MUST(infinicclSend(ranks[0].buffers[0], COUNT, infinicclInt32, 1, ranks[0].comm,
                       ranks[0].stream));
    for (int i = 0; i < MANY; i++)
        MUST(infinicclSend(ranks[0].buffers[0] + i, 1, infinicclInt32, 2, ranks[0].comm,
                           ranks[0].stream));
    MUST(infinicclGroupEnd());
    pthread_join(thread, NULL);
    for (int i = 0; i < MANY; i++)
        MUST(infinicclRecv(ranks[2].buffers[1] + i, 1, infinicclInt32, 0, ranks[2].comm,
                           ranks[2].stream));
    drain();
    assert_int_equal(view(2, 1)[MANY - 1], input(0, MANY - 1));
    assert_int_equal(view(1, 1)[7], input(0, 7));
    assert_int_equal(view(1, 2)[COUNT - 1], input(0, COUNT - 1));
}

static void await_error(int rank, infinicclResult_t expected, const char *text)
{
    infinicclResult_t error = infinicclSuccess;
    for (; error == infinicclSuccess; usleep(1000))
        MUST(infinicclCommGetAsyncError(ranks[rank].comm, &error));
    assert_int_equal(error, expected);
    assert_contains(infinicclGetLastError(ranks[rank].comm), text);
}

static int open_impatient_ranks(void **state)
{
    setenv("ICCL_TIMEOUT", "1500ms", 1);
    int result = open_ranks(state);
    unsetenv("ICCL_TIMEOUT");
    return result;
}

TEST(an_enqueued_call_times_out_while_its_caller_waits_for_the_stream)
{
    MUST(sum(0, 0, COUNT, ranks[0].stream));
    drain();
    assert_int_equal(sum(0, 0, COUNT, ranks[0].stream), infinicclRemoteError);
    EACH_RANK (r)
        await_error(r, infinicclRemoteError, "AllReduce #3 timed out after 1500ms: rank 1 on");
}

TEST(an_error_of_the_library_frees_every_rank_s_stream)
{
    MUST(sum(0, 0, COUNT, ranks[0].stream));
    MUST(sum(2, 0, COUNT, ranks[2].stream));
    add_to(STANDIN_LOST_LINKS, 1);
    drain();
    EACH_RANK (r)
        await_error(r, infinicclRemoteError, "a link was lost");
    add_to(STANDIN_LOST_LINKS, (size_t)-1);
}

static void *abort_soon(void *argument)
{
    usleep(20000);
    infinicclCommAbort(argument);
    return NULL;
}

TEST(abort_ends_a_blocked_call_and_the_enqueued_call_of_a_peer)
{
    int32_t host[COUNT] = {0};
    pthread_t thread;
    MUST(sum(1, 0, COUNT, ranks[1].stream));
    assert_int_equal(pthread_create(&thread, NULL, abort_soon, ranks[0].comm), 0);
    assert_int_not_equal(
        infinicclAllReduce(host, host, COUNT, infinicclInt32, infinicclSum, ranks[0].comm, NULL),
        infinicclSuccess);
    pthread_join(thread, NULL);
    drain();
    await_error(1, infinicclRemoteError, "aborted the communicator");
}

TEST(abort_ends_an_enqueued_recv)
{
    MUST(infinicclGroupStart());
    EACH_RANK (r)
        MUST(call(BUFFERS - 1, r));
    MUST(infinicclGroupEnd());
    drain();
    MUST(infinicclRecv(ranks[1].buffers[1], COUNT, infinicclInt32, 0, ranks[1].comm,
                       ranks[1].stream));
    MUST(infinicclCommAbort(ranks[1].comm));
    drain();
}

static void sum_on_all(int buffer, bool other_stream)
{
    MUST(infinicclGroupStart());
    EACH_RANK (r)
        MUST(sum(r, buffer, COUNT, other_stream ? ranks[r].other_stream : ranks[r].stream));
    MUST(infinicclGroupEnd());
}

TEST(a_request_is_on_the_stream_when_it_has_been_posted)
{
    infinicclRequest_t request;
    int done;
    MUST(infinicclGroupStart());
    EACH_RANK (r) {
        MUST(sum(r, 1, COUNT, ranks[r].stream));
        /* This one is staged, and may end later. */
        MUST(infinicclSend(ranks[r].buffers[0], 8, infinicclInt32, (r + 1) % RANKS, ranks[r].comm,
                           ranks[r].stream));
    }
    MUST(infinicclGroupEndAsync(&request));
    drain();
    assert_int_equal(view(2, 1)[5], total(5));
    MUST(infinicclRequestWait(request));

    MUST(infinicclGroupStart());
    sum_on_all(2, false);
    MUST(infinicclGroupEndAsync(&request));
    MUST(infinicclRequestTest(request, &done));
    assert_true(done);
    drain();
}

TEST(a_small_recv_holds_up_no_later_call)
{
    infinicclRequest_t requests[RANKS];
    EACH_RANK (r)
        POST(&requests[r], infinicclRecv(ranks[r].buffers[2], 8, infinicclInt32, (r + 1) % RANKS,
                                         ranks[r].comm, ranks[r].stream));
    sum_on_all(1, false);
    EACH_RANK (r)
        MUST(infinicclSend(ranks[r].buffers[1], 8, infinicclInt32, (r + RANKS - 1) % RANKS,
                           ranks[r].comm, ranks[r].stream));
    EACH_RANK (r) {
        MUST(infinicclRequestWait(requests[r]));
        assert_int_equal(view(r, 2)[5], total(5));
    }
}

/* The library blocks in its first Send until rank 1 comes, which needs the small one first. */
TEST(a_launch_waits_for_the_small_send_of_an_earlier_request)
{
    pthread_t thread;
    infinicclRequest_t request;
    assert_int_equal(pthread_create(&thread, NULL, receive_one_by_one, NULL), 0);
    launch(ranks[0].stream, write_late, view(0, 0));
    POST(&request,
         infinicclSend(ranks[0].buffers[0], 8, infinicclInt32, 1, ranks[0].comm, ranks[0].stream));
    MUST(infinicclSend(ranks[0].buffers[0], COUNT, infinicclInt32, 1, ranks[0].comm,
                       ranks[0].stream));
    MUST(infinicclRequestWait(request));
    pthread_join(thread, NULL);
    drain();
    assert_int_equal(view(1, 1)[0], 7);
    assert_int_equal(view(1, 2)[0], 7);
}

/* A call on host memory runs until its result is back, so posting the next waits for all ranks. */
TEST(a_request_after_one_on_host_memory_keeps_its_place_on_the_stream)
{
    static int32_t host[RANKS][COUNT];
    infinicclRequest_t requests[RANKS][2];
    EACH_RANK (r) {
        host[r][0] = r + 1;
        launch(ranks[r].stream, write_late, view(r, 1));
        POST(&requests[r][0], infinicclAllReduce(host[r], host[r], COUNT, infinicclInt32,
                                                 infinicclSum, ranks[r].comm, NULL));
    }
    EACH_RANK (r) {
        POST(&requests[r][1], sum(r, 1, COUNT, ranks[r].stream));
        assert_int_equal(host[r][0], 6);
        launch(ranks[r].stream, wait_at_gate, NULL);
    }
    for (int i = 0; i < 2 * RANKS; i++)
        MUST(infinicclRequestWait(requests[i / 2][i % 2]));
    EACH_RANK (r)
        sem_post(&gate);
    drain();
    EACH_RANK (r)
        assert_int_equal(view(r, 1)[0], 7 * RANKS);
}

/* Counts the threads, and how often ours have gone to sleep. */
static size_t count_threads(long *sleeps)
{
    glob_t found;
    char line[256];
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
    *sleeps = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        bool ours = file && fgets(line, sizeof line, file) && strstr(line, "iccl-");
        while (ours && fgets(line, sizeof line, file))
            if (strstr(line, "voluntary_ctxt_switches:") == line)
                *sleeps += strtol(strchr(line, ':') + 1, NULL, 10);
        if (file)
            fclose(file);
    }
    size_t threads = found.gl_pathc;
    globfree(&found);
    return threads;
}

/* The progress thread takes a moment to see that the streams are empty. */
static size_t count_threads_at_rest(void)
{
    long before = 0, after = 1;
    size_t threads = 0;
    for (int tries = 0; tries < 10 && after != before; tries++) {
        count_threads(&before);
        usleep(200000);
        threads = count_threads(&after);
    }
    assert_int_equal(after, before);
    return threads;
}

TEST(an_idle_communicator_has_no_thread_and_wakes_none)
{
    infinicclComm_t pair[2] = {0};
    sum_on_all(1, false);
    drain();
    size_t threads = count_threads_at_rest();
    open_pair(pair);
    connect_ranks(pair, 2);
    assert_int_equal(count_threads_at_rest(), threads);
    for (int r = 0; r < 2; r++)
        MUST(infinicclCommDestroy(pair[r]));
}

static int find_hooks(void **state)
{
    (void)state;
    setenv("ICCL_BACKEND", "nccl", 1);
    MUST(iccl_registry_open_device(ICCL_DEVICE_NVIDIA, &device));
    void *runtime = dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD);
    *(void **)&count_of = dlsym(runtime, "standin_count");
    *(void **)&launch = dlsym(runtime, "standin_launch");
    *(void **)&reach = dlsym(runtime, "standin_reach");
    *(void **)&add_to = dlsym(runtime, "standin_add");
    return count_of && launch && reach && add_to && device->count >= RANKS ? 0 : -1;
}

#define WITH_RANKS(test) cmocka_unit_test_setup_teardown(test, open_ranks, close_ranks)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RANKS(calls_on_device_memory_are_only_enqueued),
        WITH_RANKS(a_group_is_ordered_on_each_of_its_streams),
        WITH_RANKS(two_communicators_launch_in_one_order_on_all_ranks),
        WITH_RANKS(the_order_holds_when_the_library_repeats_an_id),
        WITH_RANKS(a_small_send_does_not_queue_behind_a_large_one_of_its_group),
        cmocka_unit_test_setup_teardown(
            an_enqueued_call_times_out_while_its_caller_waits_for_the_stream, open_impatient_ranks,
            close_ranks),
        WITH_RANKS(an_error_of_the_library_frees_every_rank_s_stream),
        WITH_RANKS(abort_ends_a_blocked_call_and_the_enqueued_call_of_a_peer),
        WITH_RANKS(abort_ends_an_enqueued_recv),
        WITH_RANKS(a_request_is_on_the_stream_when_it_has_been_posted),
        WITH_RANKS(a_small_recv_holds_up_no_later_call),
        WITH_RANKS(a_launch_waits_for_the_small_send_of_an_earlier_request),
        WITH_RANKS(a_request_after_one_on_host_memory_keeps_its_place_on_the_stream),
        WITH_RANKS(an_idle_communicator_has_no_thread_and_wakes_none),
    };
    return cmocka_run_group_tests(tests, find_hooks, NULL);
}
