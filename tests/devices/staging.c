/*
 * What staging must do beyond giving right values. Ranks are threads. It runs on the device that
 * the library finds, and leaves out the cases that need a stand-in if that is real hardware.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/pool.h"
#include "lib/registry.h"
#include "tests/standins/standin.h"

#define CHECK(condition)                                                                       \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, iccl_error_message()); \
            _exit(1);                                                                          \
        }                                                                                      \
    } while (0)
#define MUST(call) CHECK((call) == infinicclSuccess)
#define DEVICE(operation, ...) MUST(device->ops->operation(device, __VA_ARGS__))

#define POST(request, call)                    \
    do {                                       \
        MUST(infinicclGroupStart());           \
        MUST(call);                            \
        MUST(infinicclGroupEndAsync(request)); \
    } while (0)

/* More slices than there are pinned buffers, and a short last one. */
enum { COUNT = 2400 * 1024 + 3, BYTES = COUNT * sizeof(int), MOST_RANKS = 3 };

struct rank {
    int rank;
    infinicclComm_t comm;
    void *stream;
    int *a, *b, *pinned;
};

struct test {
    const char *name;
    void (*run)(struct rank *self);
    int ranks;
    bool needs_standin;
};

static const struct iccl_device *device;
static const struct test *test;
static infinicclUniqueId id;
static pthread_barrier_t barrier;
static __typeof__(standin_launch) *launch;
static __typeof__(standin_count) *counter;
static atomic_bool released;

static void paint(int *host, int factor)
{
    for (int i = 0; i < COUNT; i++)
        host[i] = factor * (i + 1);
}

static void fill(struct rank *self, int *buffer, int factor)
{
    paint(self->pinned, factor);
    MUST(infinicclMemcpy(buffer, self->pinned, BYTES));
}

static bool holds(struct rank *self, const int *buffer, int count, int factor)
{
    MUST(infinicclStreamSynchronize(self->stream));
    MUST(infinicclMemcpy(self->pinned, buffer, count * sizeof(int)));
    for (int i = 0; i < count; i++)
        if (self->pinned[i] != factor * (i + 1))
            return false;
    return true;
}

static infinicclResult_t sum(struct rank *self, const int *from, int *to, size_t count)
{
    return infinicclAllReduce(from, to, count, infinicclInt32, infinicclSum, self->comm,
                              self->stream);
}

static infinicclResult_t send_to(struct rank *self, const int *buffer, size_t count, int peer)
{
    return infinicclSend(buffer, count, infinicclInt32, peer, self->comm, self->stream);
}

static infinicclResult_t receive(struct rank *self, int *buffer, size_t count, int peer)
{
    return infinicclRecv(buffer, count, infinicclInt32, peer, self->comm, self->stream);
}

/* A call that is on its stream fails later. */
static infinicclResult_t outcome(struct rank *self, infinicclResult_t result)
{
    for (int naps = 0; result == infinicclSuccess && naps < 10000; naps++, usleep(1000))
        MUST(infinicclCommGetAsyncError(self->comm, &result));
    infinicclGetLastError(self->comm);
    return result;
}

static void linger(void *unused)
{
    (void)unused;
    usleep(30000);
}

static void hang(void *unused)
{
    (void)unused;
    while (!released)
        usleep(1000);
}

/* Leaves slow work on the stream that ends by writing both buffers. */
static void produce_late(struct rank *self, int factor)
{
    fill(self, self->a, 0);
    paint(self->pinned, factor);
    if (launch)
        launch(self->stream, linger, NULL);
    for (int i = 0; !launch && i < 50; i++)
        DEVICE(copy, self->b, self->pinned, BYTES, ICCL_TO_DEVICE, self->stream);
    DEVICE(copy, self->a, self->pinned, BYTES, ICCL_TO_DEVICE, self->stream);
    DEVICE(copy, self->b, self->pinned, BYTES, ICCL_TO_DEVICE, self->stream);
}

static void follows_the_stream(struct rank *self)
{
    const int peer = 1 - self->rank, counts[] = {5, COUNT};
    for (size_t i = 0; i < ICCL_LENGTH(counts); i++) {
        produce_late(self, self->rank + 1);
        MUST(sum(self, self->a, self->b, counts[i]));
        CHECK(holds(self, self->b, counts[i], 3));

        produce_late(self, self->rank + 1);
        MUST(infinicclGroupStart());
        MUST(send_to(self, self->a, counts[i], peer));
        MUST(receive(self, self->b, counts[i], peer));
        MUST(infinicclGroupEnd());
        CHECK(holds(self, self->b, counts[i], peer + 1));
    }
    produce_late(self, 1);
    MUST(infinicclBarrier(self->comm, self->stream));
    DEVICE(stream_query, self->stream);
}

