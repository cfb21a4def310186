#include "tools/intercept/route/side.h"

#include <stdlib.h>

#include "common/util/macros.h"

MPI_Count iccl_side_count(const struct iccl_route_side *side, int block)
{
    const struct iccl_side_arrays *arrays = &side->arrays;
    if (side->layout < ICCL_SIDE_PACKED)
        return side->count;
    return arrays->is_large ? ((const MPI_Count *)arrays->counts)[block]
                            : ((const int *)arrays->counts)[block];
}

static MPI_Aint displacement_of(const struct iccl_side_arrays *arrays, int block)
{
    return arrays->is_large ? ((const MPI_Aint *)arrays->displacements)[block]
                            : ((const int *)arrays->displacements)[block];
}

size_t iccl_side_bytes(const struct iccl_route_side *side, int block)
{
    const MPI_Count count = iccl_side_count(side, block);
    struct iccl_shape shape = side->shape;
    if (count && side->layout == ICCL_SIDE_TYPED)
        iccl_type_study(side->arrays.types[block], &shape);
    return count * shape.size;
}

static bool study_types(struct iccl_route_side *side)
{
    for (int i = 0; i < side->blocks; i++) {
        const MPI_Count count = iccl_side_count(side, i);
        struct iccl_shape shape;
        size_t bytes;
        if (!count)
            continue;
        if (!iccl_type_study(side->arrays.types[i], &shape) ||
            __builtin_mul_overflow(count, shape.size, &bytes) ||
            __builtin_add_overflow(side->bytes, bytes, &side->bytes))
            return false;
        side->shape.plain &= shape.plain;
    }
    return true;
}

static bool add_counts(const struct iccl_route_side *side, size_t *total)
{
    const struct iccl_side_arrays *arrays = &side->arrays;
    if (!arrays->counts || (side->layout >= ICCL_SIDE_PLACED && !arrays->displacements) ||
        (side->layout == ICCL_SIDE_TYPED && !arrays->types))
        return false;
    for (int i = 0; i < side->blocks; i++)
        if (iccl_side_count(side, i) < 0 ||
            __builtin_add_overflow(*total, iccl_side_count(side, i), total))
            return false;
    return true;
}

bool iccl_side_study(struct iccl_route_side *side)
{
    size_t total;
    side->shape = (struct iccl_shape){.plain = true, .unit = infinicclUInt8};
    side->bytes = 0;
    if (!side->blocks)
        return true;
    if (side->count < 0 || __builtin_mul_overflow(side->blocks, side->count, &total) ||
        (side->layout >= ICCL_SIDE_PACKED && !add_counts(side, &total)))
        return false;
    /* MPICH takes any type and buffer for no data, and the other ranks cannot know what this one
     * passes. */
    if (!total)
        return true;
    if (ICCL_IN_PLACE(side->user))
        return false;
    if (side->layout == ICCL_SIDE_TYPED)
        return study_types(side);
    /* With a plain type, only a displacement leads from MPI_BOTTOM to any data. */
    return iccl_type_study(side->type, &side->shape) &&
           !__builtin_mul_overflow(total, side->shape.size, &side->bytes) &&
           (side->user || !side->shape.plain || !side->bytes || side->layout == ICCL_SIDE_PLACED);
}

/* Displacements may be negative, and offsets may not. */
static void list_blocks(struct iccl_route_side *side)
{
    char *lowest = NULL;
    for (MPI_Count i = 0, before = 0; i < side->blocks; before += side->list[i++].count) {
        const int block = (int)i;
        const bool typed = side->layout == ICCL_SIDE_TYPED;
        const MPI_Aint index =
            side->layout >= ICCL_SIDE_PLACED ? displacement_of(&side->arrays, block) : before;
        const MPI_Aint offset = side->layout == ICCL_SIDE_STRIDED ? i * side->stride
                                : typed                           ? index
                                                                  : index * side->shape.extent;
        side->list[i] =
            (struct iccl_typed_data){iccl_address(side->user, offset), iccl_side_count(side, block),
                                     typed ? side->arrays.types[i] : side->type};
        side->lengths[i] = iccl_side_bytes(side, block) / side->unit;
        if (side->lengths[i] && (!lowest || (uintptr_t)side->list[i].at < (uintptr_t)lowest))
            lowest = side->list[i].at;
    }
    if (!side->copy)
        side->data = lowest;
    size_t end = 0;
    for (int i = 0; i < side->blocks; end += side->lengths[i++])
        side->offsets[i] = !side->lengths[i] ? 0
                           : side->copy
                               ? end
                               : ((uintptr_t)side->list[i].at - (uintptr_t)lowest) / side->unit;
}

int iccl_side_open(struct iccl_route_side *side, size_t unit, bool listed)
{
    side->unit = unit;
    side->length = side->count * side->shape.size >> __builtin_ctzl(unit);
    side->data = (char *)side->user;
    if (side->bytes && !side->shape.plain && !(side->data = side->copy = malloc(side->bytes)))
        return MPI_ERR_NO_MEM;
    if (!side->blocks || (side->layout == ICCL_SIDE_UNIFORM && !listed))
        return MPI_SUCCESS;
    side->list = calloc(side->blocks, sizeof *side->list + 2 * sizeof *side->lengths);
    if (!side->list)
        return MPI_ERR_NO_MEM;
    side->lengths = (size_t *)(side->list + side->blocks);
    side->offsets = side->lengths + side->blocks;
    list_blocks(side);
    return MPI_SUCCESS;
}

char *iccl_side_block(const struct iccl_route_side *side, int block)
{
    size_t offset = side->list ? side->offsets[block] : block * side->length;
    return iccl_address(side->data, (MPI_Aint)(offset * side->unit));
}

static int convert(const struct iccl_route_side *side, int first, int end, bool packs)
{
    /* Blocks that are not listed go in one piece. */
    const int step = side->list ? 1 : end - first;
    int error = MPI_SUCCESS;
    for (int block = first; side->copy && block < end && !error; block += step) {
        const size_t length = side->list ? side->lengths[block] : step * side->length;
        const struct iccl_typed_data packed = {iccl_side_block(side, block),
                                               (MPI_Count)(length * side->unit), MPI_PACKED},
                                     user =
                                         side->list
                                             ? side->list[block]
                                             : (struct iccl_typed_data){
                                                   iccl_address(side->user, block * side->count *
                                                                                side->shape.extent),
                                                   step * side->count, side->type};
        if (length)
            error = packs ? iccl_type_copy(user, packed) : iccl_type_copy(packed, user);
    }
    return error;
}

int iccl_side_pack(const struct iccl_route_side *side, int first, int end)
{
    return convert(side, first, end, true);
}

int iccl_side_unpack(const struct iccl_route_side *side)
{
    return convert(side, 0, side->blocks, false);
}

void iccl_side_close(const struct iccl_route_side *side)
{
    if (ICCL_UNLIKELY(side->copy || side->list)) {
        free(side->copy);
        free(side->list);
    }
}
