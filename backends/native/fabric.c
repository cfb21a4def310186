#include "backends/native/fabric.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/ucx/interfaces.h"
#include "common/util/log.h"
#include "devices/cpu/kernels/kernels.h"

struct first_info {
    struct iccl_tuning tuning;
    struct iccl_neighbour_info neighbour;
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

infinicclResult_t iccl_fabric_make(const struct iccl_team *team, struct iccl_fabric **out)
{
    struct iccl_fabric *fabric = *out = malloc(sizeof *fabric);
    if (!fabric)
        return iccl_fail_memory();
    *fabric = (struct iccl_fabric){.size = team->size,
                                   .leader_of = calloc(team->size, 2 * sizeof(int)),
                                   .neighbours = ICCL_NEIGHBOURS_INIT,
                                   .connections = calloc(team->size, sizeof(void *))};
    if (!fabric->leader_of || !fabric->connections)
        return iccl_fail_memory();
    int *sorted = fabric->leader_of + team->size;
    for (int rank = 0; rank < team->size; rank++)
        sorted[rank] = fabric->leader_of[rank] = rank;
    qsort_r(sorted, team->size, sizeof *sorted, compare_ranks, team->members);
    /* Only the network compresses, so to compress everywhere each rank counts as a node. */
    for (int i = 1; i < team->size && team->settings.compress_when != ICCL_COMPRESS_EVERYWHERE; i++)
        if (iccl_team_same_node(team, sorted[i - 1], sorted[i]))
            fabric->leader_of[sorted[i]] = fabric->leader_of[sorted[i - 1]];
    return infinicclSuccess;
}

/* Nodes are numbered in the order of their lowest ranks. */
infinicclResult_t iccl_fabric_lay_out(const struct iccl_fabric *fabric,
                                      const struct iccl_team *team, struct iccl_layout *layout)
{
    int *node_of = calloc(team->size + fabric->size, sizeof *node_of);
    if (!node_of)
        return iccl_fail_memory();
    int *numbers = node_of + team->size; /* by leader, from 1 */
    for (int rank = 0, nodes = 0; rank < team->size; rank++) {
        int *number = &numbers[fabric->leader_of[team->members[rank]->world_rank]];
        *number = *number ? *number : ++nodes;
        node_of[rank] = *number - 1;
    }
    infinicclResult_t result = iccl_layout_init(layout, team->rank, team->size, node_of);
    free(node_of);
    return result;
}

infinicclResult_t iccl_check_blob_sizes(const struct iccl_team *team, const struct iccl_blob *blobs,
                                        size_t least)
{
    for (int rank = 0; rank < team->size; rank++)
        if (blobs[rank].bytes < least)
            return iccl_fail(infinicclInternalError, ICCL_RANK_FORMAT " sent damaged peer info",
                             ICCL_RANK(team, rank));
    return infinicclSuccess;
}

static infinicclResult_t join_node(struct iccl_fabric *fabric, const struct iccl_team *team,
                                   const struct iccl_layout *layout, const struct iccl_blob *infos)
{
    struct iccl_neighbour_info *local = malloc(layout->local_count * sizeof *local);
    if (!local)
        return iccl_fail_memory();
    for (int i = 0; i < layout->local_count; i++) {
        const struct first_info *info = infos[iccl_layout_rank(layout, layout->node, i)].data;
        local[i] = info->neighbour;
    }
    infinicclResult_t result =
        iccl_neighbours_join(&fabric->neighbours, layout, local, team->settings.timeout);
    free(local);
    return result;
}

static infinicclResult_t find_network(struct iccl_fabric *fabric, const struct iccl_team *team,
                                      const struct iccl_interfaces *interfaces)
{
    char devices[ICCL_DEVICE_LIST_MAX];
    bool left_to_ucx = strcmp(team->settings.net, "auto") == 0 && getenv("UCX_NET_DEVICES");
    if (!left_to_ucx)
        ICCL_TRY(iccl_interfaces_list(interfaces, team, devices));
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO, ICCL_RANK_FORMAT " uses UCX on %s",
             ICCL_RANK(team, team->rank), left_to_ucx ? "UCX_NET_DEVICES" : devices);
    return iccl_network_find(left_to_ucx ? NULL : devices, &fabric->network);
}

