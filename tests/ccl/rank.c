/*
 * One rank of a job, for tests/slurm/libraries.bats. It makes one AllReduce on device memory.
 *
 *   rank sum MIB [FILE]   checks the result; with FILE, prints how much its number rose meanwhile
 *   rank absent RANK TIME leaves that rank out, and prints each rank's error after that time-out
 *   rank dead RANK TIME   the same, but that rank is killed
 *   rank split FAULT...   gives each rank's stand-in a fault after the start, and prints each error
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "infiniccl/infiniccl.h"

#define MUST(call)                      \
    do {                                \
        if ((call) != infinicclSuccess) \
            exit(1);                    \
    } while (0)

static infinicclComm_t comm;
static int rank, size;

static unsigned long long read_number(const char *path)
{
    char text[32];
    FILE *file = fopen(path, "r");
    if (!file || !fgets(text, sizeof text, file))
        exit(1);
    fclose(file);
    return strtoull(text, NULL, 10);
}

static int sum(size_t count, const char *counter)
{
    float *host = malloc(count * sizeof *host);
    void *data;
    if (!host)
        return 1;
    for (size_t i = 0; i < count; i++)
        host[i] = (float)(i % 65521 + rank);
    MUST(infinicclMemAlloc(&data, count * sizeof *host));
    MUST(infinicclMemcpy(data, host, count * sizeof *host));
    unsigned long long before = counter ? read_number(counter) : 0;
    MUST(infinicclBarrier(comm, NULL));
    MUST(infinicclAllReduce(data, data, count, infinicclFloat32, infinicclSum, comm, NULL));
    MUST(infinicclBarrier(comm, NULL));
    if (counter)
        printf("%llu\n", read_number(counter) - before);
    MUST(infinicclMemcpy(host, data, count * sizeof *host));
    const size_t ranks_sum = (size_t)size * (size - 1) / 2;
    size_t right = 0;
    while (right < count && host[right] == (float)(right % 65521 * size + ranks_sum))
        right++;
    free(host);
    MUST(infinicclMemFree(data));
    return right != count;
}

static int leave_out(int absent, const char *timeout, bool dies)
{
    void *data;
    MUST(infinicclMemAlloc(&data, 1 << 20));
    MUST(infinicclCommSetOption(comm, "timeout", timeout));
    if (dies && rank == absent)
        raise(SIGKILL);
    infinicclResult_t error = infinicclSuccess;
    if (rank != absent)
        error = infinicclAllReduce(data, data, 1 << 20, infinicclInt8, infinicclSum, comm, NULL);
    infinicclStreamSynchronize(NULL); /* it fails after a staged call */
    for (; error == infinicclSuccess; usleep(1000))
        MUST(infinicclCommGetAsyncError(comm, &error));
    printf("%d %s\n", error, infinicclGetLastError(comm));
    return infinicclMemFree(data) != infinicclSuccess;
}

static int fail_in_split(const char *fault)
{
    void *data;
    infinicclComm_t child;
    MUST(infinicclMemAlloc(&data, 1 << 20));
    MUST(infinicclCommSplit(comm, 0, rank, &child));
    setenv("STANDIN_CCL_FAULT", fault, 1);
    const infinicclResult_t error =
        infinicclAllReduce(data, data, 1 << 20, infinicclInt8, infinicclSum, child, NULL);
    printf("%d %s\n", error, infinicclGetLastError(child));
    return infinicclCommDestroy(child) || infinicclMemFree(data);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    MUST(infinicclInit(NULL, NULL));
    MUST(infinicclCommInitAll(&comm, 0, NULL));
    MUST(infinicclCommUserRank(comm, &rank));
    MUST(infinicclCommCount(comm, &size));
    long number = strtol(argv[2], NULL, 10);
    int status = strcmp(argv[1], "sum") == 0 ? sum((size_t)number << 18, argv[3])
                 : strcmp(argv[1], "split") == 0
                     ? fail_in_split(argv[2 + rank])
                     : leave_out((int)number, argv[3], strcmp(argv[1], "dead") == 0);
    MUST(infinicclCommDestroy(comm));
    MUST(infinicclFinalize());
    return status;
}
