/*
 * Small collectives on one node, in a straight line: planning and polling would take longer than
 * the messages do. These are the very messages of the algorithm that was chosen, in its order, so
 * the engine can take over at any point, and does as soon as anything is late or unexpected.
 */
#include <sched.h>

#include "backends/native/state.h"
#include "common/trace/meter.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/copy.h"

#define POLLS 256
#define YIELDS 8 /* in place of polls, where ranks share CPUs */

static inline struct iccl_ring_writer *writer_of(struct iccl_link *link)
{
    return (struct iccl_ring_writer *)link;
}

static inline struct iccl_ring_reader *reader_of(const struct iccl_native *native, int rank,
                                                 enum iccl_lane lane)
{
    return (struct iccl_ring_reader *)native->links[rank].in[lane];
}

/* Returns whether all have gone; native->sent_early says how many. */
static inline bool send_all(struct iccl_native *native, const struct iccl_call *call, bool to_all,
                            size_t bytes)
{
    const int self = native->layout.rank, ranks = native->layout.size;
    if (to_all) {
        bool silent = call->kind == ICCL_BROADCAST && self != call->root;
        native->sent_early = iccl_ring_put(writer_of(native->links[self].out[ICCL_LANE_NODE_BCAST]),
                                           &call->signature, call->send, silent ? 0 : bytes);
        return native->sent_early;
    }
    for (int i = 1; i < ranks; i++, native->sent_early++) {
        int peer = self + i < ranks ? self + i : self + i - ranks;
        if (!iccl_ring_put(writer_of(native->links[peer].out[ICCL_LANE_PAIR]), &call->signature,
                           call->send + peer * bytes, bytes))
            return false;
    }
    return true;
}

static inline const char *receive(struct iccl_ring_reader *reader, const struct iccl_call *call,
                                  size_t bytes, unsigned polls, unsigned *yields)
{
    const char *data;
    for (; !(data = iccl_ring_get(reader, &call->signature, bytes, polls)) && *yields; --*yields) {
        uint64_t since = iccl_meter_start();
        sched_yield();
        iccl_meter_stop(ICCL_PHASE_WAIT, since);
    }
    return data;
}

static inline void deliver(const struct iccl_native *native, const struct iccl_call *call,
                           size_t bytes)
{
    const void **sources = native->engine.sources;
    const int ranks = native->layout.size;
    if (iccl_kind_reduces(call->kind)) {
        uint64_t since = iccl_meter_start_reducing(bytes);
        iccl_kernel_find(native->engine.kernels, call->type, call->op,
                         0)(call->recv, sources, ranks, call->count, ranks);
        iccl_meter_stop_reducing(since, bytes);
    } else if (call->kind == ICCL_BROADCAST) {
        if (sources[call->root] != call->recv)
            iccl_copy(call->recv, sources[call->root], bytes);
    } else {
        for (int rank = 0; rank < ranks; rank++)
            if (sources[rank] != call->recv + rank * bytes)
                iccl_copy(call->recv + rank * bytes, sources[rank], bytes);
    }
}

/* A Broadcast that defers has only the root's message. */
static inline bool broadcast(struct iccl_native *native, const struct iccl_call *call, size_t bytes,
                             unsigned polls, unsigned yields)
{
    const bool is_root = native->layout.rank == call->root;
    struct iccl_ring_reader *reader = reader_of(native, call->root, ICCL_LANE_NODE_BCAST);
    const char *data = is_root ? call->send : receive(reader, call, bytes, polls, &yields);
    if (!data || (is_root && !send_all(native, call, true, bytes)))
        return false;
    if (data != call->recv)
        iccl_copy(call->recv, data, bytes);
    if (!is_root)
        iccl_ring_drop(reader);
    return true;
}

bool iccl_native_fast_path(struct iccl_native *native, const struct iccl_call *call)
{
    const int self = native->layout.rank, ranks = native->layout.size;
    iccl_algorithm *algorithm = native->schedule.algorithm;
    size_t bytes = call->count * iccl_type_size(call->type);
    bool to_all = algorithm == iccl_reduce_everywhere || algorithm == iccl_all_gather_by_node ||
                  algorithm == iccl_broadcast_on_node;
    bool pairs = algorithm == iccl_reduce_scatter_flat ||
                 (algorithm == iccl_direct && call->kind == ICCL_ALL_TO_ALL);
    if (native->net || ranks == 1 || bytes > ICCL_PIECE_BYTES || iccl_call_varies(call) ||
        !(to_all || pairs))
        return false;
    const bool oversubscribed = native->backend.team->oversubscribed;
    unsigned polls = oversubscribed ? 0 : POLLS,
             yields = oversubscribed && call->alone ? YIELDS : 0;
    if (native->schedule.defers && algorithm == iccl_broadcast_on_node)
        return broadcast(native, call, bytes, polls, yields);
    if (!send_all(native, call, to_all, bytes))
        return false;

    enum iccl_lane lane = to_all ? ICCL_LANE_NODE_BCAST : ICCL_LANE_PAIR;
    if (yields)
        iccl_node_wake_sleepers(&native->node);
    const void **sources = native->engine.sources;
    sources[self] = call->send + (to_all ? 0 : self * bytes);
    for (int rank = 0; rank < ranks; rank++) {
        size_t expected = call->kind == ICCL_BROADCAST && rank != call->root ? 0 : bytes;
        if (rank != self && !(sources[rank] = receive(reader_of(native, rank, lane), call, expected,
                                                      polls, &yields)))
            return false;
    }
    deliver(native, call, bytes);
    for (int rank = 0; rank < ranks; rank++)
        if (rank != self)
            iccl_ring_drop(reader_of(native, rank, lane));
    return true;
}
