/*
 * What the examples share: joining the job, data on the rank's device, and checking it.
 *
 *     cc all_reduce.c -o all_reduce $(pkg-config --cflags --libs infiniccl)
 *     srun --iccl -n 4 ./all_reduce
 */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <infiniccl/infiniccl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT ((size_t)1024) /* elements in a block */

#define CHECK(call) check(call, #call)

struct job {
    infinicclComm_t comm;
    int rank, size;
    int64_t wrong; /* elements on this rank */
};

static inline void check(infinicclResult_t result, const char *call)
{
    if (result != infinicclSuccess) {
        fprintf(stderr, "%s: %s\n", call, infinicclGetErrorString(result));
        exit(EXIT_FAILURE);
    }
}

static inline struct job start(int *argc, char ***argv)
{
    struct job job = {NULL, 0, 0, 0};
    CHECK(infinicclInit(argc, argv));
    CHECK(infinicclGetRank(&job.rank));
    CHECK(infinicclGetSize(&job.size));
    CHECK(infinicclCommInitAll(&job.comm, 0, NULL));
    return job;
}

/* Element `index` of a rank's input. */
static inline int64_t value(int rank, size_t index)
{
    return (rank + 1) * INT64_C(1000000) + (int64_t)index;
}

static inline int64_t *make_output(size_t count)
{
    void *buffer;
    CHECK(infinicclMemAlloc(&buffer, count * sizeof(int64_t)));
    return (int64_t *)buffer;
}

/* The buffer may be on a GPU, so it is filled a block at a time from the host. */
static inline int64_t *make_input(const struct job *job, size_t count)
{
    int64_t *buffer = make_output(count), host[COUNT];
    for (size_t first = 0; first < count; first += COUNT) {
        for (size_t i = 0; i < COUNT; i++)
            host[i] = value(job->rank, first + i);
        CHECK(infinicclMemcpy(buffer + first, host, sizeof host));
    }
    return buffer;
}

/* `block` should hold the input of rank `from`, starting at index `first`. */
static inline void expect_copy(struct job *job, const int64_t *block, int from, size_t first)
{
    int64_t host[COUNT];
    CHECK(infinicclMemcpy(host, block, sizeof host));
    for (size_t i = 0; i < COUNT; i++)
        job->wrong += host[i] != value(from, first + i);
}

/* `block` should hold the sum of all ranks' inputs, starting at index `first`. */
static inline void expect_sum(struct job *job, const int64_t *block, size_t first)
{
    int64_t host[COUNT];
    CHECK(infinicclMemcpy(host, block, sizeof host));
    for (size_t i = 0; i < COUNT; i++) {
        int64_t sum = 0;
        for (int rank = 0; rank < job->size; rank++)
            sum += value(rank, first + i);
        job->wrong += host[i] != sum;
    }
}

/* Leaves the job, and returns the exit status: failure on all ranks if any had a wrong value. */
static inline int finish(struct job *job, const char *name, int64_t *send, int64_t *recv)
{
    int64_t total;
    if (job->wrong)
        fprintf(stderr, "%s: rank %d has %lld wrong\n", name, job->rank, (long long)job->wrong);
    CHECK(
        infinicclAllReduce(&job->wrong, &total, 1, infinicclInt64, infinicclSum, job->comm, NULL));
    int failed = job->wrong || total;
    if (job->rank == 0)
        printf("%s on %d rank%s: %s\n", name, job->size, job->size == 1 ? "" : "s",
               failed ? "FAILED" : "OK");

    if (send)
        CHECK(infinicclMemFree(send));
    if (recv)
        CHECK(infinicclMemFree(recv));
    CHECK(infinicclCommDestroy(job->comm));
    CHECK(infinicclFinalize());
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

#endif
