#include "tools/intercept/route/types.h"

#include "common/util/macros.h"

enum family { BYTES, SIGNED, UNSIGNED, REAL, COMPLEX };

/* The most common first. Sizes are asked of MPI, since Fortran's depend on how it was built. */
static const struct {
    MPI_Datatype mpi;
    enum family family;
} candidates[] = {
    {MPI_DOUBLE, REAL},
    {MPI_INT, SIGNED},
    {MPI_FLOAT, REAL},
    {MPI_BYTE, BYTES},
    {MPI_CHAR, BYTES},
    {MPI_LONG, SIGNED},
    {MPI_LONG_LONG, SIGNED},
    {MPI_DOUBLE_PRECISION, REAL},
    {MPI_INTEGER, SIGNED},
    {MPI_REAL, REAL},
    {MPI_UNSIGNED, UNSIGNED},
    {MPI_UNSIGNED_LONG, UNSIGNED},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
    {MPI_INT64_T, SIGNED},
    {MPI_UINT64_T, UNSIGNED},
    {MPI_INT32_T, SIGNED},
    {MPI_UINT32_T, UNSIGNED},
    {MPI_INT16_T, SIGNED},
    {MPI_UINT16_T, UNSIGNED},
    {MPI_INT8_T, SIGNED},
    {MPI_UINT8_T, UNSIGNED},
    {MPI_SHORT, SIGNED},
    {MPI_UNSIGNED_SHORT, UNSIGNED},
    {MPI_SIGNED_CHAR, SIGNED},
    {MPI_UNSIGNED_CHAR, UNSIGNED},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX},
    {MPI_C_FLOAT_COMPLEX, COMPLEX},
    {MPI_DOUBLE_COMPLEX, COMPLEX},
    {MPI_COMPLEX, COMPLEX},
#if defined MPI_REAL4 && defined MPI_REAL8 && defined MPI_INTEGER4 && defined MPI_INTEGER8
    {MPI_REAL8, REAL},
    {MPI_REAL4, REAL},
    {MPI_INTEGER8, SIGNED},
    {MPI_INTEGER4, SIGNED},
#endif
};

static struct iccl_named_type named[ICCL_LENGTH(candidates)];
static size_t named_count;

static bool translate(enum family family, int bytes, infinicclDataType_t *ours)
{
    if (family == REAL || family == COMPLEX) {
        *ours = bytes == 4 ? infinicclFloat32 : infinicclFloat64;
        return bytes == 4 || bytes == 8;
    }
    if (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8)
        return false;
    *ours = (family == SIGNED ? infinicclInt8 : infinicclUInt8) + __builtin_ctz(bytes);
    return true;
}

void iccl_types_start(void)
{
    for (size_t i = 0; i < ICCL_LENGTH(candidates); i++) {
        enum family family = candidates[i].family;
        struct iccl_named_type type = {.mpi = candidates[i].mpi};
        type.parts = family == COMPLEX ? 2 : family != BYTES;
        if (!iccl_type_is_null(type.mpi) && PMPI_Type_size(type.mpi, &type.size) == MPI_SUCCESS &&
            translate(family, family == COMPLEX ? type.size / 2 : type.size, &type.ours))
            named[named_count++] = type;
    }
}

const struct iccl_named_type *iccl_type_find(MPI_Datatype type)
{
    for (size_t i = 0; i < named_count; i++)
        if (named[i].mpi == type)
            return &named[i];
    return NULL;
}

static int combiner_of(MPI_Datatype type)
{
    int integers, addresses, types, combiner = MPI_UNDEFINED;
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return combiner;
}

/* Handles of predefined types are not freed, and those of the F90 kinds count as predefined. */
static void let_go(MPI_Datatype type)
{
    int combiner = combiner_of(type);
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
        combiner != MPI_COMBINER_F90_COMPLEX && combiner != MPI_COMBINER_F90_INTEGER)
        PMPI_Type_free(&type);
}

/* That a type has no gaps does not make it plain: it may list its parts in another order. */
static void look_inside(MPI_Datatype type, struct iccl_shape *shape)
{
    int count, combiner = combiner_of(type);
    MPI_Aint unused;
    MPI_Datatype part;
    struct iccl_shape inner;
    if (combiner == MPI_COMBINER_NAMED) {
        shape->plain = true;
    } else if ((combiner == MPI_COMBINER_CONTIGUOUS || combiner == MPI_COMBINER_DUP) &&
               PMPI_Type_get_contents(type, combiner == MPI_COMBINER_CONTIGUOUS, 0, 1, &count,
                                      &unused, &part) == MPI_SUCCESS) {
        if (iccl_type_study(part, &inner)) {
            shape->plain = inner.plain;
            shape->unit = inner.unit;
        }
        let_go(part);
    }
}

bool iccl_type_study(MPI_Datatype type, struct iccl_shape *shape)
{
    const struct iccl_named_type *known = iccl_type_find(type);
    if (known) {
        bool real = known->ours == infinicclFloat32 || known->ours == infinicclFloat64;
        *shape = (struct iccl_shape){known->size, known->size, true,
                                     real ? known->ours : infinicclUInt8};
        return true;
    }
    MPI_Count size, lower, extent;
    if (iccl_type_is_null(type) || PMPI_Type_size_x(type, &size) != MPI_SUCCESS ||
        PMPI_Type_get_extent_x(type, &lower, &extent) != MPI_SUCCESS)
        return false;
    *shape = (struct iccl_shape){size, extent, false, infinicclUInt8};
    if (lower == 0 && extent == size)
        look_inside(type, shape);
    return true;
}
