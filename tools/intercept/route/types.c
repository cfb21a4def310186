#include "tools/intercept/route/types.h"

#include <limits.h>
#include <pthread.h>

#include "common/util/macros.h"
#include "tools/intercept/route/link.h"

enum encoding { OPAQUE, SIGNED, UNSIGNED, FLOAT };

/* clang-format off */
#define C_SIGNED(type) {type, ICCL_TYPE_C_INTEGER, SIGNED}
#define C_UNSIGNED(type) {type, ICCL_TYPE_C_INTEGER, UNSIGNED}
#define INTEGER(type) {type, ICCL_TYPE_OTHER_INTEGER, SIGNED}
#define REAL(type) {type, ICCL_TYPE_REAL, FLOAT}
#define COMPLEX(type) {type, ICCL_TYPE_COMPLEX, FLOAT}
#define PAIR(type) {type, ICCL_TYPE_PAIR, OPAQUE}

/* The most common first. Sizes are asked of MPI, since Fortran's depend on how it was built. */
static const struct {
    MPI_Datatype mpi;
    enum iccl_type_group group;
    enum encoding encoding;
} candidates[] = {
    REAL(MPI_DOUBLE), C_SIGNED(MPI_INT), REAL(MPI_FLOAT), {MPI_BYTE, ICCL_TYPE_BYTE, UNSIGNED},
    {MPI_CHAR, ICCL_TYPE_C_INTEGER, OPAQUE}, /* not in the standard, but both MPIs take it */
    C_SIGNED(MPI_LONG), C_SIGNED(MPI_LONG_LONG), REAL(MPI_DOUBLE_PRECISION), INTEGER(MPI_INTEGER),
    REAL(MPI_REAL), COMPLEX(MPI_DOUBLE_COMPLEX), COMPLEX(MPI_C_DOUBLE_COMPLEX),
    C_UNSIGNED(MPI_UNSIGNED), C_UNSIGNED(MPI_UNSIGNED_LONG), C_UNSIGNED(MPI_UNSIGNED_LONG_LONG),
    C_SIGNED(MPI_INT64_T), C_UNSIGNED(MPI_UINT64_T), C_SIGNED(MPI_INT32_T),
    C_UNSIGNED(MPI_UINT32_T), C_SIGNED(MPI_INT16_T), C_UNSIGNED(MPI_UINT16_T), C_SIGNED(MPI_INT8_T),
    C_UNSIGNED(MPI_UINT8_T), C_SIGNED(MPI_SHORT), C_UNSIGNED(MPI_UNSIGNED_SHORT),
    C_SIGNED(MPI_SIGNED_CHAR), C_UNSIGNED(MPI_UNSIGNED_CHAR),
    INTEGER(MPI_AINT), INTEGER(MPI_OFFSET), INTEGER(MPI_COUNT), REAL(MPI_LONG_DOUBLE),
    COMPLEX(MPI_C_FLOAT_COMPLEX), COMPLEX(MPI_COMPLEX), COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX),
    COMPLEX(MPI_CXX_FLOAT_COMPLEX), COMPLEX(MPI_CXX_DOUBLE_COMPLEX),
    COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX),
    {MPI_C_BOOL, ICCL_TYPE_LOGICAL, UNSIGNED}, {MPI_CXX_BOOL, ICCL_TYPE_LOGICAL, UNSIGNED},
    {MPI_LOGICAL, ICCL_TYPE_LOGICAL, OPAQUE}, /* compilers differ in what is true */
    PAIR(MPI_DOUBLE_INT), PAIR(MPI_2INT), PAIR(MPI_FLOAT_INT), PAIR(MPI_LONG_INT),
    PAIR(MPI_SHORT_INT), PAIR(MPI_LONG_DOUBLE_INT), PAIR(MPI_2DOUBLE_PRECISION), PAIR(MPI_2REAL),
    PAIR(MPI_2INTEGER),
#if defined MPI_REAL4 && defined MPI_REAL8 && defined MPI_COMPLEX8 && defined MPI_COMPLEX16
    REAL(MPI_REAL8), REAL(MPI_REAL4), COMPLEX(MPI_COMPLEX16), COMPLEX(MPI_COMPLEX8),
