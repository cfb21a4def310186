/*
 * Every block goes straight to the rank that needs it, in one wave: AllToAll, Gather and Scatter,
 * and Broadcast and Reduce among few ranks. Unless a barrier follows or the call defers, pairs with
 * nothing to say exchange an empty message.
 */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "common/util/types.h"

static bool flows(const struct iccl_call *call, int from, int to)
{
    switch (call->kind) {
    case ICCL_ALL_TO_ALL:
        return true;
    case ICCL_GATHER:
    case ICCL_REDUCE:
        return to == call->root;
    default:
        return from == call->root;
    }
}

/* In bytes: what `from` sends to `to`, in the send buffer or in the receive buffer. */
static inline struct iccl_range block(const struct iccl_call *call, int from, int to, bool sending)
{
    struct iccl_range range = {0, 0};
    if (!flows(call, from, to))
        return range;
    if (call->kind == ICCL_GATHER || (call->kind == ICCL_ALL_TO_ALL && !sending))
        range = iccl_call_block(call, &call->recv_blocks, from);
    else if (call->kind == ICCL_SCATTER || call->kind == ICCL_ALL_TO_ALL)
        range = iccl_call_block(call, &call->send_blocks, to);
    else
        range.count = call->count;
    if (call->kind == (sending ? ICCL_GATHER : ICCL_SCATTER))
        range.offset = 0;
    size_t size = iccl_type_size(call->type);
    return (struct iccl_range){range.offset * size, range.count * size};
}

bool iccl_direct(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    (void)wave;
    const struct iccl_call *call = plan->call;
    const int self = plan->layout->rank, ranks = plan->layout->size;
    const bool all_pairs = !schedule->then_barrier && !schedule->defers;
    const bool swaps = call->kind == ICCL_ALL_TO_ALL && call->send == call->recv;

    /* Each rank starts with its successor, so that no rank is everybody's first. */
    for (int i = 1; i < ranks; i++) {
        int peer = self + i < ranks ? self + i : self + i - ranks;
        struct iccl_range out = block(call, self, peer, true);
        if (!all_pairs && !flows(call, self, peer))
            continue;
        struct iccl_step *send =
            iccl_plan_send(plan, peer, ICCL_LANE_PAIR, call->send + out.offset, out.count);
        send->may_cma = !swaps && call->kind != ICCL_REDUCE;
        if (plan->parcels)
            iccl_code(send, 1);
    }
    if (call->kind == ICCL_REDUCE && self == call->root) {
        iccl_plan_reduce(plan, call->recv, call->count, 0);
        for (int rank = 0; rank < ranks; rank++)
            iccl_plan_source(plan, rank, ICCL_LANE_PAIR, call->send);
        return false;
    }
    for (int i = ranks - 1; i > 0; i--) {
        int peer = self + i < ranks ? self + i : self + i - ranks;
        struct iccl_range in = block(call, peer, self, false);
        if (!all_pairs && !flows(call, peer, self))
            continue;
        struct iccl_step *step =
            iccl_plan_recv(plan, peer, ICCL_LANE_PAIR, call->recv + in.offset, in.count);
        step->first_guard = i - 1;
        step->guards = swaps;
    }
    struct iccl_range out = block(call, self, self, true), in = block(call, self, self, false);
    iccl_plan_copy(plan, call->send + out.offset, call->recv + in.offset, in.count);
    return false;
}

/* Only the first wave has empty messages, so each rank needs to know only its own counts. */
bool iccl_direct_sealed(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    const struct iccl_call *call = plan->call;
    const int self = plan->layout->rank, ranks = plan->layout->size;
    const size_t length = schedule->tuning->shard;
    struct iccl_range whole = {0, 0};
    size_t longest = 0;
    for (int peer = 0; peer < ranks; peer++) {
        whole.count = iccl_max(whole.count, block(call, self, peer, true).count);
        longest = iccl_max(longest, block(call, peer, self, false).count);
    }
    struct iccl_range mine = iccl_range_slice(whole, length, wave);
    char *from = (char *)call->send + mine.offset;
    iccl_plan_seal(plan, from, from, mine.count, 1, plan->parcels);
    for (int peer = 0; peer < ranks; peer++) {
        size_t bytes = block(call, self, peer, true).count ? mine.count : 0;
        struct iccl_range in = iccl_range_slice(block(call, peer, self, false), length, wave);
        if (peer == self)
            iccl_plan_copy(plan, from, call->recv + in.offset, bytes);
        if (peer != self && (bytes || !wave))
            iccl_plan_deliver(plan, peer, from, bytes, bytes ? plan->parcels : NULL);
        if (peer != self && (in.count || !wave))
            iccl_plan_recv(plan, peer, ICCL_LANE_PAIR, call->recv + in.offset, in.count);
    }
    return (wave + 1) * length < iccl_max(whole.count, longest);
}
