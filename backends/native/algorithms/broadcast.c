/* Broadcast: a pipelined tree of nodes, one of domains on each, and a broadcast in the innermost.
 */
#include <math.h>

#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "common/util/types.h"

bool iccl_broadcast_on_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                            size_t wave)
{
    (void)wave;
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    size_t bytes = call->count * iccl_type_size(call->type);
    bool is_root = layout->rank == call->root;
    /* The others' empty messages travel while the root's data does. */
    if (layout->size > 1 && (is_root || !schedule->defers))
        iccl_plan_bcast(plan, ICCL_LANE_NODE_BCAST, call->send, is_root ? bytes : 0);
    for (int rank = 0; rank < layout->size; rank++)
        if (rank != layout->rank && (rank == call->root || !schedule->defers))
            iccl_plan_recv(plan, rank, ICCL_LANE_NODE_BCAST, call->recv,
                           rank == call->root ? bytes : 0);
    if (is_root)
        iccl_plan_copy(plan, call->send, call->recv, bytes);
    return false;
}

/* The rank that speaks for the node at `place` in the tree, where the root's node is at 0. */
static int speaker(const struct iccl_plan *plan, int place)
{
    const struct iccl_layout *layout = plan->layout;
    int root = plan->call->root;
    return place ? iccl_layout_rank(layout, (layout->node_of[root] + place) % layout->nodes, 0)
                 : root;
}

static size_t depth_of(int place, int fan_out)
{
    return fan_out == 1 || !place ? (size_t)place : 1 + depth_of((place - 1) / fan_out, fan_out);
}

/* Receives and passes on the slices of a rank that holds them for one of a domain's parts. */
static void relay_among(struct iccl_plan *plan, const struct iccl_node_relay *relay,
                        const struct iccl_places *parts, int count, int holder, int position,
                        size_t sent)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_range all = {0, relay->bytes};
    int first = 0;
    while (!iccl_places_hold(parts[first], layout->place[holder]))
        first++;
    if (sent < iccl_divide_up(relay->bytes, relay->length)) {
        const struct iccl_range out = iccl_range_slice(all, relay->length, sent);
        for (int i = 1; i <= relay->fan_out && position * relay->fan_out + i < count; i++)
            iccl_plan_deliver(
                plan,
                iccl_layout_agent(layout, parts[(first + position * relay->fan_out + i) % count],
                                  holder),
                relay->from + out.offset, out.count, NULL);
    }
    /* Before its first slice `sent` has wrapped around. */
    if (position && sent + 1 < iccl_divide_up(relay->bytes, relay->length)) {
        const struct iccl_range in = iccl_range_slice(all, relay->length, sent + 1);
        iccl_plan_recv(plan,
                       iccl_layout_agent(layout,
                                         parts[(first + (position - 1) / relay->fan_out) % count],
                                         holder),
                       ICCL_LANE_PAIR, plan->call->recv + in.offset, in.count);
    }
}

bool iccl_plan_relay(struct iccl_plan *plan, const struct iccl_node_relay *relay, size_t wave)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_places *own = layout->domains.own;
    const int innermost = relay->fan_out ? layout->domains.depth : 0;
    int holder = relay->origin;
    size_t lag = 0; /* the holder passes slice i on in wave i + `lag` */
    for (int depth = 1; depth <= innermost; depth++) {
        struct iccl_places parts[ICCL_PARTS_MAX];
        const int count = iccl_domain_parts(&layout->domains, own[depth - 1], depth, parts);
        int position = 0; /* of this rank's part, counted from the holder's */
        for (int i = 0; i < count; i++)
            position += i * ((parts[i].first == own[depth].first) -
                             iccl_places_hold(parts[i], layout->place[holder]));
        position += position < 0 ? count : 0;
        lag += depth_of(position, relay->fan_out);
        const int next = iccl_layout_agent(layout, own[depth], holder);
        if (next == layout->rank)
            relay_among(plan, relay, parts, count, holder, position, wave - lag);
        holder = next;
    }
    const size_t slices = iccl_divide_up(relay->bytes, relay->length);
    if (wave >= lag && wave - lag < slices && own[innermost].count > 1) {
        const struct iccl_range part =
            iccl_range_slice((struct iccl_range){0, relay->bytes}, relay->length, wave - lag);
        if (holder == layout->rank)
            iccl_plan_bcast(plan, iccl_bcast_lane(innermost), relay->from + part.offset,
                            part.count);
        else
            iccl_plan_recv(plan, holder, iccl_bcast_lane(innermost), plan->call->recv + part.offset,
                           part.count);
    }
    return wave + 1 < slices + lag;
}

