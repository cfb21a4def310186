/*
 * One buffer of a collective that only moves data, as libinfiniccl needs it. Ranks may describe the
 * same data by different datatypes, so every type must be served: one that is not plain is packed.
 */
#ifndef ICCL_ROUTE_SIDE_H
#define ICCL_ROUTE_SIDE_H

#include "tools/intercept/route/link.h"
#include "tools/intercept/route/types.h"

/* All zeros is a side that this rank does not use. */
struct iccl_route_side {
    /* The caller's: `blocks` of `count` each, or with `counts` and `displacements` if it varies. */
    const void *user;
    MPI_Datatype type;
    int blocks, count;
    bool varies;
    const int *counts, *displacements;

    /* From iccl_side_study. */
    struct iccl_shape shape;
    size_t bytes;

    /* From iccl_side_open, in units: `length` is a block's, unless it varies. */
    char *data;
    size_t length, *lengths, *offsets;
    size_t unit;
    void *copy;
};

/* False if the arguments are wrong, which MPI is left to say. */
bool iccl_side_study(struct iccl_route_side *side);

/* These return MPI's error code. `unit` is the bytes of the type that libinfiniccl will be given.
 */
int iccl_side_open(struct iccl_route_side *side, size_t unit);
/* Blocks from `first` up to `end`, between the caller's buffer and `data` if that is a copy. */
int iccl_side_pack(const struct iccl_route_side *side, const struct iccl_route_link *link,
                   int first, int end);
int iccl_side_unpack(const struct iccl_route_side *side, const struct iccl_route_link *link);

char *iccl_side_block(const struct iccl_route_side *side, int block);
void iccl_side_close(const struct iccl_route_side *side);

#endif