infinicclResult_t iccl_fabric_meet(struct iccl_fabric *fabric, const struct iccl_team *team,
                                   const struct iccl_layout *layout, struct iccl_boot *boot,
                                   infinicclResult_t *own)
{
    const size_t skip = offsetof(struct first_info, interfaces);
    struct iccl_interfaces interfaces = {.listener = -1};
    struct first_info info;
    memset(&info, 0, sizeof info);
    struct iccl_blob mine = {&info, skip}, *infos;
    infinicclResult_t status = *own;
    info.tuning = iccl_default_tuning;
    if (status == infinicclSuccess && !team->rank && strcmp(team->settings.tuning, "none") != 0)
        status = iccl_tuning_read(team->settings.tuning, &info.tuning);
    if (status == infinicclSuccess)
        status = iccl_neighbours_prepare(&fabric->neighbours, layout, &info.neighbour);
    if (status == infinicclSuccess) {
        mine.bytes += iccl_interfaces_survey(&interfaces, team, layout);
        info.interfaces = interfaces.info;
    }
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &infos);
    if (status == infinicclSuccess)
        status = iccl_check_blob_sizes(team, infos, skip);
    if (status == infinicclSuccess)
        status = iccl_interfaces_try(&interfaces, team, layout, boot, infos, skip);
    if (status == infinicclSuccess) {
        memcpy(&fabric->tuning, infos[0].data, sizeof fabric->tuning);
        *own = join_node(fabric, team, layout, infos);
        if (*own == infinicclSuccess && layout->nodes > 1)
            *own = find_network(fabric, team, &interfaces);
    }
    iccl_interfaces_release(&interfaces);
    free(infos);
    return status;
}

infinicclResult_t iccl_fabric_describe(const struct iccl_fabric *fabric, size_t skip,
                                       struct iccl_blob *blob)
{
    struct iccl_blob address = fabric->network ? fabric->network->address : (struct iccl_blob){0};
    size_t bytes = skip + sizeof(struct second_info) + address.bytes;
    char *data = calloc(1, bytes);
    if (!data)
        return iccl_fail_memory();
    struct second_info *info = (struct second_info *)(data + skip);
    info->access = fabric->neighbours.access;
    if (address.bytes)
        memcpy(info + 1, address.data, address.bytes);
    *blob = (struct iccl_blob){data, bytes};
    return infinicclSuccess;
}

infinicclResult_t iccl_fabric_connect(struct iccl_fabric *fabric, const struct iccl_team *team,
                                      const struct iccl_layout *layout,
                                      const struct iccl_blob *blobs, size_t skip)
{
    const size_t head = skip + sizeof(struct second_info);
    ICCL_TRY(iccl_check_blob_sizes(team, blobs, head));
    for (int rank = 0; rank < team->size; rank++) {
        const struct second_info *info = (const void *)((const char *)blobs[rank].data + skip);
        if (layout->node_of[rank] == layout->node)
            fabric->neighbours.access &= info->access;
        else
            ICCL_TRY(fabric->network->ops->learn(
                fabric->network, (struct iccl_blob){info + 1, blobs[rank].bytes - head},
                &fabric->connections[rank]));
    }
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             "native backend on %d node%s: %s kernels; process_vm_readv is %s on %s", layout->nodes,
             layout->nodes == 1 ? "" : "s", iccl_kernel_set(0)->name,
             fabric->neighbours.access & ICCL_MAY_READ ? "allowed" : "denied",
             team->members[team->rank]->node);
    return infinicclSuccess;
}

void iccl_fabric_release(struct iccl_fabric *fabric)
{
    if (!fabric)
        return;
    if (fabric->network) {
        fabric->network->ops->forget(fabric->network, fabric->connections, fabric->size);
        iccl_context_drop(&fabric->network->resource);
    }
    iccl_neighbours_release(&fabric->neighbours);
    free(fabric->connections);
    free(fabric->leader_of);
    free(fabric);
}