struct shape {
    int fan_out;
    size_t length; /* of a slice */
};

/*
 * A chain sends each byte once, but takes a wave for each node to fill. Wider trees and shorter
 * slices fill sooner, and pay with more bytes and more waves.
 */
static struct shape choose_shape(const struct iccl_tuning *tuning, const struct iccl_plan *plan,
                                 size_t bytes)
{
    static const int fan_outs[] = {1, 2, 4, 8};
    const struct iccl_layout *layout = plan->layout;
    const size_t longest = 2 * tuning->shard, latency = ICCL_ROUND_MESSAGES * tuning->message;
    const size_t shortest = plan->parcels ? longest : iccl_max(longest / 32, 16);
    /* On one node a wave costs little, and only the trees of domains have to fill. */
    struct shape best = {1, layout->nodes == 1 && layout->domains.depth ? iccl_max(longest / 8, 16)
                                                                        : longest};
    double least = INFINITY;
    for (size_t i = 0; i < ICCL_LENGTH(fan_outs) && fan_outs[i] < 2 * (layout->nodes - 1); i++) {
        size_t filling = depth_of(layout->nodes - 1, fan_outs[i]) - (layout->most == 1);
        for (size_t length = longest; length >= shortest && length % 16 == 0; length /= 2) {
            size_t wave = latency + fan_outs[i] * (tuning->message + iccl_min(length, bytes));
            double cost = (double)(iccl_divide_up(bytes, length) + filling) * (double)wave;
            if (cost < least) {
                least = cost;
                best = (struct shape){fan_outs[i], length};
            }
        }
    }
    return best;
}

bool iccl_broadcast_tree(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    struct iccl_range all = {0, call->count * iccl_type_size(call->type)};
    const struct shape shape = choose_shape(schedule->tuning, plan, all.count);
    const size_t length = shape.length, slices = iccl_divide_up(all.count, length);
    const int fan_out = shape.fan_out;
    int place = (layout->node - layout->node_of[call->root] + layout->nodes) % layout->nodes;
    /* A node passes slice i on in wave i + `lag`, and has received it one wave before. */
    size_t lag = depth_of(place, fan_out);
    struct iccl_range out = iccl_range_slice(all, length, wave - lag);
    const bool is_root = layout->rank == call->root;
    const struct iccl_node_relay relay = {speaker(plan, place),
                                          is_root && !plan->parcels ? call->send : call->recv,
                                          all.count, length,
                                          all.count <= schedule->tuning->shallow ? ICCL_PARTS_MAX
                                          : slices < ICCL_PARTS_MAX              ? 2
                                                                                 : 1};

    if (layout->rank != relay.origin)
        return wave < lag || iccl_plan_relay(plan, &relay, wave - lag);
    if (wave >= lag) {
        struct iccl_parcel *parcel = plan->parcels ? &plan->parcels[(wave - lag) % 2] : NULL;
        const char *from = relay.from + out.offset;
        if (parcel && !place)
            iccl_plan_seal(plan, call->send + out.offset, call->recv + out.offset, out.count, 1,
                           parcel);
        for (int i = 1; i <= fan_out && place * fan_out + i < layout->nodes; i++)
            iccl_plan_deliver(plan, speaker(plan, place * fan_out + i), from, out.count, parcel);
        iccl_plan_relay(plan, &relay, wave - lag);
        iccl_plan_copy(plan, from, call->recv + out.offset, out.count);
    }
    if (place && wave + 1 >= lag && wave + 1 - lag < slices) {
        struct iccl_range in = iccl_range_slice(all, length, wave + 1 - lag);
        iccl_plan_recv(plan, speaker(plan, (place - 1) / fan_out), ICCL_LANE_PAIR,
                       call->recv + in.offset, in.count)
            ->parcel = plan->parcels ? &plan->parcels[(wave + 1 - lag) % 2] : NULL;
    }
    return wave + 1 < slices + lag;
}
