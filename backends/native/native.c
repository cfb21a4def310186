/* The native backend's start-up and end. */
#include "backends/native/native.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/diagnose.h"
#include "backends/native/fabric.h"
#include "devices/cpu/kernels/stream.h"

/* All that the ranks of a communicator tell each other, once their world has its fabric. */
struct native_info {
    _Alignas(16) uint64_t outbox;
    uint64_t net_key;
};

static infinicclResult_t allocate(struct iccl_native *native, const struct iccl_fabric *fabric,
                                  struct native_info *info)
{
    struct iccl_team *team = native->backend.team;
    native->collective.plan.layout = &native->layout;
    native->schedule.tuning = &fabric->tuning;
    native->stream_from = iccl_stream_threshold();
    native->engine = (struct iccl_engine){.team = team,
                                          .kernels = iccl_kernel_set(0),
                                          .sources = calloc(team->size, sizeof(void *)),
                                          .stream_from = native->stream_from,
                                          .polls_network = native->layout.nodes > 1,
                                          .coder = &native->coder,
                                          .seal = iccl_coder_seal};
    native->coder.team = team;
    native->links = calloc(team->size, sizeof *native->links);
    native->workspaces = iccl_workspaces_find();
    if (!native->engine.sources || !native->links || !native->workspaces)
        return iccl_fail_memory();
    ICCL_TRY(iccl_node_prepare(&native->node, team, &native->layout, &fabric->neighbours));
    info->outbox = native->node.outbox->offset;
    if (native->layout.nodes == 1)
        return infinicclSuccess;
    ICCL_TRY(iccl_net_open(
        fabric->network,
        &(struct iccl_net_setup){team, fabric->connections, &native->coder, &native->node},
        &native->net));
    info->net_key = native->net->key;
    return infinicclSuccess;
}

static infinicclResult_t connect_all(struct iccl_native *native, const struct iccl_blob *infos)
{
    const struct iccl_team *team = native->backend.team;
    ICCL_TRY(iccl_check_blob_sizes(team, infos, sizeof(struct native_info)));
    uint64_t *numbers = malloc(team->size * sizeof *numbers);
    if (!numbers)
        return iccl_fail_memory();
    for (int rank = 0; rank < team->size; rank++)
        numbers[rank] = ((const struct native_info *)infos[rank].data)->outbox;
    infinicclResult_t result = iccl_node_connect(&native->node, numbers, native->links);
    if (result != infinicclSuccess || !native->net) {
        free(numbers);
        return result;
    }
    for (int rank = 0; rank < team->size; rank++)
        numbers[rank] = ((const struct native_info *)infos[rank].data)->net_key;
    iccl_net_start(native->net, numbers);
    return infinicclSuccess;
}

/* `*fresh` becomes the world's fabric if it has none yet. Only that takes more than one exchange.
 */
static infinicclResult_t start(struct iccl_native *native, struct iccl_boot *boot,
                               struct iccl_fabric **fresh)
{
    const struct iccl_team *team = native->backend.team;
    const bool is_first = !team->world->fabric;
    infinicclResult_t status = is_first ? iccl_fabric_make(team, fresh) : infinicclSuccess;
    struct iccl_fabric *fabric = is_first ? *fresh : team->world->fabric;
    if (status == infinicclSuccess)
        status = iccl_fabric_lay_out(fabric, team, &native->layout);
    if (is_first)
        ICCL_TRY(iccl_fabric_meet(fabric, team, &native->layout, boot, &status));

    struct native_info info = {0};
    struct iccl_blob mine = {&info, sizeof info}, longer = {0}, *infos;
    if (status == infinicclSuccess)
        status = allocate(native, fabric, &info);
    if (status == infinicclSuccess && is_first)
        status = iccl_fabric_describe(fabric, sizeof info, &longer);
    if (longer.data)
        memcpy((void *)longer.data, &info, sizeof info);
    status = iccl_boot_exchange(boot, status, longer.data ? longer : mine, team->settings.timeout,
                                &infos);
    free((void *)longer.data);
    if (status == infinicclSuccess && is_first)
        status = iccl_fabric_connect(fabric, team, &native->layout, infos, sizeof info);
    if (status == infinicclSuccess)
        status = connect_all(native, infos);
    free(infos);
    return status;
}

static void native_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    iccl_alarm_raise(native->node.alarm,
                     error == infinicclInvalidUsage ? error : infinicclRemoteError, message);
    if (native->net)
        iccl_net_fail(native->net);
    iccl_native_drop_calls(native);
}

static void native_close(struct iccl_backend *backend)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    if (native->net)
        iccl_net_close(native->net);
    iccl_native_drop_calls(native);
    iccl_context_drop(native->workspaces);
    iccl_coder_release(&native->coder);
    iccl_node_release(&native->node);
    iccl_layout_release(&native->layout);
    free(native->engine.sources);
    free(native->links);
    free(native);
}

infinicclResult_t iccl_native_open(struct iccl_team *team, struct iccl_boot *boot,
                                   struct iccl_backend **backend)
{
    static const struct iccl_backend_ops ops = {.name = "native",
                                                .dispatch = ICCL_CALLS_BY_LANE,
                                                .begin = iccl_native_begin,
                                                .advance = iccl_native_advance,
                                                .inspect = iccl_native_inspect,
                                                .arm = iccl_native_arm,
                                                .fail = native_fail,
                                                .close = native_close};
    struct iccl_native *native = calloc(1, sizeof *native);
    if (!native)
        return iccl_boot_exchange(boot, iccl_fail_memory(), (struct iccl_blob){0},
                                  team->settings.timeout, NULL);
    native->backend.ops = &ops;
    native->backend.team = team;
    iccl_native_offer_late_diagnosis(native);
    struct iccl_fabric *fresh = NULL;
    infinicclResult_t result = start(native, boot, &fresh);
    if (result != infinicclSuccess) {
        native_close(&native->backend);
        iccl_fabric_release(fresh);
        return result;
    }
    if (fresh) {
        team->world->fabric = fresh;
        team->world->store = fresh->store;
        team->world->release_fabric = iccl_fabric_release;
    }
    *backend = &native->backend;
    return infinicclSuccess;
}
