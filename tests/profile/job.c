/* A program to profile. Its first argument says what it does. */
#include <infiniccl/infiniccl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"

#define CHECK(call)               \
    do {                          \
        if ((call) != 0)          \
            exit(1); /* NOLINT */ \
    } while (0)
#define LARGE (256 * ICCL_KIB) /* floats */
#define THREADS 3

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

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int number);
    } modes[] = {{"steps", steps},   {"pipeline", pipeline}, {"hang", hang},
                 {"calls", calls},   {"ranges", ranges},     {"rest", rest},
                 {"family", family}, {"threads", threads}};
    for (size_t i = 0; argc == 3 && i < ICCL_LENGTH(modes); i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        modes[i].run((int)strtol(argv[2], NULL, 10));
        return comm && (infinicclCommDestroy(comm) || infinicclFinalize());
    }
    return 2;
}
