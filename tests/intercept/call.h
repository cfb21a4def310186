/* One drawn collective: compare.c draws and checks it, forms.c makes it, and define.c defines it.
 */
#ifndef ICCL_TESTS_INTERCEPT_CALL_H
#define ICCL_TESTS_INTERCEPT_CALL_H

#include "tests/intercept/program.h"

#define RANKS_MAX 8

enum kind {
    BCAST,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLREDUCE,
    REDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    KINDS
};

enum form { BLOCKING, IMMEDIATE, PERSISTENT, FORMS };

/* One rank's way to describe its blocks. With `types`, the places are in bytes. */
struct view {
    MPI_Datatype type, types[RANKS_MAX];
    int count, counts[RANKS_MAX], places[RANKS_MAX];
};

struct call {
    enum kind kind;
    enum form form;
    MPI_Comm comm;
    int rank, size, root;
    bool in_place;
    bool large; /* with MPI_Count. Ranks may differ. */
    MPI_Op op;
    struct view send, recv;
    size_t bytes, origin; /* of each buffer, and where in it the call is pointed */
};

/* Makes the call and completes it, in one of MPI's `way`s. */
void make(const struct call *call, void *send, void *recv, unsigned way);

/*
 * The call as the standard defines it, by messages. The MPIs' own collectives have faults here.
 * `before` is what `recv` held, and `spare` has room for a buffer from each rank.
 */
void define(const struct call *call, char *send, char *before, char *recv, char *spare);

#endif
