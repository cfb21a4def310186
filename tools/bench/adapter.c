/*
 * An MPI as a side, built once for each MPI's ABI. The module links no MPI: iccl-bench loads one
 * first, so the same module serves every installation with that ABI. MPI's default error handler
 * ends the job, which is why no result is checked here.
 */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/side.h"

static MPI_Datatype types[infinicclNumTypes];

static void run(const struct iccl_bench_call *call)
{
    const void *send = call->in_place ? MPI_IN_PLACE : call->send;
    MPI_Datatype type = types[call->type];
    int count = (int)call->count;
    switch (call->id) {
    case ICCL_BENCH_ALL_REDUCE:
        MPI_Allreduce(send, call->recv, count, type, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_ALL_GATHER:
        MPI_Allgather(send, count, type, call->recv, count, type, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(send, call->recv, count, type, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_ALL_TO_ALL:
        MPI_Alltoall(send, count, type, call->recv, count, type, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_BROADCAST:
        MPI_Bcast(call->recv, count, type, call->root, MPI_COMM_WORLD);
        break;
    default:
        errx(EXIT_FAILURE, "the MPI adapter has no collective number %d", (int)call->id);
    }
}

static void nothing_is_queued(void)
{
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void share(const void *mine, void *all, size_t bytes)
{
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void leave(void)
{
    MPI_Finalize();
}

/* The start of the version text, such as "Open MPI v4.1.4" or "MPICH Version:\t4.0.2". */
static void read_name(char *name, size_t capacity)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING], *rest;
    int length;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    size_t used = 0;
    for (char *word = strtok_r(text, " \t", &rest); word && strcmp(word, "for") != 0;
         word = strtok_r(NULL, " \t", &rest))
        if (strcmp(word, "Version:") != 0 && used < capacity)
            used += snprintf(name + used, capacity - used, "%s%s", used ? " " : "", word);
}

__attribute__((visibility("default"))) iccl_adapter_entry iccl_adapter_open;

void iccl_adapter_open(struct iccl_side *side)
{
    MPI_Init(NULL, NULL);
    types[infinicclInt8] = MPI_INT8_T;
    types[infinicclInt16] = MPI_INT16_T;
    types[infinicclInt32] = MPI_INT32_T;
    types[infinicclInt64] = MPI_INT64_T;
    types[infinicclUInt8] = MPI_UINT8_T;
    types[infinicclUInt16] = MPI_UINT16_T;
    types[infinicclUInt32] = MPI_UINT32_T;
    types[infinicclUInt64] = MPI_UINT64_T;
    types[infinicclFloat32] = MPI_FLOAT;
    types[infinicclFloat64] = MPI_DOUBLE;

    *side = (struct iccl_side){.scatters_to_front = true,
                               .run = run,
                               .wait = nothing_is_queued,
                               .barrier = barrier,
                               .share = share,
                               .close = leave};
    MPI_Comm_rank(MPI_COMM_WORLD, &side->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &side->ranks);
    read_name(side->name, sizeof side->name);
}
