/*
 * One buffer of a collective, as libinfiniccl needs it. Ranks may describe the same data by
 * different datatypes, so every type must be served: one that is not plain is packed.
 */
#ifndef ICCL_ROUTE_SIDE_H
#define ICCL_ROUTE_SIDE_H

#include "tools/intercept/route/types.h"

#ifdef MPICH
#define ICCL_IN_PLACE(buffer) ((intptr_t)(buffer) == -1) /* its macro casts a number */
#else
#define ICCL_IN_PLACE(buffer) ((buffer) == MPI_IN_PLACE)
#endif

enum iccl_side_layout {
    ICCL_SIDE_UNIFORM, /* `count` in each block, one after another */
    ICCL_SIDE_STRIDED, /* the same, `stride` bytes apart; only for a type that is not plain */
    ICCL_SIDE_PACKED,  /* with counts, one after another */
    ICCL_SIDE_PLACED,  /* with displacements too */
    ICCL_SIDE_TYPED    /* with types too, and displacements in bytes */
};

struct iccl_side_arrays {
    bool is_large; /* of MPI_Count and MPI_Aint, not of int */
    const void *counts, *displacements;
    const MPI_Datatype *types;
};

struct iccl_route_side {
    /* The caller's. A side that this rank does not use has no blocks. */
    const void *user;
    MPI_Datatype type;
    int blocks;
    enum iccl_side_layout layout;
    MPI_Count count;
    MPI_Aint stride;
    struct iccl_side_arrays arrays;

    /* From iccl_side_study. With types, only `plain` and `unit` of the shape are set. */
    struct iccl_shape shape;
    size_t bytes;

    /* From iccl_side_open, in units. `length` is a block's, unless the blocks are listed. */
    char *data;
    size_t unit, length, *lengths, *offsets;
    struct iccl_typed_data *list;
    void *copy;
};

static inline void iccl_side_describe(struct iccl_route_side *side, const void *buffer, int blocks,
                                      MPI_Count count, MPI_Datatype type)
{
    side->user = buffer;
    side->type = type;
    side->blocks = blocks;
    side->layout = ICCL_SIDE_UNIFORM;
    side->count = count;
    side->copy = side->list = NULL;
}

/* Of a block, from the caller's description. */
MPI_Count iccl_side_count(const struct iccl_route_side *side, int block);
size_t iccl_side_bytes(const struct iccl_route_side *side, int block);

/* False if the arguments are wrong, which MPI is left to say. */
bool iccl_side_study(struct iccl_route_side *side);

/*
 * These return MPI's error code. `unit` is the bytes of the type that libinfiniccl will be given.
 * The blocks are listed in `lengths` and `offsets` unless they are uniform and it is not `listed`.
 */
int iccl_side_open(struct iccl_route_side *side, size_t unit, bool listed);
/* Blocks from `first` up to `end`, between the caller's buffer and `data` if that is a copy. */
int iccl_side_pack(const struct iccl_route_side *side, int first, int end);
int iccl_side_unpack(const struct iccl_route_side *side);

char *iccl_side_block(const struct iccl_route_side *side, int block);
void iccl_side_close(const struct iccl_route_side *side);

#endif
