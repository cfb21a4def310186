/*
 * What profiling adds to a call: ranks are threads, as many as the argument says, and run a small
 * AllReduce with the trace on and off in turns. It prints the medians. Set ICCL_PROFILE.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/trace/trace.h"
#include "common/util/text.h"

#define ROUNDS 41
#define CALLS 30000 /* enough to fill the buffer a few times, so that writing is counted */
#define RANKS_MAX 64

static int ranks, count = 16;
static infinicclUniqueId id;
static pthread_barrier_t barrier;
static double times[2][2][ROUNDS]; /* by ranges or calls, and by off or on */

static double time_batch(infinicclComm_t comm, float *data, int repeats)
{
    uint64_t began = iccl_now();
    for (int i = 0; i < repeats; i++)
        if (comm ? infinicclAllReduce(data, data + count, count, infinicclFloat32, infinicclSum,
                                      comm, NULL)
                 : infinicclRangeBegin("MPI_Allreduce", 64) || infinicclRangeEnd())
            exit(1);
    return (double)(iccl_now() - began) / repeats;
}

static void *run_rank(void *argument)
{
    int rank = *(int *)argument, repeats = 1 + CALLS / (1 + count / 256);
    infinicclComm_t comm = NULL;
    float *data = calloc(2 * (size_t)count, sizeof *data);
    if (!data || infinicclCommInitRank(&comm, ranks, id, rank) || !iccl_trace_is_open())
        exit(1);
    for (int turn = 0; turn < 4 * ROUNDS; turn++) {
        int on = turn % 2, calls = turn / 2 % 2;
        pthread_barrier_wait(&barrier);
        iccl_trace_calls = on;
        pthread_barrier_wait(&barrier);
        double time = time_batch(calls ? comm : NULL, data, repeats);
        if (rank == 0)
            times[calls][on][turn / 4] = time;
    }
    free(data);
    infinicclCommDestroy(comm);
    return NULL;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, by_value);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    if (argc < 2 || !iccl_text_to_int(argv[1], 1, RANKS_MAX, &ranks) || !getenv("ICCL_PROFILE") ||
        (argc > 2 && !iccl_text_to_int(argv[2], 1, 1 << 24, &count)) || infinicclGetUniqueId(&id)) {
        fputs("Usage: ICCL_PROFILE=DIR overhead RANKS [FLOATS]\n", stderr);
        return 2;
    }
    pthread_t threads[RANKS_MAX];
    int numbers[RANKS_MAX];
    pthread_barrier_init(&barrier, NULL, ranks);
    for (int i = 0; i < ranks; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, run_rank, &numbers[i]);
    }
    for (int i = 0; i < ranks; i++)
        pthread_join(threads[i], NULL);
    for (int calls = 1; calls >= 0; calls--) {
        double added[ROUNDS];
        for (int round = 0; round < ROUNDS; round++)
            added[round] = times[calls][1][round] - times[calls][0][round];
        printf("%-9s  off %6.0f ns  on %6.0f ns  added %4.0f ns\n", calls ? "AllReduce" : "range",
               median(times[calls][0]), median(times[calls][1]), median(added));
    }
    return 0;
}
