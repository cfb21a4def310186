/* The native backend's start-up and end. */
#include "backends/native/native.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backends/native/state.h"
#include "backends/native/ucx/interfaces.h"
#include "common/util/clock.h"
#include "common/util/log.h"
#include "devices/cpu/kernels/stream.h"

struct first_info {
    struct iccl_tuning tuning; /* rank 0's holds for all, as copies of a file might differ */
    struct iccl_node_info node;
    struct iccl_interface_info interfaces; /* cut to what it holds */
};

/* The rank's network address follows. */
struct second_info {
    _Alignas(16) unsigned access;
};

static int compare_ranks(const void *a, const void *b, void *argument)
{
    const struct iccl_member *const *members = argument;
    int left = *(const int *)a, right = *(const int *)b;
    int order = strcmp(members[left]->node, members[right]->node);
    if (!order)
        order = memcmp(&members[left]->network, &members[right]->network, sizeof(uint64_t));
    return order ? order : left - right;
}

/* Nodes are numbered in the order of their lowest ranks. */
static infinicclResult_t lay_out(struct iccl_layout *layout, const struct iccl_team *team)
{
    int *sorted = malloc(2 * sizeof(int) * team->size);
    if (!sorted)
        return iccl_fail_memory();
    int *node_of = sorted + team->size;
    for (int rank = 0; rank < team->size; rank++)
        sorted[rank] = node_of[rank] = rank;
    qsort_r(sorted, team->size, sizeof *sorted, compare_ranks, team->members);
    /* Only the network compresses, so to compress everywhere each rank counts as a node. */
    for (int i = 1; i < team->size && team->settings.compress_when != ICCL_COMPRESS_EVERYWHERE; i++)
        if (iccl_team_same_node(team, sorted[i - 1], sorted[i]))
            node_of[sorted[i]] = node_of[sorted[i - 1]];
    for (int rank = 0, nodes = 0; rank < team->size; rank++)
        node_of[rank] = node_of[rank] == rank ? nodes++ : node_of[node_of[rank]];
    infinicclResult_t result = iccl_layout_init(layout, team->rank, team->size, node_of);
    free(sorted);
    return result;
}

static infinicclResult_t allocate(struct iccl_native *native)
{
    struct iccl_team *team = native->backend.team;
    ICCL_TRY(lay_out(&native->layout, team));
    struct iccl_plan *plan = &native->collective.plan;
    plan->layout = native->p2p.plan.layout = &native->layout;
    native->schedule.tuning = &native->tuning;
    native->engine = (struct iccl_engine){
        team, iccl_kernel_set(0), NULL, iccl_stream_threshold(), native->piece, &native->coder};
    native->coder.team = team;
    native->engine.sources = calloc(team->size, sizeof *native->engine.sources);
    native->links = calloc(team->size, sizeof *native->links);
    void *scratch = mmap(NULL, ICCL_SCRATCH_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    plan->scratch = scratch == MAP_FAILED ? NULL : scratch;
    if (!native->engine.sources || !native->links || !plan->scratch)
        return iccl_fail_memory();
    return iccl_plan_reserve(plan, iccl_plan_bound(&native->layout));
}

static infinicclResult_t check_sizes(const struct iccl_team *team, const struct iccl_blob *infos,
                                     size_t least)
{
    for (int rank = 0; rank < team->size; rank++)
        if (infos[rank].bytes < least)
            return iccl_fail(infinicclInternalError, ICCL_RANK_FORMAT " sent a damaged info",
                             ICCL_RANK(team, rank));
    return infinicclSuccess;
}

static infinicclResult_t join_node(struct iccl_native *native, const struct iccl_blob *infos)
{
    const struct iccl_layout *layout = &native->layout;
    struct iccl_node_info *local = malloc(layout->local_count * sizeof *local);
    if (!local)
        return iccl_fail_memory();
    for (int i = 0; i < layout->local_count; i++)
        local[i] =
            ((const struct first_info *)infos[iccl_layout_rank(layout, layout->node, i)].data)
                ->node;
    infinicclResult_t result =
        iccl_node_join(&native->node, local, iccl_deadline(native->backend.team->settings.timeout));
    free(local);
    if (result == infinicclSuccess)
        native->rank_status = &native->node.rank_statuses[layout->local];
    return result;
}

static infinicclResult_t open_net(struct iccl_native *native,
                                  const struct iccl_interfaces *interfaces,
                                  const struct first_info *rank_0)
{
    const struct iccl_team *team = native->backend.team;
    char devices[ICCL_DEVICE_LIST_MAX];
    struct iccl_net_setup setup = {team,
                                   devices,
                                   rank_0->node.ticket.secret,
                                   native->rank_status,
                                   native->node.alarm,
                                   &native->coder,
                                   &native->node};
    if (strcmp(team->settings.net, "auto") == 0 && getenv("UCX_NET_DEVICES"))
        setup.devices = NULL;
    else
        ICCL_TRY(iccl_interfaces_list(interfaces, team, devices));
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO, ICCL_RANK_FORMAT " uses UCX on %s",
             ICCL_RANK(team, team->rank), setup.devices ? devices : "UCX_NET_DEVICES");
    return iccl_net_open(&setup, &native->net);
}

