#include "backends/hybrid/bridge.h"

#include <string.h>

#include "backends/device_guard.h"
#include "backends/hybrid/beat.h"
#include "backends/parts.h"
#include "backends/vendor/routes.h"
#include "backends/vendor/side_stream.h"
#include "pmix/subset.h"

/* The first can name the rank that holds a call up, so it is asked first. */
enum { CROSS, ISLAND, PARTS };

struct bridge {
    struct iccl_backend backend;
    struct iccl_backend *parts[PARTS];
    struct iccl_team cpus; /* on a CPU rank: the team of its island */
    struct iccl_beat beat;
    struct iccl_side_stream side;

    const struct iccl_call *call, *end;
    size_t index; /* of the beat in the call */
    bool under_way, moved;
};

static bool is_on_cpu(const struct bridge *bridge)
{
    return bridge->backend.team->device->id == ICCL_DEVICE_CPU;
}

/* The crossings use up the error bound, so like any island the CPUs' does not compress. */
static void follow_settings(struct bridge *bridge)
{
    bridge->cpus.settings = bridge->backend.team->settings;
    memcpy(bridge->cpus.settings.compress, "none", sizeof "none");
}

static infinicclResult_t bridge_start(struct iccl_backend *backend, struct iccl_call *calls)
{
    const int count = calls->group;
    struct bridge *bridge = (struct bridge *)backend;
    follow_settings(bridge);
    bridge->call = calls;
    bridge->end = calls + count;
    bridge->index = 0;
    ICCL_TRY(iccl_side_stream_follow(&bridge->side, backend->team, calls, count));
    bridge->beat.stream = bridge->side.stream;
    return infinicclSuccess;
}

static size_t beats_in_call(const struct bridge *bridge)
{
    if (iccl_kind_is_pairwise(bridge->call->kind))
        return !is_on_cpu(bridge);
    return iccl_beats_in(&bridge->beat, bridge->call);
}

static infinicclResult_t begin_beat(struct bridge *bridge)
{
    struct iccl_beat *beat = &bridge->beat;
    if (iccl_kind_is_pairwise(bridge->call->kind)) {
        beat->island_calls[0] = *bridge->call;
        beat->island_calls[0].stream = beat->stream;
        beat->island_count = 1;
        beat->cross_count = 0;
    } else {
        ICCL_TRY(iccl_beat_plan(beat, bridge->call, bridge->index));
    }
    /* Nothing crosses yet, and a rank that waits for its island must not look absent to the rest.
     */
    if (!bridge->index && !iccl_kind_is_pairwise(bridge->call->kind))
        beat->cross_calls[beat->cross_count++] =
            (struct iccl_call){.kind = ICCL_BARRIER,
                               .send = beat->memory,
                               .recv = beat->memory,
                               .signature = bridge->call->signature};
    const struct iccl_chart *chart = &beat->chart;
    for (int i = 0; i < beat->island_count && is_on_cpu(bridge); i++)
        beat->island_calls[i].root =
            chart->islands[chart->island_of[ICCL_DEVICE_CPU]].place[beat->island_calls[i].root];
    if (beat->cross_count)
        iccl_backend_start(bridge->parts[CROSS], beat->cross_calls, beat->cross_count);
    if (beat->island_count)
        iccl_backend_start(bridge->parts[ISLAND], beat->island_calls, beat->island_count);
    return infinicclSuccess;
}

static infinicclResult_t advance(void *argument)
{
    struct bridge *bridge = argument;
    const struct iccl_device *device = bridge->backend.team->device;
    for (; bridge->call < bridge->end; bridge->call++, bridge->index = 0) {
        if (bridge->index == beats_in_call(bridge))
            continue;
        if (!bridge->under_way)
            ICCL_TRY(begin_beat(bridge));
        bridge->under_way = true;
        ICCL_TRY(iccl_parts_poll(bridge->parts, PARTS, &bridge->moved));
        ICCL_TRY(device->ops->stream_query(device, bridge->beat.stream));
        iccl_beat_reduce(&bridge->beat, bridge->call, bridge->index++);
        bridge->under_way = false;
        bridge->moved = true;
        return infinicclInProgress;
    }
    /* A library's kernels also end when they fail. */
    return iccl_parts_inspect(&bridge->parts[ISLAND], !is_on_cpu(bridge), NULL);
}

static infinicclResult_t bridge_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                     bool *moved)
{
    (void)calls;
    struct bridge *bridge = (struct bridge *)backend;
    bridge->moved = false;
    infinicclResult_t result = iccl_device_guard(backend->team, advance, bridge);
    *moved |= bridge->moved;
    return result;
}

