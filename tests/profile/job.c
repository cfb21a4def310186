/* A program to profile. Its first argument says what it does. */
#include <infiniccl/infiniccl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"
#include "tools/intercept/mpi_collectives.h"

#define CHECK(call)               \
    do {                          \
        if ((call) != 0)          \
            exit(1); /* NOLINT */ \
    } while (0)
#define LARGE (256 * ICCL_KIB) /* floats */
#define THREADS 3
#define MANY 1000

static infinicclComm_t comm;
static int rank, size;
static float input[LARGE], output[LARGE];

static void join(void)
{
    CHECK(infinicclInit(NULL, NULL));
    CHECK(infinicclCommInitAll(&comm, 0, NULL));
    CHECK(infinicclGetRank(&rank));
    CHECK(infinicclGetSize(&size));
}

static void reduce(size_t count)
{
    CHECK(infinicclAllReduce(input, output, count, infinicclFloat32, infinicclSum, comm, NULL));
}

/* 20 steps, each with 10 ms of work, and 50 on rank `late`. */
static void steps(int late)
{
    join();
    for (size_t i = 0; i < LARGE; i++)
        input[i] = (float)(i % 1000);
    for (int step = 0; step < 20; step++) {
        CHECK(infinicclRangeBegin("step", 0));
        CHECK(infinicclRangeBegin("work", 0));
        iccl_sleep((rank == late ? 50 : 10) * ICCL_MILLISECOND);
        CHECK(infinicclRangeEnd());
        reduce(LARGE);
        reduce(16);
        CHECK(infinicclGroupStart());
        CHECK(infinicclSend(input, 100, infinicclFloat32, (rank + 1) % size, comm, NULL));
        CHECK(infinicclRecv(output, 100, infinicclFloat32, (rank + size - 1) % size, comm, NULL));
        CHECK(infinicclGroupEnd());
        CHECK(infinicclRangeEnd());
    }
}

/* Rank 0 sends to rank 1, which is always ready before it. */
static void pipeline(int count)
{
    join();
    for (int i = 0; i < count; i++) {
        iccl_sleep(rank ? 0 : 20 * ICCL_MILLISECOND);
        CHECK(rank ? infinicclRecv(output, 1, infinicclFloat32, 0, comm, NULL)
                   : infinicclSend(input, 1, infinicclFloat32, 1, comm, NULL));
    }
}

/* After three calls, rank `absent` never comes to the fourth. */
static void hang(int absent)
{
    join();
    for (int i = 0; i < 3; i++)
        reduce(16);
    if (rank == absent)
        sleep(100);
    reduce(16);
}

static infinicclRequest_t post_reduce(infinicclComm_t on, size_t count)
{
    infinicclRequest_t request;
    CHECK(infinicclGroupStart());
    CHECK(infinicclAllReduce(input, output, count, infinicclFloat32, infinicclSum, on, NULL));
    CHECK(infinicclGroupEndAsync(&request));
    return request;
}

static void note_end(void *ended, infinicclResult_t result)
{
    CHECK(result);
    *(atomic_bool *)ended = true;
}

static void *wait_for(void *request)
{
    CHECK(infinicclRequestWait(request));
    return NULL;
}

/* Rank `late` posts 30 ms after the others, which wait for each request at once. */
static void exposed(int late)
{
    join();
    for (int step = 0; step < 10; step++) {
        iccl_sleep(rank == late ? 30 * ICCL_MILLISECOND : 0);
        wait_for(post_reduce(comm, LARGE));
    }
}

/* The same, but each rank works until its request has ended, and learns of that in both ways. */
static void hidden(int late)
{
    join();
    for (int step = 0; step < 10; step++) {
        iccl_sleep(rank == late ? 30 * ICCL_MILLISECOND : 0);
        infinicclRequest_t request = post_reduce(comm, LARGE);
        atomic_bool ended = false;
        if (step % 2)
            CHECK(infinicclRequestNotify(request, note_end, &ended));
        for (int done = 0; !done && !ended; iccl_sleep(ICCL_MILLISECOND))
            CHECK(step % 2 ? 0 : infinicclRequestTest(request, &done));
    }
}

/* Rank 0 sits in a Barrier while its request runs: the others come only when theirs has ended. */
static void beside(int steps)
{
    infinicclComm_t second;
    join();
    CHECK(infinicclCommSplit(comm, 0, rank, &second));
    for (int step = 0; step < steps; step++) {
        infinicclRequest_t request = post_reduce(second, LARGE);
        if (rank)
            wait_for(request);
        CHECK(infinicclBarrier(comm, NULL));
        if (!rank)
            wait_for(request);
    }
    CHECK(infinicclCommDestroy(second));
}

/* Posts that many at once, and another thread waits for them, the latest first. */
static infinicclRequest_t posted[MANY];

static void *wait_for_all(void *count)
{
    for (int i = *(int *)count; i--;)
        wait_for(posted[i]);
    return NULL;
}

static void ahead(int count)
{
    pthread_t waiter;
    join();
    CHECK(count > MANY);
    for (int i = 0; i < count; i++)
        posted[i] = post_reduce(comm, 16);
    CHECK(pthread_create(&waiter, NULL, wait_for_all, &count));
    CHECK(pthread_join(waiter, NULL));
}

/* After one call, rank `absent` never posts the two requests of the others. */
static void strand(int absent)
{
    join();
    reduce(16);
    if (rank == absent)
        sleep(100);
    post_reduce(comm, 16);
    wait_for(post_reduce(comm, 16));
}

