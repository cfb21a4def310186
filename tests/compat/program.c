/* A program of release 0.2, built against that release's headers. Its ranks are threads. */
#include <infiniccl/infiniccl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(INFINICCL_VERSION_CODE == 200, "the headers are the old ones");

enum { RANKS = 3, ROOT = 1 };

#define EXPECT(condition) expect(condition, #condition)
#define CALL(call) expect((call) == infinicclSuccess, #call)
#define HOLDS(array, ...) \
    EXPECT(memcmp(array, (int[]){__VA_ARGS__}, sizeof(int[]){__VA_ARGS__}) == 0)

static infinicclUniqueId id;

static void expect(int condition, const char *text)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\nlast error: %s\n", text, infinicclGetLastError(NULL));
    exit(1);
}

static void even_collectives(infinicclComm_t comm, int rank)
{
    const int in[RANKS] = {10 * rank, 10 * rank + 1, 10 * rank + 2};
    int out[RANKS];
    CALL(infinicclBarrier(comm, NULL));
    CALL(infinicclAllReduce(in, out, RANKS, infinicclInt32, infinicclSum, comm, NULL));
    HOLDS(out, 30, 33, 36);
    CALL(infinicclReduce(in, out, RANKS, infinicclInt32, infinicclMax, ROOT, comm, NULL));
    if (rank == ROOT)
        HOLDS(out, 20, 21, 22);
    CALL(infinicclBcast(out, RANKS, infinicclInt32, ROOT, comm, NULL));
    HOLDS(out, 20, 21, 22);
    CALL(infinicclBroadcast(in, out, RANKS, infinicclInt32, ROOT, comm, NULL));
    HOLDS(out, 10, 11, 12);
    CALL(infinicclReduceScatter(in, out, 1, infinicclInt32, infinicclAvg, comm, NULL));
    HOLDS(out, 10 + rank);
    CALL(infinicclAllGather(in, out, 1, infinicclInt32, comm, NULL));
    HOLDS(out, 0, 10, 20);
    CALL(infinicclGather(in + 1, out, 1, infinicclInt32, ROOT, comm, NULL));
    if (rank == ROOT)
        HOLDS(out, 1, 11, 21);
    CALL(infinicclScatter(in, out, 1, infinicclInt32, ROOT, comm, NULL));
    HOLDS(out, 10 + rank);
    CALL(infinicclAllToAll(in, out, 1, infinicclInt32, comm, NULL));
    HOLDS(out, rank, 10 + rank, 20 + rank);
}

static void uneven_collectives(infinicclComm_t comm, int rank)
{
    const size_t ones[RANKS] = {1, 1, 1}, forwards[RANKS] = {0, 1, 2}, backwards[RANKS] = {2, 1, 0};
    const int in[RANKS] = {10 * rank, 10 * rank + 1, 10 * rank + 2};
    int out[RANKS];
    CALL(infinicclReduceScatterV(in, out, ones, infinicclInt32, infinicclMin, comm, NULL));
    HOLDS(out, rank);
    CALL(infinicclAllGatherV(in, out, ones, backwards, infinicclInt32, comm, NULL));
    HOLDS(out, 20, 10, 0);
    CALL(infinicclGatherV(in + 1, out, ones, backwards, infinicclInt32, ROOT, comm, NULL));
    if (rank == ROOT)
        HOLDS(out, 21, 11, 1);
    CALL(infinicclScatterV(in, out, ones, backwards, infinicclInt32, ROOT, comm, NULL));
    HOLDS(out, 12 - rank);
    CALL(infinicclAllToAllV(in, ones, forwards, out, ones, backwards, infinicclInt32, comm, NULL));
    HOLDS(out, 20 + rank, 10 + rank, rank);
}

static void pass_around(infinicclComm_t comm, int rank)
{
    enum { COUNT = 100000 };
    void *memory;
    int got, previous = (rank + RANKS - 1) % RANKS;
    CALL(infinicclMemAlloc(&memory, sizeof(int[2][COUNT])));
    int *out = memory, *in = out + COUNT;
    CALL(infinicclMemcpy(out + COUNT - 1, &rank, sizeof rank));
    CALL(infinicclGroupStart());
    CALL(infinicclSend(out, COUNT, infinicclInt32, (rank + 1) % RANKS, comm, NULL));
    CALL(infinicclRecv(in, COUNT, infinicclInt32, previous, comm, NULL));
    CALL(infinicclGroupEnd());
    CALL(infinicclStreamSynchronize(NULL));
    CALL(infinicclMemcpy(&got, in + COUNT - 1, sizeof got));
    EXPECT(got == previous);
    CALL(infinicclMemFree(memory));
}

static void *run_rank(void *argument)
{
    int rank = *(int *)argument, number;
    infinicclComm_t comm = NULL, reversed = NULL;
    infinicclResult_t error;
    CALL(infinicclCommInitRank(&comm, RANKS, id, rank));
    CALL(infinicclCommCount(comm, &number));
    EXPECT(number == RANKS);
    CALL(infinicclCommDevice(comm, &number));
    CALL(infinicclCommSetOption(comm, "timeout", "60s"));
    EXPECT(infinicclBcast(&number, 1, infinicclInt32, RANKS, comm, NULL) ==
           infinicclInvalidArgument);
    CALL(infinicclRangeBegin("collectives", 0));
    even_collectives(comm, rank);
    CALL(infinicclRangeEnd());
    CALL(infinicclCommSplit(comm, 0, -rank, &reversed));
    CALL(infinicclCommUserRank(reversed, &number));
    EXPECT(number == RANKS - 1 - rank);
    uneven_collectives(reversed, number);
    pass_around(comm, rank);
    CALL(infinicclCommGetAsyncError(comm, &error));
    CALL(error);
    CALL(infinicclCommDestroy(reversed));
    CALL(infinicclCommDestroy(comm));
    return NULL;
}

int main(int argc, char **argv)
{
    setenv("ICCL_NET", "lo", 1);
    setenv("ICCL_DEVICE", "cpu", 1);
    int version, rank, size, local_rank;
    infinicclComm_t alone = NULL;
    CALL(infinicclInit(&argc, &argv));
    CALL(infinicclGetVersion(&version));
    CALL(infinicclGetRank(&rank));
    CALL(infinicclGetSize(&size));
    CALL(infinicclGetLocalRank(&local_rank));
    EXPECT(version >= INFINICCL_VERSION_CODE && rank == 0 && size == 1 && local_rank == 0);
    EXPECT(*infinicclGetErrorString(infinicclRemoteError));
    CALL(infinicclSetIdleCallback(NULL, NULL));
    CALL(infinicclCommInitAll(&alone, 0, NULL));
    CALL(infinicclCommAbort(alone));

    pthread_t threads[RANKS];
    int ranks[RANKS] = {0, 1, 2};
    CALL(infinicclGetUniqueId(&id));
    for (int i = 0; i < RANKS; i++)
        EXPECT(pthread_create(&threads[i], NULL, run_rank, &ranks[i]) == 0);
    for (int i = 0; i < RANKS; i++)
        pthread_join(threads[i], NULL);
    CALL(infinicclFinalize());
    return 0;
}