/* Rank 0's Recv can only begin once all of its Send has arrived. */
static void group_feeds_itself(struct rank *self)
{
    fill(self, self->a, self->rank + 7);
    if (self->rank == 0) {
        MUST(infinicclGroupStart());
        MUST(receive(self, self->b, COUNT, 2));
        MUST(send_to(self, self->a, COUNT, 1));
        MUST(infinicclGroupEnd());
    } else {
        MUST(receive(self, self->b, COUNT, self->rank - 1));
        MUST(send_to(self, self->b, COUNT, (self->rank + 1) % 3));
    }
    CHECK(holds(self, self->b, COUNT, 7));
}

static void group_meets_either_order(struct rank *self)
{
    for (int receives_first = 0; receives_first < 2; receives_first++) {
        fill(self, self->a, self->rank + 1);
        fill(self, self->b, self->rank ? 0 : 5);
        if (self->rank == 0) {
            MUST(infinicclGroupStart());
            MUST(send_to(self, self->b, COUNT, 1));
        } else if (receives_first) {
            MUST(receive(self, self->b, COUNT, 0));
        }
        MUST(sum(self, self->a, self->a, COUNT));
        if (self->rank == 0)
            MUST(infinicclGroupEnd());
        else if (!receives_first)
            MUST(receive(self, self->b, COUNT, 0));
        CHECK(holds(self, self->a, COUNT, 3) && holds(self, self->b, COUNT, 5));
    }
}

static void group_reads_its_own_results(struct rank *self)
{
    for (int with_message = 0; with_message < 2; with_message++) {
        fill(self, self->a, self->rank + 1);
        fill(self, self->b, 0);
        MUST(infinicclGroupStart());
        MUST(sum(self, self->a, self->b, 100));
        MUST(sum(self, self->b, self->a, 50));
        if (with_message)
            MUST(self->rank ? receive(self, NULL, 0, 0) : send_to(self, NULL, 0, 1));
        MUST(infinicclGroupEnd());
        CHECK(holds(self, self->a, 50, 6));
    }
}

static void recv_holds_up_no_later_call(struct rank *self)
{
    const int peer = 1 - self->rank;
    for (int blocking = 0; blocking < 2; blocking++) {
        infinicclRequest_t receiving, sending;
        fill(self, self->a, self->rank + 1);
        POST(&receiving, receive(self, self->b, COUNT, peer));
        MUST(sum(self, self->a, self->a, COUNT));
        if (blocking) {
            MUST(send_to(self, self->a, COUNT, peer));
        } else {
            POST(&sending, send_to(self, self->a, COUNT, peer));
            MUST(infinicclRequestWait(sending));
        }
        MUST(infinicclRequestWait(receiving));
        CHECK(holds(self, self->b, COUNT, 3));
        fill(self, self->b, 0);
    }
}

static void count_down(void *left, infinicclResult_t result)
{
    MUST(result);
    --*(atomic_int *)left;
}

/* The second begins on the progress thread, when its stream has long been stuck in later work. */
static void requests_follow_the_stream_as_it_was(struct rank *self)
{
    infinicclRequest_t first, second;
    atomic_int left = 2;
    produce_late(self, self->rank + 1);
    POST(&first, sum(self, self->a, self->a, COUNT));
    POST(&second, sum(self, self->b, self->b, COUNT));
    launch(self->stream, hang, NULL);
    MUST(infinicclRequestNotify(first, count_down, &left));
    MUST(infinicclRequestNotify(second, count_down, &left));
    while (left)
        usleep(1000);
    pthread_barrier_wait(&barrier);
    released = true;
    CHECK(holds(self, self->a, COUNT, 3) && holds(self, self->b, COUNT, 3));
}

/* Too large for pinned memory, and with no count that the ranks share. */
static void large_all_to_all_v(struct rank *self)
{
    const size_t all[2] = {self->rank ? COUNT : 0, self->rank ? 0 : COUNT};
    fill(self, self->a, self->rank + 1);
    MUST(infinicclAllToAllV(self->a, all, NULL, self->b, all, NULL, infinicclInt32, self->comm,
                            self->stream));
    CHECK(holds(self, self->b, COUNT, 2 - self->rank));
}

