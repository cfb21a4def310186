#include "tools/intercept/route/side.h"

#include <limits.h>
#include <stdlib.h>

static int count_of(const struct iccl_route_side *side, int block)
{
    return side->varies ? side->counts[block] : side->count;
}

static char *user_block(const struct iccl_route_side *side, int block)
{
    MPI_Aint index = side->varies ? side->displacements[block] : (MPI_Aint)block * side->count;
    /* As a number, because MPI_BOTTOM is NULL. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (char *)((uintptr_t)side->user + index * side->shape.extent);
}

bool iccl_side_study(struct iccl_route_side *side)
{
    if (!side->blocks)
        return true;
    if (ICCL_IN_PLACE(side->user) || side->count < 0 ||
        (side->varies && (!side->counts || !side->displacements)))
        return false;
    size_t total = (size_t)side->blocks * side->count;
    for (int i = 0; side->varies && i < side->blocks; i++) {
        if (side->counts[i] < 0)
            return false;
        total += side->counts[i];
    }
    /* MPICH takes any type for no data, and the other ranks cannot know what this one passes. */
    if (!total) {
        side->shape = (struct iccl_shape){.plain = true};
        return true;
    }
    return iccl_type_study(side->type, &side->shape) &&
           !__builtin_mul_overflow(total, side->shape.size, &side->bytes) &&
           (side->user || !side->shape.plain || !side->bytes);
}

/* Displacements may be negative, and offsets may not. */
static void place_blocks(struct iccl_route_side *side)
{
    size_t per_element = side->shape.size / side->unit, end = 0;
    int lowest = 0;
    for (int i = 0; i < side->blocks; i++)
        if (side->counts[i] && side->displacements[i] < lowest)
            lowest = side->displacements[i];
    for (int i = 0; i < side->blocks; end += side->lengths[i++]) {
        side->lengths[i] = side->counts[i] * per_element;
        side->offsets[i] = side->copy ? end
                           : side->counts[i]
                               ? ((size_t)side->displacements[i] - lowest) * per_element
                               : 0;
    }
    if (!side->copy && lowest)
        side->data += lowest * side->shape.extent;
}

int iccl_side_open(struct iccl_route_side *side, size_t unit)
{
    side->unit = unit;
    side->length = side->count * side->shape.size >> __builtin_ctzl(unit);
    side->data = (char *)side->user;
    if (side->bytes && !side->shape.plain && !(side->data = side->copy = malloc(side->bytes)))
        return MPI_ERR_NO_MEM;
    if (!side->varies)
        return MPI_SUCCESS;
    side->lengths = calloc(2 * (size_t)side->blocks, sizeof *side->lengths);
    if (!side->lengths)
        return MPI_ERR_NO_MEM;
    side->offsets = side->lengths + side->blocks;
    place_blocks(side);
    return MPI_SUCCESS;
}

char *iccl_side_block(const struct iccl_route_side *side, int block)
{
    size_t offset = side->varies ? side->offsets[block] : block * side->length;
    return offset ? side->data + offset * side->unit : side->data;
}

/* A type of more packed bytes than an int can count. */
static int make_long_type(size_t bytes, MPI_Datatype *type)
{
    const size_t gib = 1024 * ICCL_MIB;
    int lengths[] = {(int)(bytes / gib), (int)(bytes % gib)};
    MPI_Aint places[] = {0, (MPI_Aint)(bytes - bytes % gib)};
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_PACKED};
    int error = PMPI_Type_contiguous((int)gib, MPI_PACKED, &parts[0]);
    if (error)
        return error;
    error = PMPI_Type_create_struct(2, lengths, places, parts, type);
    PMPI_Type_free(&parts[0]);
    return error ? error : PMPI_Type_commit(type);
}

/* By a message to ourselves: MPI_Pack ends at 2 GiB, and need not take MPI_BOTTOM or GPU memory. */
static int convert(const struct iccl_route_side *side, int tag, int block, bool packs)
{
    size_t bytes = count_of(side, block) * side->shape.size;
    struct {
        void *at;
        int count;
        MPI_Datatype type;
    } user = {user_block(side, block), count_of(side, block), side->type},
      packed = {iccl_side_block(side, block), bytes > INT_MAX ? 1 : (int)bytes, MPI_PACKED},
      *from = packs ? &user : &packed, *to = packs ? &packed : &user;
    int error = bytes > INT_MAX ? make_long_type(bytes, &packed.type) : MPI_SUCCESS;
    if (error || !bytes)
        return error;
    error = PMPI_Sendrecv(from->at, from->count, from->type, 0, tag, to->at, to->count, to->type, 0,
                          tag, iccl_self, MPI_STATUS_IGNORE);
    if (bytes > INT_MAX)
        PMPI_Type_free(&packed.type);
    return error;
}

int iccl_side_pack(const struct iccl_route_side *side, const struct iccl_route_link *link,
                   int first, int end)
{
    int error = MPI_SUCCESS;
    for (int block = first; side->copy && block < end && !error; block++)
        error = convert(side, link->slot, block, true);
    return error;
}

int iccl_side_unpack(const struct iccl_route_side *side, const struct iccl_route_link *link)
{
    int error = MPI_SUCCESS;
    for (int block = 0; side->copy && block < side->blocks && !error; block++)
        error = convert(side, link->slot, block, false);
    return error;
}

void iccl_side_close(const struct iccl_route_side *side)
{
    if (side->copy || side->lengths) {
        free(side->copy);
        free(side->lengths);
    }
}
