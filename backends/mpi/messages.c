/* Collectives as plain messages: for few ranks, varying counts, and more than MPI can count. */
#include <string.h>

#include "backends/mpi/state.h"
#include "backends/shape.h"
#include "common/util/types.h"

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
    ICCL_TRY(iccl_lease_take(mpi->pool, ICCL_LEASE_HOST, bytes, &mpi->spare));
    *input = memcpy(mpi->spare->handle, call->send, bytes);
    return infinicclSuccess;
}

infinicclResult_t iccl_mpi_messages_post(struct iccl_mpi *mpi)
{
    const struct iccl_call *call = mpi->call;
    const struct iccl_team *team = mpi->backend.team;
    const int rank = team->rank, size = team->size;
    const size_t element = iccl_type_size(call->type);
    const char *send = call->send;
    if (call->kind == ICCL_ALL_TO_ALL)
        ICCL_TRY(iccl_mpi_all_to_all_input(mpi, &send));
    for (int step = 1; step < size; step++) {
        int peer = (rank + size - step) % size;
        struct iccl_range in = iccl_shape_shared(team, call, ICCL_OUTPUT, peer);
        size_t bytes = in.count * element;
        if (bytes)
            ICCL_TRY(iccl_transfers_receive(&mpi->messages, call->recv + in.offset * element, bytes,
                                            peer, iccl_mpi_call_tag(mpi, bytes)));
    }
    for (int step = 1; step < size; step++) {
        int peer = (rank + step) % size;
        struct iccl_range out = iccl_shape_shared(team, call, ICCL_INPUT, peer);
        size_t bytes = out.count * element;
        if (bytes)
            ICCL_TRY(iccl_transfers_send(&mpi->messages, send + out.offset * element, bytes, peer,
                                         iccl_mpi_call_tag(mpi, bytes)));
    }
    struct iccl_range from = iccl_shape_shared(team, call, ICCL_INPUT, rank);
    struct iccl_range to = iccl_shape_shared(team, call, ICCL_OUTPUT, rank);
    if (from.count && call->recv + to.offset * element != send + from.offset * element)
        memcpy(call->recv + to.offset * element, send + from.offset * element,
               from.count * element);
    return infinicclSuccess;
}
