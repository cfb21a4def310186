#include "backends/hybrid/bridge.h"

#include <stdlib.h>
#include <string.h>

#include "backends/hybrid/coded_pipeline.h"
#include "backends/hybrid/pipeline.h"
#include "backends/parts.h"
#include "backends/shape.h"
#include "pmix/subset.h"

struct bridge {
    struct iccl_runner runner;
    struct iccl_team cpus; /* on a CPU rank: the team of its island */
    struct iccl_pipeline pipeline;
    struct iccl_coded_pipeline coded;
};

static bool is_on_cpu(const struct bridge *bridge)
{
    return bridge->runner.backend.team->device->id == ICCL_DEVICE_CPU;
}

/* The crossings use up the error bound, so like any island the CPUs' does not compress. */
static void follow_settings(struct bridge *bridge)
{
    bridge->cpus.settings = bridge->runner.backend.team->settings;
    memcpy(bridge->cpus.settings.compress, "none", sizeof "none");
}

static bool passes_on(const struct bridge *bridge, const struct iccl_call *call)
{
    return iccl_shape_is_pairwise(call->kind) || (bridge->pipeline.map.by_node && !call->in_frames);
}

static infinicclResult_t begin(struct iccl_runner_task *task)
{
    struct bridge *bridge = (struct bridge *)task->runner;
    follow_settings(bridge);
    if (task->call->in_frames) {
        task->waves = 1 + iccl_coded_pipeline_steps(&bridge->coded, task->call);
        return iccl_coded_pipeline_prepare(&bridge->coded, task);
    }
    if (passes_on(bridge, task->call)) {
        task->waves = 1 + !is_on_cpu(bridge);
        return iccl_task_prepare(task, 2, ICCL_LEASE_HOST, 0);
    }
    task->waves = 1 + iccl_pipeline_steps(&bridge->pipeline, task->call);
    return iccl_pipeline_prepare(&bridge->pipeline, task);
}

/*
 * A barrier comes first. A library may block its thread until the island's other ranks launch too,
 * and a rank that waits there would look absent to the rest. With one vendor, a call that is passed
 * on has none: on other ranks it may not come here.
 */
static void write_wave(struct iccl_runner_task *task)
{
    static char unused;
    struct bridge *bridge = (struct bridge *)task->runner;
    struct iccl_backend *const *parts = bridge->runner.parts;
    if (task->wave == 0) {
        iccl_call_derive(&task->inner, task->call, ICCL_BARRIER, &unused, &unused);
        if (!bridge->pipeline.map.by_node || task->call->in_frames)
            iccl_task_call(task, parts[ICCL_PART_CROSS], &task->inner, 1);
        iccl_task_follow_stream(task);
    } else if (task->call->in_frames) {
        iccl_coded_pipeline_write(&bridge->coded, task, task->wave - 1);
    } else if (passes_on(bridge, task->call)) {
        task->inner = *task->call;
        task->inner.stream = task->side.stream;
        task->inner.derived = true;
        iccl_task_call(task, parts[ICCL_PART_ISLAND], &task->inner, 1);
    } else {
        iccl_pipeline_write(&bridge->pipeline, task, task->wave - 1);
    }
}

static infinicclResult_t check(struct iccl_runner_task *task)
{
    const struct bridge *bridge = (const struct bridge *)task->runner;
    /* A library's kernels also end when they fail. */
    if (task->wave == task->waves && !is_on_cpu(bridge))
        ICCL_TRY(iccl_backend_inspect(task->runner->parts[ICCL_PART_ISLAND], NULL));
    return task->call->in_frames ? iccl_coded_pipeline_check(&bridge->coded, task)
                                 : infinicclSuccess;
}

static infinicclResult_t bridge_inspect(struct iccl_backend *backend,
                                        const struct iccl_stall *stall)
{
    struct bridge *bridge = (struct bridge *)backend;
    infinicclResult_t result = iccl_runner_ops.inspect(backend, stall);
    if (is_on_cpu(bridge) && bridge->runner.parts[ICCL_PART_ISLAND]->error != infinicclSuccess)
        return iccl_fail(result, "in a step among the CPU ranks: %s", iccl_error_message());
    return result;
}

static void bridge_close(struct iccl_backend *backend)
{
    struct bridge *bridge = (struct bridge *)backend;
    iccl_backend_close(bridge->runner.parts[ICCL_PART_CROSS]);
    if (is_on_cpu(bridge))
        iccl_backend_close(bridge->runner.parts[ICCL_PART_ISLAND]);
    memset(bridge->runner.parts, 0, sizeof bridge->runner.parts);
    iccl_team_release(&bridge->cpus);
    iccl_coded_pipeline_release(&bridge->coded);
    iccl_pipeline_release(&bridge->pipeline);
    iccl_runner_ops.close(backend);
}

static enum iccl_path bridge_path(const struct iccl_backend *backend, const struct iccl_call *call)
{
    (void)call;
    const struct iccl_runner *runner = (const struct iccl_runner *)backend;
    if (runner->beside_stream || runner->parts[ICCL_PART_ISLAND]->running)
        return ICCL_PATH_BRIDGED_LATER;
    return ((const struct bridge *)backend)->pipeline.map.by_node ? ICCL_PATH_CODED
                                                                  : ICCL_PATH_BRIDGED;
}

static infinicclResult_t equip(struct bridge *bridge, struct iccl_team *team)
{
    static const struct iccl_runner_algorithm bridging = {true, begin, write_wave, check};
    infinicclResult_t result = iccl_runner_init(&bridge->runner, team, "bridge", &bridging);
    bridge->runner.ops.inspect = bridge_inspect;
    bridge->runner.ops.close = bridge_close;
    bridge->runner.ops.path = bridge_path;
    return result == infinicclSuccess ? iccl_pipeline_init(&bridge->pipeline, team) : result;
}

static infinicclResult_t open_cpu_island(struct bridge *bridge, struct iccl_boot *boot,
                                         iccl_backend_open *open_host)
{
    const struct iccl_team *team = bridge->runner.backend.team;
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
        bridge->cpus.whole = team;
        follow_settings(bridge);
        if (result == infinicclSuccess)
            result = open_host(&bridge->cpus, subset, &bridge->runner.parts[ICCL_PART_ISLAND]);
    }
    subset->close(subset);
    return result;
}

infinicclResult_t iccl_bridge_open(struct iccl_team *team, struct iccl_boot *boot,
                                   iccl_backend_open *open_host, struct iccl_backend *vendor_comm,
                                   bool has_kernels, struct iccl_backend **out)
{
    struct bridge *bridge = calloc(1, sizeof *bridge);
    struct iccl_backend *made = bridge ? &bridge->runner.backend : NULL;
    if (bridge) {
        bridge->runner.parts[ICCL_PART_ISLAND] = vendor_comm;
        bridge->coded.map = &bridge->pipeline.map;
        bridge->coded.wave.has_kernels = has_kernels;
    }
    infinicclResult_t result =
        iccl_boot_exchange(boot, bridge ? equip(bridge, team) : iccl_fail_memory(),
                           (struct iccl_blob){0}, team->settings.timeout, NULL);
    if (result == infinicclSuccess && bridge)
        result = open_host(team, boot, &bridge->runner.parts[ICCL_PART_CROSS]);
    if (result == infinicclSuccess && bridge)
        result = open_cpu_island(bridge, boot, open_host);
    if (result == infinicclSuccess)
        *out = made;
    else
        iccl_parts_discard(&made, 1, result);
    return result;
}
