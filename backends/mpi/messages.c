/* Collectives as plain messages: for few ranks, varying counts, and more than MPI can count. */
#include <stdlib.h>
#include <string.h>

#include "backends/mpi/state.h"
#include "common/util/types.h"

/* What goes from one rank to another: `count` elements, at an offset in each rank's buffer. */
struct route {
    size_t from, to, count;
};

/* Only the side of this rank is meaningful. */
static struct route route_of(const struct iccl_call *call, int source, int target, bool sending)
{
    struct iccl_range block;
    switch (call->kind) {
    case ICCL_BROADCAST:
        return (struct route){0, 0, source == call->root ? call->count : 0};
    case ICCL_SCATTER:
        block = iccl_call_block(call, &call->send_blocks, target);
        return (struct route){block.offset, 0, source == call->root ? block.count : 0};
    case ICCL_ALL_TO_ALL: {
        struct iccl_range out = iccl_call_block(call, &call->send_blocks, target);
        block = iccl_call_block(call, &call->recv_blocks, source);
        return (struct route){out.offset, block.offset, sending ? out.count : block.count};
    }
    default:
        block = iccl_call_block(call, &call->recv_blocks, source);
        bool wanted = call->kind == ICCL_ALL_GATHER || target == call->root;
        return (struct route){0, block.offset, wanted ? block.count : 0};
    }
}

int iccl_mpi_call_tag(const struct iccl_mpi *mpi, size_t bytes)
{
    const struct iccl_signature *signature = &mpi->call->signature;
    uint64_t key =
        ((uint64_t)signature->sequence << 32 | signature->what) * UINT64_C(0xff51afd7ed558ccd);
    key = (key ^ key >> 32 ^ signature->count) * UINT64_C(0xc4ceb9fe1a85ec53);
    return iccl_mpi_tag(mpi, ICCL_MPI_COLLECTIVES, (key ^ key >> 32) + bytes);
}

infinicclResult_t iccl_mpi_all_to_all_input(struct iccl_mpi *mpi, const char **input)
{
    const struct iccl_call *call = mpi->call;
    *input = call->send;
    if (call->send != call->recv)
        return infinicclSuccess;
    size_t bytes = 0;
    for (int rank = 0; rank < mpi->backend.team->size; rank++) {
        struct iccl_range block = iccl_call_block(call, &call->send_blocks, rank);
        bytes = iccl_max(bytes, (block.offset + block.count) * iccl_type_size(call->type));
    }
    if (!bytes)
        return infinicclSuccess;
    if (bytes > mpi->spare_bytes) {
        free(mpi->spare);
        mpi->spare = malloc(bytes);
        mpi->spare_bytes = mpi->spare ? bytes : 0;
    }
    if (!mpi->spare)
        return iccl_fail_memory();
    *input = memcpy(mpi->spare, call->send, bytes);
    return infinicclSuccess;
}

infinicclResult_t iccl_mpi_messages_post(struct iccl_mpi *mpi)
{
    const struct iccl_call *call = mpi->call;
    const int rank = mpi->backend.team->rank, size = mpi->backend.team->size;
    const size_t element = iccl_type_size(call->type);
    const char *send = call->send;
    if (call->kind == ICCL_ALL_TO_ALL)
        ICCL_TRY(iccl_mpi_all_to_all_input(mpi, &send));
    for (int step = 1; step < size; step++) {
        int peer = (rank + size - step) % size;
        struct route route = route_of(call, peer, rank, false);
        size_t bytes = route.count * element;
        if (bytes)
            ICCL_TRY(iccl_transfers_receive(&mpi->messages, call->recv + route.to * element, bytes,
                                            peer, iccl_mpi_call_tag(mpi, bytes)));
    }
    for (int step = 1; step < size; step++) {
        int peer = (rank + step) % size;
        struct route route = route_of(call, rank, peer, true);
        size_t bytes = route.count * element;
        if (bytes)
            ICCL_TRY(iccl_transfers_send(&mpi->messages, send + route.from * element, bytes, peer,
                                         iccl_mpi_call_tag(mpi, bytes)));
    }
    struct route own = route_of(call, rank, rank, true);
    if (own.count && call->recv + own.to * element != send + own.from * element)
        memcpy(call->recv + own.to * element, send + own.from * element, own.count * element);
    return infinicclSuccess;
}
