/*
 * Every collective is blocks that ranks send and blocks that they receive, so one model gives the
 * buffers, the arguments and the right result for all of them.
 */
#include <stdio.h>

#include "tests/conformance/conformance.h"

#define GATHERS .recv_split = true
#define SCATTERS .send_split = true

const struct shape shapes[COLLECTIVES] = {
    [ALL_REDUCE] = {"AllReduce", .reduces = true},
    [REDUCE] = {"Reduce", .reduces = true, .root_receives = true},
    [REDUCE_SCATTER] = {"ReduceScatter", .reduces = true, SCATTERS},
    [REDUCE_SCATTER_V] = {"ReduceScatterV", .reduces = true, SCATTERS, .variable = true},
    [BROADCAST] = {"Broadcast", .root_sends = true},
    [BCAST] = {"Bcast", .root_sends = true},
    [ALL_GATHER] = {"AllGather", GATHERS},
    [ALL_GATHER_V] = {"AllGatherV", GATHERS, .variable = true},
    [GATHER] = {"Gather", GATHERS, .root_receives = true},
    [GATHER_V] = {"GatherV", GATHERS, .root_receives = true, .variable = true},
    [SCATTER] = {"Scatter", SCATTERS, .root_sends = true},
    [SCATTER_V] = {"ScatterV", SCATTERS, .root_sends = true, .variable = true},
    [ALL_TO_ALL] = {"AllToAll", SCATTERS, GATHERS},
    [ALL_TO_ALL_V] = {"AllToAllV", SCATTERS, GATHERS, .variable = true},
};

void call_describe(struct call *call, struct rank *self, enum collective collective,
                   infinicclDataType_t type, infinicclRedOp_t op, size_t count)
{
    *call = (struct call){.self = self, .collective = collective, .type = type, .op = op};
    call->count = count;
    call->input = exact_input;
    call->root = (int)draw(self, self->size);
    call->placement = (enum placement)draw(self, PLACEMENTS);
    call->null_unused = draw(self, 2);
    call->packed = draw(self, 2);
    call->even = draw(self, 8) == 0;
    call->skew = draw(self, 2) ? draw(self, 64) : 0;
    call->seed = draw(self, UINT64_MAX);
    if (vendor_may_reduce(self, type) && shapes[collective].reduces && op == infinicclAvg &&
        reference_types[type].mantissa)
        call->tolerance.units = 2 * self->size; /* it may scale each term before adding */
}

void call_describe_among(struct call *call, struct rank *self, enum collective collective,
                         size_t bytes, int types)
{
    infinicclDataType_t type = reference_type_at(draw(self, types));
    infinicclRedOp_t op = (infinicclRedOp_t)draw(self, infinicclNumOps);
    if (shapes[collective].send_split || shapes[collective].recv_split)
        bytes /= self->size;
    call_describe(call, self, collective, type, op, 1 + bytes / reference_types[type].size);
}

void call_describe_any(struct call *call, struct rank *self, enum collective collective,
                       size_t bytes)
{
    call_describe_among(call, self, collective, bytes, REFERENCE_TYPES);
}

/* Elements in the block that goes from `source` to `target`. */
static size_t block_count(const struct call *call, int source, int target)
{
    const struct shape *shape = &shapes[call->collective];
    if (!shape->variable || call->even)
        return call->count;
    uint64_t bits = mix(~call->seed, (shape->recv_split ? source : 0) * MOST_RANKS +
                                         (shape->send_split ? target : 0));
    return bits % 4 ? bits / 4 % (2 * call->count + 1) : 0;
}

static void lay_out(const struct call *call, struct side *side, bool sending)
{
    const struct shape *shape = &shapes[call->collective];
    int me = call->self->rank;
    bool split = sending ? shape->send_split : shape->recv_split;
    bool loose = split && shape->variable && !shape->reduces && !call->packed;
    uint64_t bits = mix(call->seed + 1, 2 * me + sending);
    int blocks = split ? call->self->size : 1;
    side->extent = 0;
    for (int i = 0; i < blocks; i++) {
        int peer = loose && bits % 2 ? blocks - 1 - i : i;
        side->counts[peer] = sending ? block_count(call, me, peer) : block_count(call, peer, me);
        side->offsets[peer] = side->extent + (loose ? mix(bits, i) % 5 : 0);
        side->extent = side->offsets[peer] + side->counts[peer];
    }
}