/* Prints the most memory that it has held, in KiB. */
static void calls(int count)
{
    join();
    for (int i = 0; i < count; i++)
        reduce(16);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

/* Ranges alone: more names than slots, more depth than is shown, and text that is markup. */
static void ranges(int count)
{
    char name[256];
    CHECK(infinicclRangeEnd());
    CHECK(infinicclRangeBegin(NULL, 0) != infinicclInvalidArgument);
    for (int i = 0; i < 2 * count; i++) {
        snprintf(name, sizeof name, "name %d", i % count);
        CHECK(infinicclRangeBegin(name, (size_t)(i % count)));
        CHECK(infinicclRangeEnd());
    }
    for (size_t i = 0; i < 200; i += 2)
        memcpy(name + i, "é", 3);
    const char *odd[] = {"<script>\"\\&", "", "bad \xff\n", name};
    for (int i = 0; i < 100; i++)
        CHECK(infinicclRangeBegin(i < 4 ? odd[i] : "deep", 0));
    iccl_sleep(ICCL_MILLISECOND);
    for (int i = 0; i < 100; i++)
        CHECK(infinicclRangeEnd());
}

/* Steps on four communicators. One has no name, one is renamed, and two share a long name. */
static void marked(int count)
{
    infinicclComm_t others[3];
    char name[201] = "";
    for (size_t i = 0; i < 200; i += 2)
        memcpy(name + i, "é", 3);
    join();
    for (int i = 0; i < 3; i++)
        CHECK(infinicclCommSplit(comm, 0, rank, &others[i]));
    CHECK(infinicclCommSetName(NULL, "none") != infinicclInvalidArgument);
    CHECK(infinicclCommSetName(comm, NULL) != infinicclInvalidArgument);
    CHECK(infinicclCommSetName(comm, "not the lowest rank's, or not its latest"));
    CHECK(infinicclCommSetName(others[1], name));
    CHECK(rank ? infinicclCommSetName(others[2], name) : 0);
    for (int step = 0; step < count; step++) {
        reduce(16);
        for (int i = 0; i < 3; i++)
            CHECK(infinicclBarrier(others[i], NULL));
        CHECK(infinicclMarkStep());
    }
    CHECK(rank ? 0 : infinicclCommSetName(comm, "all"));
    for (int i = 0; i < 3; i++)
        CHECK(infinicclCommDestroy(others[i]));
}

/* Does nothing for that many milliseconds. */
static void rest(int time)
{
    CHECK(infinicclRangeBegin("rest", 0));
    iccl_sleep(time * ICCL_MILLISECOND);
    CHECK(infinicclRangeEnd());
}

static void family(int time)
{
    rest(time);
    pid_t child = fork();
    rest(time);
    int status = 0;
    CHECK(child && (waitpid(child, &status, 0) != child || status));
}

static infinicclUniqueId id;
static int late_thread;

static void *thread_rank(void *argument)
{
    int own = *(int *)argument, value = 1;
    infinicclComm_t mine = NULL;
    CHECK(infinicclCommInitRank(&mine, THREADS, id, own));
    CHECK(infinicclRangeBegin("never ended", 0));
    for (int i = 0; i < 10; i++) {
        iccl_sleep(own == late_thread ? 30 * ICCL_MILLISECOND : 0);
        CHECK(infinicclAllReduce(&value, &value, 1, infinicclInt32, infinicclMax, mine, NULL));
    }
    CHECK(infinicclCommDestroy(mine));
    return NULL;
}

static void threads(int late)
{
    pthread_t team[THREADS];
    int ranks[THREADS];
    late_thread = late;
    CHECK(infinicclGetUniqueId(&id));
    for (int i = 0; i < THREADS; i++) {
        ranks[i] = i;
        CHECK(pthread_create(&team[i], NULL, thread_rank, &ranks[i]));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(team[i], NULL));
}

/* Ranges inside each other, from the outermost. The list ends with NULL. */
static void nest(const char *const *names)
{
    int depth = 0;
    for (; names[depth]; depth++)
        CHECK(infinicclRangeBegin(names[depth], 0));
    while (depth--)
        CHECK(infinicclRangeEnd());
}
#define NEST(...) nest((const char *[]){__VA_ARGS__, NULL})

/* The ranges of an intercepted MPI program, with `count` more collectives that are ours. */
static void intercepted(int count)
{
    join();
    for (int i = 0; i < count; i++)
        NEST("MPI_Allreduce");
    NEST("MPI_Ibarrier");
    NEST("MPI_Bcast_init_c");
    NEST("MPIX_Scan_init");
    NEST("MPI_Reduce", "the user's op", ICCL_LEFT_TO_MPI "not directly inside");
    NEST("MPI_Reduce_local", ICCL_LEFT_TO_MPI "no collective");
    NEST("MPI_Barrier_c");
    NEST("MPI_Bcast", ICCL_LEFT_TO_MPI "intercommunicator");
    NEST("MPI_File_open", "MPI_Bcast", ICCL_LEFT_TO_MPI "intercommunicator");
    NEST("MPI_Igather_c", ICCL_LEFT_TO_MPI "<other>");
    CHECK(infinicclRangeBegin("MPI_Alltoall", 0)); /* the trace ends before it shows whose it is */
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int number);
    } modes[] = {{"steps", steps},   {"pipeline", pipeline},       {"hang", hang},
                 {"calls", calls},   {"ranges", ranges},           {"rest", rest},
                 {"family", family}, {"threads", threads},         {"exposed", exposed},
                 {"hidden", hidden}, {"beside", beside},           {"ahead", ahead},
                 {"strand", strand}, {"intercepted", intercepted}, {"marked", marked}};
    for (size_t i = 0; argc == 3 && i < ICCL_LENGTH(modes); i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        modes[i].run((int)strtol(argv[2], NULL, 10));
        return comm && (infinicclCommDestroy(comm) || infinicclFinalize());
    }
    return 2;
}
