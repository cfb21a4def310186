/* What libinfiniccl can make of MPI's datatypes. */
#ifndef ICCL_ROUTE_TYPES_H
#define ICCL_ROUTE_TYPES_H

#include <mpi.h>
#include <stdbool.h>

#include "infiniccl/infiniccl.h"

/* A predefined type that is `parts` of one of ours: 2 if it is complex, 0 if it has no sum. */
struct iccl_named_type {
    MPI_Datatype mpi;
    infinicclDataType_t ours;
    int size, parts;
};

struct iccl_shape {
    size_t size;
    MPI_Aint extent;
    bool plain;               /* an array of it lies in memory just as it travels */
    infinicclDataType_t unit; /* Float32 or Float64 if it is plain and made of those, else UInt8 */
};

/* Once, while MPI runs and before the others. */
void iccl_types_start(void);

/* NULL for any other. */
const struct iccl_named_type *iccl_type_find(MPI_Datatype type);

/* False for what is not a datatype. */
bool iccl_type_study(MPI_Datatype type, struct iccl_shape *shape);

static inline bool iccl_type_is_null(MPI_Datatype type)
{
    return !type || type == MPI_DATATYPE_NULL;
}

#endif