static bool sends(const struct call *call)
{
    return !shapes[call->collective].root_sends || call->self->rank == call->root;
}

static bool receives(const struct call *call)
{
    return !shapes[call->collective].root_receives || call->self->rank == call->root;
}

static bool is_in_place(const struct call *call)
{
    if (call->collective == BCAST || call->collective == ALL_TO_ALL_V)
        return call->collective == BCAST;
    if (call->placement == ONE_IN_PLACE)
        return call->seed % call->self->size == (uint64_t)call->self->rank;
    return call->placement == IN_PLACE;
}

static void create_buffer(struct call *call, struct side *side)
{
    size_t skew =
        call->skew ? mix(call->skew, 2 * call->self->rank + (side == &call->send)) % 64 : 0;
    /* A vendor's device code may need whole elements to be aligned. */
    if (call->self->vendor_arithmetic)
        skew -= skew % reference_types[call->type].size;
    buffer_create(&side->buffer, call->self, call->type, side->extent, skew);
    side->pointer = side->buffer.data;
}

/* In place there is one buffer: that of the side with a block for each rank, or else recv. */
static struct side *holder(struct call *call, struct side *side)
{
    const struct shape *shape = &shapes[call->collective];
    if (!call->in_place)
        return side;
    return shape->send_split && !shape->recv_split ? &call->send : &call->recv;
}

/* Where a side starts in its holder's buffer, in elements. */
static size_t origin(struct call *call, struct side *side)
{
    const struct shape *shape = &shapes[call->collective];
    struct side *whole = holder(call, side);
    return whole != side && shape->send_split != shape->recv_split
               ? whole->offsets[call->self->rank]
               : 0;
}

static void create_buffers(struct call *call)
{
    struct side *sides[] = {&call->send, &call->recv};
    call->in_place = is_in_place(call);
    for (int i = 0; i < 2; i++) {
        lay_out(call, sides[i], i == 0);
        if (holder(call, sides[i]) == sides[i])
            create_buffer(call, sides[i]);
    }
    for (int i = 0; i < 2; i++)
        sides[i]->pointer = holder(call, sides[i])->buffer.data +
                            origin(call, sides[i]) * reference_types[call->type].size;
    if (call->null_unused && (!sends(call) || !call->send.extent))
        call->send.pointer = NULL;
    if (call->null_unused && (!receives(call) || !call->recv.extent))
        call->recv.pointer = NULL;
}

enum { ALL_SOURCES = -1 };

static uint64_t reduce_inputs(const struct call *call, int block, size_t index)
{
    uint64_t values[MOST_RANKS];
    int ranks = call->self->size;
    for (int source = 0; source < ranks; source++)
        values[source] = call->input(call, source, block, index);
    return reference_reduce(call->type, call->op, values, ranks, ranks);
}

/* Puts block `block` of `source` into slot `slot` of a side's image. */
static void paint(struct call *call, struct side *side, int slot, int source, int block)
{
    uint64_t pattern[PERIOD];
    for (size_t i = 0; i < PERIOD && i < side->counts[slot]; i++)
        pattern[i] = source == ALL_SOURCES ? reduce_inputs(call, block, i)
                                           : call->input(call, source, block, i);
    buffer_paint(&holder(call, side)->buffer, origin(call, side) + side->offsets[slot],
                 side->counts[slot], pattern);
}

static void paint_inputs(struct call *call)
{
    int blocks = shapes[call->collective].send_split ? call->self->size : 1;
    for (int block = 0; block < blocks && sends(call); block++)
        paint(call, &call->send, block, call->self->rank, block);
}