static void communicators_share_pinned_memory(struct rank *self)
{
    infinicclComm_t splits[8];
    MUST(sum(self, self->a, self->b, COUNT));
    MUST(infinicclStreamSynchronize(self->stream));
    pthread_barrier_wait(&barrier);
    const size_t pinned = counter(STANDIN_PINNED);
    for (size_t i = 0; i < ICCL_LENGTH(splits); i++) {
        MUST(infinicclCommSplit(self->comm, 0, 0, &splits[i]));
        MUST(infinicclAllReduce(self->a, self->b, COUNT, infinicclInt32, infinicclSum, splits[i],
                                self->stream));
        MUST(infinicclStreamSynchronize(self->stream));
    }
    CHECK(counter(STANDIN_PINNED) == pinned);
    for (size_t i = 0; i < ICCL_LENGTH(splits); i++)
        MUST(infinicclCommDestroy(splits[i]));
}

/* The first slices of the two calls are alike. */
static void mismatch_names_whole_calls(struct rank *self)
{
    MUST(sum(self, self->a, self->b, COUNT));
    CHECK(outcome(self, sum(self, self->a, self->b, 2000000 + self->rank)) ==
          infinicclInvalidUsage);
    CHECK(strstr(iccl_error_message(), "AllReduce #2 (2000000 x Int32, Sum)"));
    CHECK(strstr(iccl_error_message(), "AllReduce #2 (2000001 x Int32, Sum)"));
}

static void short_recv_is_refused(struct rank *self)
{
    if (self->rank == 0) {
        CHECK(outcome(self, send_to(self, self->a, 4 * ICCL_MIB / sizeof(int), 1)) ==
              infinicclInvalidUsage);
        return;
    }
    CHECK(outcome(self, receive(self, self->b, 2 * ICCL_MIB / sizeof(int), 0)) ==
          infinicclInvalidUsage);
    CHECK(strstr(iccl_error_message(), "Send (1048576 x Int32"));
}

static void moves_each_byte_once(struct rank *self)
{
    size_t before[STANDIN_COUNTERS];
    int *host = calloc(COUNT, sizeof *host);
    CHECK(host);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < STANDIN_COUNTERS; i++)
        before[i] = counter(i);
#define SINCE(name) (counter(STANDIN_##name) - before[STANDIN_##name])
    MUST(sum(self, host, self->pinned, COUNT));
    CHECK(SINCE(TO_HOST) + SINCE(TO_DEVICE) + SINCE(PINNED) == 0);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 2; i++) {
        MUST(sum(self, self->a, self->b, COUNT));
        MUST(sum(self, host, host, 1));
    }
    pthread_barrier_wait(&barrier);
    CHECK(SINCE(TO_HOST) == 4 * BYTES && SINCE(TO_DEVICE) == 4 * BYTES);
    CHECK(SINCE(PINNED) == 2 * (8 * ICCL_MIB + ICCL_LEASE_FLAGS * sizeof(iccl_flag)));
    CHECK(SINCE(SYNCHRONISATIONS) == 0);
    free(host);
}

static void stuck_stream_times_out(struct rank *self)
{
    MUST(infinicclCommSetOption(self->comm, "timeout", "500ms"));
    launch(self->stream, hang, NULL);
    CHECK(outcome(self, sum(self, self->a, self->b, COUNT)) == infinicclRemoteError);
    CHECK(strstr(iccl_error_message(), "timed out after 500ms: the stream of rank"));
}

static void *abort_soon(void *comm)
{
    usleep(100000);
    MUST(infinicclCommAbort(comm));
    return NULL;
}

static void stuck_stream_is_aborted(struct rank *self)
{
    pthread_t thread;
    launch(self->stream, hang, NULL);
    MUST(sum(self, self->a, self->b, COUNT));
    CHECK(pthread_create(&thread, NULL, abort_soon, self->comm) == 0);
    CHECK(infinicclBarrier(self->comm, self->stream) != infinicclSuccess);
    pthread_join(thread, NULL);
    self->comm = NULL;
}