#endif
#if defined MPI_INTEGER1 && defined MPI_INTEGER2 && defined MPI_INTEGER4 && defined MPI_INTEGER8
    INTEGER(MPI_INTEGER8), INTEGER(MPI_INTEGER4), INTEGER(MPI_INTEGER2), INTEGER(MPI_INTEGER1),
#endif
};
/* clang-format on */

static struct iccl_named_type named[ICCL_LENGTH(candidates)];
static size_t named_count;

/* Copies all have tag 0, so they take turns. */
static pthread_mutex_t self_lock = PTHREAD_MUTEX_INITIALIZER;

static bool translate(enum encoding encoding, size_t bytes, infinicclDataType_t *ours)
{
    if (encoding == FLOAT) {
        *ours = bytes == 4 ? infinicclFloat32 : infinicclFloat64;
        return bytes == 4 || bytes == 8;
    }
    if (encoding == OPAQUE || (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8))
        return false;
    *ours = (encoding == SIGNED ? infinicclInt8 : infinicclUInt8) + __builtin_ctzl(bytes);
    return true;
}

void iccl_types_start(void)
{
    for (size_t i = 0; i < ICCL_LENGTH(candidates); i++) {
        struct iccl_named_type type = {.mpi = candidates[i].mpi, .group = candidates[i].group};
        if (!iccl_type_study(type.mpi, &type.shape) || !type.shape.size)
            continue;
        const int parts = type.group == ICCL_TYPE_COMPLEX ? 2 : 1;
        if (translate(candidates[i].encoding, type.shape.size / parts, &type.ours))
            type.parts = parts;
        if (type.parts && candidates[i].encoding == FLOAT)
            type.shape.unit = type.ours;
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

#if MPI_VERSION >= 4
#pragma weak PMPI_Type_get_envelope_c /* older MPIs have the same ABI */
#endif

/* MPI_UNDEFINED for a type that was made with large counts, for which the older call is an error.
 */
static int combiner_of(MPI_Datatype type)
{
    int integers, addresses, types, combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
    MPI_Count unused[3], large_counts = 0;
    if (PMPI_Type_get_envelope_c)
        PMPI_Type_get_envelope_c(type, &unused[0], &unused[1], &large_counts, &unused[2],
                                 &combiner);
    if (large_counts)
        return MPI_UNDEFINED;
#endif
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
        *shape = known->shape;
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

/* Makes one element of all the data, if there are more than an int can count. */
static int shorten(struct iccl_typed_data *data)
{
    enum { CHUNK = 1 << 30 };
    MPI_Count lower, extent;
    if (data->count <= INT_MAX)
        return MPI_SUCCESS;
    PMPI_Type_get_extent_x(data->type, &lower, &extent);
    int lengths[] = {(int)(data->count / CHUNK), (int)(data->count % CHUNK)};
    MPI_Aint places[] = {0, (data->count - lengths[1]) * extent};
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, data->type};
    int error = PMPI_Type_contiguous(CHUNK, data->type, &parts[0]);
    if (error)
        return error;
    error = PMPI_Type_create_struct(2, lengths, places, parts, &data->type);
    PMPI_Type_free(&parts[0]);
    if (error)
        return error;
    data->count = 1;
    return PMPI_Type_commit(&data->type);
}

static int send_to_self(const struct iccl_typed_data *from, const struct iccl_typed_data *to)
{
    pthread_mutex_lock(&self_lock);
    int error = PMPI_Sendrecv(from->at, (int)from->count, from->type, 0, 0, to->at, (int)to->count,
                              to->type, 0, 0, iccl_links.self, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&self_lock);
    return error;
}

/* MPI_Pack ends at 2 GiB, and need not take MPI_BOTTOM or GPU memory. */
int iccl_type_copy(struct iccl_typed_data from, struct iccl_typed_data to)
{
    struct iccl_typed_data source = from, target = to;
    int error = shorten(&source);
    if (!error && !(error = shorten(&target)))
        error = send_to_self(&source, &target);
    if (source.count != from.count)
        PMPI_Type_free(&source.type);
    if (target.count != to.count)
        PMPI_Type_free(&target.type);
    return error;
}
