/* The last rank misbehaves: trouble HOW TIMEOUT. Each rank prints what its call returned. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "infiniccl/infiniccl.h"

#define COUNT 100000

static float data[COUNT];

static infinicclResult_t run(const char *how, infinicclComm_t comm, int rank, int last)
{
    if (strcmp(how, "long-send") == 0)
        return rank == last ? infinicclSend(data, 9, infinicclFloat32, 0, comm, NULL)
                            : infinicclRecv(data, 8, infinicclFloat32, last, comm, NULL);
    if (rank == last && strcmp(how, "absent") == 0)
        return infinicclSuccess;
    if (strcmp(how, "abort") == 0) {
        /* An abort ends whatever call rank 0 is in, so that rank first says that it has set up. */
        infinicclResult_t result = rank
                                       ? infinicclRecv(data, 1, infinicclFloat32, 0, comm, NULL)
                                       : infinicclSend(data, 1, infinicclFloat32, last, comm, NULL);
        if (result != infinicclSuccess)
            return result;
        if (rank == last)
            return infinicclCommAbort(comm);
    }
    if (rank == last && strcmp(how, "late") == 0)
        sleep(2);
    size_t count = COUNT - (rank == last && strcmp(how, "count") == 0);
    return infinicclAllReduce(data, data, count, infinicclFloat32, infinicclSum, comm, NULL);
}

int main(int argc, char **argv)
{
    int rank, size;
    infinicclComm_t comm = NULL;
    if (argc != 3 || infinicclInit(NULL, NULL) || infinicclCommInitAll(&comm, 0, NULL) ||
        infinicclGetRank(&rank) || infinicclGetSize(&size) ||
        infinicclCommSetOption(comm, "timeout", argv[2]))
        return EXIT_FAILURE;
    infinicclResult_t result = run(argv[1], comm, rank, size - 1);
    infinicclCommDestroy(comm);
    if (infinicclFinalize())
        return EXIT_FAILURE;
    printf("%d: %d\n", rank, (int)result);
    fflush(stdout);
    /* A launcher may end all ranks once one has left without MPI_Finalize. */
    sleep(strcmp(argv[1], "late") == 0 && rank != size - 1 ? 2 : 1);
    return EXIT_SUCCESS;
}