/* Returns the failure that all ranks know of. One that only this rank has goes to `*own`. */
static infinicclResult_t meet(struct iccl_native *native, struct iccl_boot *boot,
                              infinicclResult_t *own)
{
    const struct iccl_team *team = native->backend.team;
    const size_t skip = offsetof(struct first_info, interfaces);
    struct iccl_interfaces interfaces = {.listener = -1};
    struct first_info info;
    memset(&info, 0, sizeof info);
    struct iccl_blob mine = {&info, skip}, *infos;
    infinicclResult_t status = allocate(native);
    info.tuning = iccl_default_tuning;
    if (status == infinicclSuccess && !team->rank && strcmp(team->settings.tuning, "none") != 0)
        status = iccl_tuning_read(team->settings.tuning, &info.tuning);
    if (status == infinicclSuccess)
        status = iccl_node_prepare(&native->node, &native->layout, &info.node);
    if (status == infinicclSuccess) {
        mine.bytes += iccl_interfaces_survey(&interfaces, team, &native->layout);
        info.interfaces = interfaces.info;
    }
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &infos);
    if (status == infinicclSuccess)
        status = check_sizes(team, infos, skip);
    if (status == infinicclSuccess)
        status = iccl_interfaces_try(&interfaces, team, &native->layout, boot, infos, skip);
    if (status == infinicclSuccess) {
        memcpy(&native->tuning, infos[0].data, sizeof native->tuning);
        *own = join_node(native, infos);
        if (*own == infinicclSuccess && native->layout.nodes > 1)
            *own = open_net(native, &interfaces, infos[0].data);
    }
    iccl_interfaces_release(&interfaces);
    free(infos);
    return status;
}

static infinicclResult_t connect_all(struct iccl_native *native, struct iccl_boot *boot,
                                     infinicclResult_t status)
{
    const struct iccl_team *team = native->backend.team;
    const struct iccl_layout *layout = &native->layout;
    struct iccl_blob address = native->net ? native->net->address : (struct iccl_blob){0};
    struct second_info *info = calloc(1, sizeof *info + address.bytes);
    struct iccl_blob mine = {info, info ? sizeof *info + address.bytes : 0}, *infos;
    if (!info)
        status = iccl_fail_memory();
    else
        info->access = native->node.access;
    if (info && address.bytes)
        memcpy(info + 1, address.data, address.bytes);
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &infos);
    free(info);
    if (status == infinicclSuccess)
        status = check_sizes(team, infos, sizeof *info);
    if (status != infinicclSuccess) {
        free(infos);
        return status;
    }

    unsigned access = native->node.access;
    for (int i = 0; i < layout->local_count; i++) {
        const struct second_info *theirs = infos[iccl_layout_rank(layout, layout->node, i)].data;
        access &= theirs->access;
    }
    iccl_node_connect(&native->node, access, team->oversubscribed, native->links);
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             "native backend on %d node%s: %s kernels; process_vm_readv is %s on %s", layout->nodes,
             layout->nodes == 1 ? "" : "s", native->engine.kernels->name,
             access & ICCL_MAY_READ ? "allowed" : "denied", team->members[team->rank]->node);
    if (native->net)
        return native->net->start(native->net, infos, sizeof *info);
    free(infos);
    return infinicclSuccess;
}

static void native_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    iccl_alarm_raise(native->node.alarm,
                     error == infinicclInvalidUsage ? error : infinicclRemoteError, message);
    if (native->net)
        native->net->ops->fail(native->net);
}

static void native_close(struct iccl_backend *backend)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    if (native->net)
        native->net->ops->close(native->net);
    iccl_coder_release(&native->coder);
    iccl_node_release(&native->node);
    if (native->collective.plan.scratch)
        munmap(native->collective.plan.scratch, ICCL_SCRATCH_BYTES);
    iccl_plan_release(&native->collective.plan);
    iccl_plan_release(&native->p2p.plan);
    iccl_layout_release(&native->layout);
    free(native->engine.sources);
    free(native->links);
    free(native);
}

infinicclResult_t iccl_native_open(struct iccl_team *team, struct iccl_boot *boot,
                                   struct iccl_backend **backend)
{
    static const struct iccl_backend_ops ops = {
        "native", ICCL_GROUPS_IN_TURN, iccl_native_start, iccl_native_poll, iccl_native_inspect,
        NULL,     native_fail,         native_close};
    struct iccl_native *native = calloc(1, sizeof *native);
    if (!native)
        return iccl_boot_exchange(boot, iccl_fail_memory(), (struct iccl_blob){0},
                                  team->settings.timeout, NULL);
    native->backend.ops = &ops;
    native->backend.team = team;
    iccl_native_offer_late_diagnosis(native);
    infinicclResult_t own = infinicclSuccess, result = meet(native, boot, &own);
    if (result == infinicclSuccess)
        result = connect_all(native, boot, own);
    if (result == infinicclSuccess)
        *backend = &native->backend;
    else
        native_close(&native->backend);
    return result;
}
