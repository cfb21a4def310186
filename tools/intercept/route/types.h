/* What libinfiniccl can make of MPI's datatypes. */
#ifndef ICCL_ROUTE_TYPES_H
#define ICCL_ROUTE_TYPES_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "infiniccl/infiniccl.h"

/* The groups by which MPI says which predefined ops take a type. */
enum iccl_type_group {
    ICCL_TYPE_C_INTEGER = 1,
    ICCL_TYPE_OTHER_INTEGER = 2, /* Fortran's, and those of all languages */
    ICCL_TYPE_REAL = 4,
    ICCL_TYPE_COMPLEX = 8,
    ICCL_TYPE_LOGICAL = 16,
    ICCL_TYPE_BYTE = 32,
    ICCL_TYPE_PAIR = 64,

    ICCL_TYPE_INTEGERS = ICCL_TYPE_C_INTEGER | ICCL_TYPE_OTHER_INTEGER,
    ICCL_TYPE_NUMBERS = ICCL_TYPE_INTEGERS | ICCL_TYPE_REAL | ICCL_TYPE_COMPLEX
};

struct iccl_shape {
    size_t size;
    MPI_Aint extent;
    bool plain;               /* an array of it lies in memory just as it travels */
    infinicclDataType_t unit; /* Float32 or Float64 if it is plain and made of those, else UInt8 */
};

/* A predefined type that is `parts` of one of ours: 2 if it is complex, 0 if we have none. */
struct iccl_named_type {
    MPI_Datatype mpi;
    enum iccl_type_group group;
    infinicclDataType_t ours;
    int parts;
    struct iccl_shape shape;
};

struct iccl_typed_data {
    char *at;
    MPI_Count count;
    MPI_Datatype type;
};

/* Right after MPI_Init and before the others. */
void iccl_types_start(void);

/* NULL for a type that no predefined op takes. */
const struct iccl_named_type *iccl_type_find(MPI_Datatype type);

/* False for what is not a datatype. */
bool iccl_type_study(MPI_Datatype type, struct iccl_shape *shape);

/* As a message would, and so also from or to MPI_PACKED. Returns MPI's error code. */
int iccl_type_copy(struct iccl_typed_data from, struct iccl_typed_data to);

static inline bool iccl_type_is_null(MPI_Datatype type)
{
    return !type || type == MPI_DATATYPE_NULL;
}

static inline char *iccl_address(const void *base, MPI_Aint offset)
{
    /* As a number, because MPI_BOTTOM is NULL. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (char *)((uintptr_t)base + offset);
}

#endif