static infinicclResult_t bridge_inspect(struct iccl_backend *backend,
                                        const struct iccl_stall *stall)
{
    struct bridge *bridge = (struct bridge *)backend;
    const struct iccl_team *team = backend->team;
    ICCL_TRY(iccl_parts_inspect(&bridge->parts[CROSS], 1, stall));
    infinicclResult_t result = iccl_parts_inspect(&bridge->parts[ISLAND], 1, stall);
    if (result != infinicclSuccess && is_on_cpu(bridge))
        return iccl_fail(result, "counting the CPU ranks alone: %s", iccl_error_message());
    if (result != infinicclSuccess || !stall || !stall->expired || bridge->call == bridge->end)
        return result;
    return iccl_fail(infinicclRemoteError,
                     "%s timed out on the stream of " ICCL_RANK_FORMAT
                     ": earlier work there, or a rank of its vendor, is late; if one is only slow, "
                     "raise --iccl-timeout",
                     iccl_signature_name(&bridge->call->signature).text,
                     ICCL_RANK(team, team->rank));
}

static void bridge_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    iccl_parts_fail(((struct bridge *)backend)->parts, PARTS, error, message);
}

static infinicclResult_t release(void *argument)
{
    struct bridge *bridge = argument;
    const struct iccl_device *device = bridge->backend.team->device;
    if (bridge->under_way)
        device->ops->stream_synchronize(device, bridge->beat.stream);
    iccl_side_stream_release(&bridge->side, bridge->backend.team);
    iccl_beat_release(&bridge->beat);
    return infinicclSuccess;
}

static void bridge_close(struct iccl_backend *backend)
{
    struct bridge *bridge = (struct bridge *)backend;
    iccl_parts_close(bridge->parts, PARTS);
    iccl_device_guard(backend->team, release, bridge);
    iccl_team_release(&bridge->cpus);
    free(bridge);
}

static infinicclResult_t equip(void *argument)
{
    struct bridge *bridge = argument;
    return iccl_beat_init(&bridge->beat, bridge->backend.team);
}

static infinicclResult_t open_cpu_island(struct bridge *bridge, struct iccl_boot *boot,
                                         iccl_backend_open *open_host)
{
    const struct iccl_team *team = bridge->backend.team;
    bool any = false;
    for (int rank = 0; rank < team->size; rank++)
        any |= team->members[rank]->vendor == ICCL_DEVICE_CPU;
    if (!any)
        return infinicclSuccess;
    struct iccl_boot *subset;
    ICCL_TRY(iccl_boot_split(boot, is_on_cpu(bridge) ? 0 : -1, 0, team->settings.timeout, &subset));
    infinicclResult_t result = infinicclSuccess;
    if (is_on_cpu(bridge)) {
        /* No split has this salt. */
        result =
            iccl_team_derive(&bridge->cpus, team, iccl_boot_subset_ranks(subset), subset->size, 0);
        follow_settings(bridge);
        if (result == infinicclSuccess)
            result = open_host(&bridge->cpus, subset, &bridge->parts[ISLAND]);
    }
    subset->close(subset);
    return result;
}

infinicclResult_t iccl_bridge_open(struct iccl_team *team, struct iccl_boot *boot,
                                   iccl_backend_open *open_host, struct iccl_backend *vendor_comm,
                                   struct iccl_backend **out)
{
    static const struct iccl_backend_ops ops = {.name = "bridge",
                                                .dispatch = ICCL_GROUPS_IN_TURN,
                                                .begin = bridge_start,
                                                .advance = bridge_poll,
                                                .inspect = bridge_inspect,
                                                .fail = bridge_fail,
                                                .close = bridge_close};
    struct bridge *bridge = calloc(1, sizeof *bridge);
    infinicclResult_t result =
        iccl_boot_exchange(boot, bridge ? infinicclSuccess : iccl_fail_memory(),
                           (struct iccl_blob){0}, team->settings.timeout, NULL);
    if (result != infinicclSuccess || !bridge) {
        iccl_parts_discard(&vendor_comm, 1, result);
        free(bridge);
        return result;
    }
    bridge->backend.ops = &ops;
    bridge->backend.team = team;
    bridge->parts[ISLAND] = vendor_comm;
    result = open_host(team, boot, &bridge->parts[CROSS]);
    if (result == infinicclSuccess)
        result = open_cpu_island(bridge, boot, open_host);
    if (result == infinicclSuccess)
        result = iccl_device_guard(team, equip, bridge);
    if (result == infinicclSuccess)
        *out = &bridge->backend;
    else
        iccl_parts_discard(&(struct iccl_backend *){&bridge->backend}, 1, result);
    return result;
}