static struct rank create_rank(int rank)
{
    struct rank self = {.rank = rank};
    DEVICE(select, rank % device->count);
    DEVICE(stream_create, &self.stream);
    DEVICE(allocate_pinned, BYTES, (void **)&self.pinned);
    MUST(infinicclMemAlloc((void **)&self.a, BYTES));
    MUST(infinicclMemAlloc((void **)&self.b, BYTES));
    return self;
}

static void destroy_rank(struct rank *self)
{
    DEVICE(select, self->rank % device->count);
    DEVICE(stream_destroy, self->stream);
    DEVICE(release_pinned, self->pinned);
    MUST(infinicclMemFree(self->a));
    MUST(infinicclMemFree(self->b));
}

static void one_thread_drives_two_devices(struct rank *self)
{
    struct rank second = create_rank(1), *ranks[] = {self, &second};
    infinicclUniqueId both;
    MUST(infinicclCommDestroy(self->comm));
    MUST(infinicclGetUniqueId(&both));
    MUST(infinicclGroupStart());
    for (int i = 0; i < 2; i++) {
        DEVICE(select, i % device->count);
        fill(ranks[i], ranks[i]->a, i + 1);
        MUST(infinicclCommInitRank(&ranks[i]->comm, 2, both, i));
    }
    MUST(infinicclGroupEnd());
    MUST(infinicclGroupStart());
    for (int i = 0; i < 2; i++)
        MUST(sum(ranks[i], ranks[i]->a, ranks[i]->b, COUNT));
    MUST(infinicclGroupEnd());
    int current;
    DEVICE(current, &current);
    CHECK(current == 1 % device->count);
    CHECK(holds(self, self->b, COUNT, 3) && holds(&second, second.b, COUNT, 3));
    MUST(infinicclCommDestroy(second.comm));
    destroy_rank(&second);
}

static void *run_rank(void *argument)
{
    struct rank self = create_rank(*(int *)argument);
    MUST(infinicclCommInitRank(&self.comm, test->ranks, id, self.rank));
    test->run(&self);
    pthread_barrier_wait(&barrier);
    if (self.comm)
        MUST(infinicclCommDestroy(self.comm));
    pthread_barrier_wait(&barrier);
    released = true;
    destroy_rank(&self);
    return NULL;
}

static void run_test(void)
{
    pthread_t threads[MOST_RANKS];
    int numbers[MOST_RANKS] = {0, 1, 2}, ranks = test->ranks;
    alarm(60);
    released = false;
    MUST(infinicclGetUniqueId(&id));
    pthread_barrier_init(&barrier, NULL, ranks);
    for (int i = 0; i < ranks; i++)
        CHECK(pthread_create(&threads[i], NULL, run_rank, &numbers[i]) == 0);
    for (int i = 0; i < ranks; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
}

static int find_standin(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    void *library = strstr(object->dlpi_name, device->root)
                        ? dlopen(object->dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (library) {
        *(void **)&launch = dlsym(library, "standin_launch");
        *(void **)&counter = dlsym(library, "standin_count");
    }
    return library != NULL;
}

int main(void)
{
#define CASE(function, ranks, needs_standin)      \
    {                                             \
#function, function, ranks, needs_standin \
    }
    static const struct test tests[] = {
        CASE(follows_the_stream, 2, false),
        CASE(group_feeds_itself, 3, false),
        CASE(group_meets_either_order, 2, false),
        CASE(group_reads_its_own_results, 2, false),
        CASE(recv_holds_up_no_later_call, 2, false),
        CASE(large_all_to_all_v, 2, false),
        CASE(mismatch_names_whole_calls, 2, false),
        CASE(short_recv_is_refused, 2, false),
        CASE(one_thread_drives_two_devices, 1, false),
        CASE(moves_each_byte_once, 2, true),
        CASE(communicators_share_pinned_memory, 2, true),
        CASE(requests_follow_the_stream_as_it_was, 2, true),
        CASE(stuck_stream_times_out, 2, true),
        CASE(stuck_stream_is_aborted, 1, true),
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    MUST(iccl_registry_open_device(ICCL_DEVICE_AUTO, &device));
    CHECK(device->count > 0);
    dl_iterate_phdr(find_standin, NULL);
    for (test = tests; test < tests + ICCL_LENGTH(tests); test++) {
        bool skips = test->needs_standin && !launch;
        printf("%s%s\n", test->name, skips ? ": skipped, as it needs a stand-in" : "");
        if (!skips)
            run_test();
    }
    return 0;
}