static void paint_outputs(struct call *call)
{
    const struct shape *shape = &shapes[call->collective];
    int block = shape->send_split ? call->self->rank : 0;
    if (!receives(call))
        return;
    if (!shape->recv_split)
        paint(call, &call->recv, 0, shape->reduces ? ALL_SOURCES : call->root, block);
    for (int source = 0; source < call->self->size && shape->recv_split; source++)
        paint(call, &call->recv, source, source, block);
}

infinicclResult_t call_invoke(const struct call *call)
{
    const void *send = call->send.pointer;
    void *recv = call->recv.pointer;
    const size_t *send_counts = call->send.counts, *recv_counts = call->recv.counts;
    const size_t *send_offsets = call->packed ? NULL : call->send.offsets;
    const size_t *recv_offsets = call->packed ? NULL : call->recv.offsets;
    size_t count = call->count;
    infinicclDataType_t type = call->type;
    infinicclComm_t comm = call->self->comm;
    int root = call->root;

    switch (call->collective) {
    case ALL_REDUCE:
        return infinicclAllReduce(send, recv, count, type, call->op, comm, NULL);
    case REDUCE:
        return infinicclReduce(send, recv, count, type, call->op, root, comm, NULL);
    case REDUCE_SCATTER:
        return infinicclReduceScatter(send, recv, count, type, call->op, comm, NULL);
    case REDUCE_SCATTER_V:
        return infinicclReduceScatterV(send, recv, send_counts, type, call->op, comm, NULL);
    case BROADCAST:
        return infinicclBroadcast(send, recv, count, type, root, comm, NULL);
    case BCAST:
        return infinicclBcast(recv, count, type, root, comm, NULL);
    case ALL_GATHER:
        return infinicclAllGather(send, recv, count, type, comm, NULL);
    case ALL_GATHER_V:
        return infinicclAllGatherV(send, recv, recv_counts, recv_offsets, type, comm, NULL);
    case GATHER:
        return infinicclGather(send, recv, count, type, root, comm, NULL);
    case GATHER_V:
        return infinicclGatherV(send, recv, recv_counts, recv_offsets, type, root, comm, NULL);
    case SCATTER:
        return infinicclScatter(send, recv, count, type, root, comm, NULL);
    case SCATTER_V:
        return infinicclScatterV(send, recv, send_counts, send_offsets, type, root, comm, NULL);
    case ALL_TO_ALL:
        return infinicclAllToAll(send, recv, count, type, comm, NULL);
    default:
        return infinicclAllToAllV(send, send_counts, send_offsets, recv, recv_counts, recv_offsets,
                                  type, comm, NULL);
    }
}

enum { LABEL_BYTES = 256 };

static const char *label(const struct call *call, const char *part, char text[LABEL_BYTES])
{
    const struct shape *shape = &shapes[call->collective];
    snprintf(text, LABEL_BYTES, "%s(%s%s%s, count %zu, root %d, %s) as rank %d of %d%s",
             shape->name, reference_types[call->type].name, shape->reduces ? " " : "",
             shape->reduces ? reference_op_names[call->op] : "", call->count,
             shape->root_sends || shape->root_receives ? call->root : -1,
             call->in_place ? "in place" : "out of place", call->self->rank, call->self->size,
             part);
    return text;
}

void call_prepare(struct call *call)
{
    create_buffers(call);
    paint_inputs(call);
    buffer_upload(&call->send.buffer);
    buffer_upload(&call->recv.buffer);
    paint_outputs(call);
}

void call_start(struct call *call)
{
    char text[LABEL_BYTES];
    infinicclResult_t result = call_invoke(call);
    if (result != infinicclSuccess)
        check_success(call->self, result, label(call, "", text));
}

void call_finish(struct call *call)
{
    char text[LABEL_BYTES];
    struct tolerance none = {0};
    buffer_finish(&call->send.buffer, call->in_place ? call->tolerance : none,
                  label(call, ", send buffer", text));
    buffer_finish(&call->recv.buffer, call->tolerance, label(call, ", recv buffer", text));
}

void call_run(struct call *call)
{
    call_prepare(call);
    call_start(call);
    call_finish(call);
}
