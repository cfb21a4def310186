/*
 * An MPI as a side, built once for each MPI's ABI. The module links no MPI: iccl-bench loads one
 * first, so the same module serves every installation with that ABI. MPI's default error handler
 * ends the job, which is why no result is checked here.
 */
#include <dlfcn.h>
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/side.h"

static MPI_Datatype types[infinicclNumTypes];

#define COLLECTIVES(X) \
    X(Allreduce) X(Allgather) X(Reduce_scatter_block) X(Alltoall) X(Bcast) X(Barrier)
#define MEMBER(name) __typeof__(MPI_##name) *(name);
#define BY_NAME(name) .name = MPI_##name,
static struct collectives {
    COLLECTIVES(MEMBER)
} own, by_name = {COLLECTIVES(BY_NAME)};

static inline void run_with(const struct collectives *mpi, const struct iccl_bench_call *call)
{
    const void *send = call->in_place ? MPI_IN_PLACE : call->send;
    MPI_Datatype type = types[call->type];
    int count = (int)call->count;
    switch (call->id) {
    case ICCL_BENCH_ALL_REDUCE:
        mpi->Allreduce(send, call->recv, count, type, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_ALL_GATHER:
        mpi->Allgather(send, count, type, call->recv, count, type, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_REDUCE_SCATTER:
        mpi->Reduce_scatter_block(send, call->recv, count, type, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_ALL_TO_ALL:
        mpi->Alltoall(send, count, type, call->recv, count, type, MPI_COMM_WORLD);
        break;
    case ICCL_BENCH_BROADCAST:
        mpi->Bcast(call->recv, count, type, call->root, MPI_COMM_WORLD);
        break;
    default:
        errx(EXIT_FAILURE, "the MPI adapter has no collective number %d", (int)call->id);
    }
}

static void run(const struct iccl_bench_call *call)
{
    run_with(&own, call);
}

static void run_plainly(const struct iccl_bench_call *call)
{
    run_with(&by_name, call);
}

static void nothing_is_queued(void)
{
}

static void barrier(void)
{
    own.Barrier(MPI_COMM_WORLD);
}

static void share(const void *mine, void *all, size_t bytes)
{
    own.Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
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

void iccl_adapter_open(void *library, struct iccl_side *side, struct iccl_side *plain)
{
#define LOOK_UP(name) own.name = dlsym(library, "MPI_" #name);
    COLLECTIVES(LOOK_UP)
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
    *plain = *side;
    plain->run = by_name.Bcast == own.Bcast ? NULL : run_plainly;
}
