/*
 * Requests on an MPI backend, on the memory of the rank's device. With the argument "single" the
 * program starts MPI itself, for one thread. Each rank prints what RequestNotify returned.
 */
#include <mpi.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "infiniccl/infiniccl.h"

#define MUST(condition)                                             \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(EXIT_FAILURE);                                     \
        }                                                           \
    } while (0)
#define OK(call) MUST((call) == infinicclSuccess)
#define POST(request, call)                  \
    do {                                     \
        OK(infinicclGroupStart());           \
        OK(call);                            \
        OK(infinicclGroupEndAsync(request)); \
    } while (0)

enum { COUNT = 700001, BUFFERS = 4 };

static infinicclComm_t comm;
static int host[COUNT], *buffers[BUFFERS];
static sem_t notified;

static bool holds(int buffer, int factor)
{
    OK(infinicclMemcpy(host, buffers[buffer], sizeof host));
    for (int i = 0; i < COUNT; i++)
        if (host[i] != factor * i)
            return false;
    return true;
}

static infinicclResult_t reduce(int buffer, infinicclRedOp_t op)
{
    return infinicclAllReduce(buffers[0], buffers[buffer], COUNT, infinicclInt32, op, comm, NULL);
}

static void notify(void *argument, infinicclResult_t result)
{
    OK(result);
    sem_post(argument);
}

int main(int argc, char **argv)
{
    const bool single = argc > 1 && strcmp(argv[1], "single") == 0;
    int rank, size;
    MUST(!single || MPI_Init(&argc, &argv) == MPI_SUCCESS);
    OK(infinicclInit(NULL, NULL));
    OK(infinicclCommInitAll(&comm, 0, NULL));
    OK(infinicclCommUserRank(comm, &rank));
    OK(infinicclCommCount(comm, &size));
    for (int i = 0; i < COUNT; i++)
        host[i] = (rank + 1) * i;
    for (int i = 0; i < BUFFERS; i++)
        OK(infinicclMemAlloc((void **)&buffers[i], sizeof host));
    OK(infinicclMemcpy(buffers[0], host, sizeof host));

    /* Every rank's Recv comes before any Send, with a request and a blocking call in between. */
    const int left = (rank + size - 1) % size, total = size * (size + 1) / 2;
    infinicclRequest_t receiving, reducing;
    POST(&receiving, infinicclRecv(buffers[1], COUNT, infinicclInt32, left, comm, NULL));
    POST(&reducing, reduce(2, infinicclMax));
    OK(reduce(3, infinicclSum));
    OK(infinicclSend(buffers[0], COUNT, infinicclInt32, (rank + 1) % size, comm, NULL));
    OK(infinicclRequestWait(reducing));
    OK(infinicclRequestWait(receiving));
    MUST(holds(1, left + 1) && holds(2, size) && holds(3, total));

    /* Here only the progress thread can end the call. */
    sem_init(&notified, 0, 0);
    POST(&reducing, reduce(1, infinicclSum));
    infinicclResult_t result = infinicclRequestNotify(reducing, notify, &notified);
    MUST(result == infinicclSuccess ? !sem_wait(&notified) : !infinicclRequestWait(reducing));
    MUST(holds(1, total));
    printf("%d: %s\n", rank, result == infinicclNotSupported ? "not supported" : "notified");

    for (int i = 0; i < BUFFERS; i++)
        OK(infinicclMemFree(buffers[i]));
    OK(infinicclCommDestroy(comm));
    OK(infinicclFinalize());
    MUST(!single || MPI_Finalize() == MPI_SUCCESS);
    return EXIT_SUCCESS;
}
