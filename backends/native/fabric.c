#include "backends/native/fabric.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/localities.h"
#include "common/util/log.h"
#include "devices/cpu/kernels/kernels.h"

/* The rank's TCP address follows if there are several nodes, and then the localities. */
struct first_info {
    _Alignas(16) struct iccl_tuning tuning;
    struct iccl_neighbour_info neighbour;
    size_t locality_bytes;
};

/* The rank's UCX address follows, if it has one, and then the text of its warning. */
struct second_info {
    _Alignas(16) unsigned access;
    uint32_t warning_bytes;
    uint64_t journal;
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
    int *node_of = calloc(1, (team->size + fabric->size) * sizeof *node_of +
                                 team->size * sizeof(struct iccl_locality));
    if (!node_of)
        return iccl_fail_memory();
    int *numbers = node_of + team->size; /* by leader, from 1 */
    struct iccl_locality *localities = fabric->localities ? (void *)(numbers + fabric->size) : NULL;
    for (int rank = 0, nodes = 0; rank < team->size; rank++) {
        int *number = &numbers[fabric->leader_of[team->members[rank]->world_rank]];
        *number = *number ? *number : ++nodes;
        node_of[rank] = *number - 1;
        if (localities)
            localities[rank] = fabric->localities[team->members[rank]->world_rank];
    }
    infinicclResult_t result =
        iccl_layout_init(layout, team->rank, team->size, node_of, localities);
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
    if (result == infinicclSuccess)
        team->world->told_of_loss =
            &iccl_segment_head(&fabric->neighbours.shm->segment)->told_of_loss;
    return result;
}

static struct iccl_blob localities_in(struct iccl_blob blob)
{
    const struct first_info *info = blob.data;
    const size_t bytes = iccl_min(info->locality_bytes, blob.bytes - sizeof *info);
    return (struct iccl_blob){(const char *)blob.data + blob.bytes - bytes, bytes};
}

static infinicclResult_t learn_localities(struct iccl_fabric *fabric, const struct iccl_team *team,
                                          struct iccl_layout *layout, const struct iccl_blob *infos)
{
    for (int node = 0; node < layout->nodes; node++) {
        const struct iccl_blob told = localities_in(infos[iccl_layout_rank(layout, node, 0)]);
        ICCL_TRY(iccl_localities_learn(layout, node, told, &fabric->localities));
    }
    if (!fabric->localities)
        return infinicclSuccess;
    iccl_layout_release(layout);
    return iccl_fabric_lay_out(fabric, team, layout);
}

static infinicclResult_t join_network(struct iccl_fabric *fabric, const struct iccl_team *team,
                                      const struct iccl_layout *layout,
                                      const struct iccl_blob *infos)
{
    for (int rank = 0; rank < team->size; rank++) {
        const struct first_info *info = infos[rank].data;
        const size_t bytes = infos[rank].bytes - sizeof *info - localities_in(infos[rank]).bytes;
        if (layout->node_of[rank] != layout->node)
            ICCL_TRY(iccl_network_learn(fabric->network, (struct iccl_blob){info + 1, bytes},
                                        &fabric->connections[rank]));
    }
    const int next = iccl_layout_rank(layout, (layout->node + 1) % layout->nodes, 0);
    return iccl_network_choose(fabric->network, team, fabric->connections[next], &fabric->choice);
}

/* The caller frees the blob. */
static infinicclResult_t introduce(struct iccl_fabric *fabric, const struct iccl_team *team,
                                   const struct iccl_layout *layout, struct iccl_blob *blob)
{
    struct iccl_blob address = {"", 0};
    if (layout->nodes > 1) {
        ICCL_TRY(iccl_network_find(team, &fabric->network));
        address = iccl_network_address(fabric->network);
    }
    const size_t located = iccl_localities_bytes(team, layout);
    const size_t bytes = sizeof(struct first_info) + address.bytes + located;
    struct first_info *info = calloc(1, bytes);
    if (!info)
        return iccl_fail_memory();
    *blob = (struct iccl_blob){info, bytes};
    memcpy(info + 1, address.data, address.bytes);
    if ((info->locality_bytes = located))
        ICCL_TRY(iccl_localities_describe(team, layout, (char *)(info + 1) + address.bytes));
    info->tuning = iccl_default_tuning;
    if (!team->rank && strcmp(team->settings.tuning, "none") != 0)
        ICCL_TRY(iccl_tuning_read(team->settings.tuning, &info->tuning));
    return iccl_neighbours_prepare(&fabric->neighbours, layout, &info->neighbour);
}

infinicclResult_t iccl_fabric_meet(struct iccl_fabric *fabric, const struct iccl_team *team,
                                   struct iccl_layout *layout, struct iccl_boot *boot,
                                   infinicclResult_t *own)
{
    struct iccl_blob mine = {0}, *infos;
    infinicclResult_t status = *own;
    if (status == infinicclSuccess)
        status = introduce(fabric, team, layout, &mine);
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &infos);
    free((void *)mine.data);
    if (status == infinicclSuccess)
        status = iccl_check_blob_sizes(team, infos, sizeof(struct first_info));
    if (status == infinicclSuccess) {
        memcpy(&fabric->tuning, infos[0].data, sizeof fabric->tuning);
        *own = join_node(fabric, team, layout, infos);
        if (*own == infinicclSuccess && layout->nodes > 1)
            *own = join_network(fabric, team, layout, infos);
        if (*own == infinicclSuccess)
            *own =
                iccl_store_open(team,
                                &(struct iccl_store_setup){&fabric->neighbours, layout->local_count,
                                                           fabric->network, fabric->connections},
                                &fabric->store, &fabric->journal);
        if (*own == infinicclSuccess)
            *own = learn_localities(fabric, team, layout, infos);
    }
    free(infos);
    return status;
}

infinicclResult_t iccl_fabric_describe(const struct iccl_fabric *fabric, size_t skip,
                                       struct iccl_blob *blob)
{
    const struct iccl_blob address = fabric->choice.ucx_address;
    const char *warning = fabric->network ? fabric->choice.warning : "";
    size_t bytes = skip + sizeof(struct second_info) + address.bytes + strlen(warning);
    char *data = calloc(1, bytes);
    if (!data)
        return iccl_fail_memory();
    struct second_info *info = (struct second_info *)(data + skip);
    info->access = fabric->neighbours.access;
    info->journal = fabric->journal;
    info->warning_bytes = strlen(warning);
    if (address.bytes)
        memcpy(info + 1, address.data, address.bytes);
    memcpy(data + bytes - info->warning_bytes, warning, info->warning_bytes);
    *blob = (struct iccl_blob){data, bytes};
    return infinicclSuccess;
}

/* Once for the job. `apart` is a rank whose namespaces keep it from its neighbour's memory, or -1.
 */
static void warn_of_containers(const struct iccl_fabric *fabric, const struct iccl_team *team,
                               int apart)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const int *sorted = fabric->leader_of + team->size;
    int i = 1;
    while (i < team->size &&
           (strcmp(team->members[sorted[i - 1]]->node, team->members[sorted[i]]->node) != 0 ||
            team->members[sorted[i - 1]]->kernel != team->members[sorted[i]]->kernel ||
            iccl_team_same_node(team, sorted[i - 1], sorted[i])))
        i++;
    if ((i == team->size && apart < 0) || atomic_flag_test_and_set(&warned))
        return;
    if (i < team->size)
        iccl_log(ICCL_LOG_WARN,
                 "the ranks on %s are in different network namespaces, so they use TCP, not shared "
                 "memory; give their containers the host's network",
                 team->members[sorted[i]]->node);
    else
        iccl_log(ICCL_LOG_WARN,
                 "the ranks on %s are in different user or PID namespaces and cannot read each "
                 "other's memory, so large calls are slower; give them one container, as with "
                 "`apptainer exec --sharens`",
                 team->members[apart]->node);
}

infinicclResult_t iccl_fabric_connect(struct iccl_fabric *fabric, const struct iccl_team *team,
                                      const struct iccl_layout *layout,
                                      const struct iccl_blob *blobs, size_t skip)
{
    const size_t head = skip + sizeof(struct second_info);
    ICCL_TRY(iccl_check_blob_sizes(team, blobs, head));
    bool warns = team->rank == 0; /* once for the job, as most nodes would say the same */
    int apart = -1;
    for (int rank = 0; rank < team->size; rank++) {
        const struct second_info *info = (const void *)((const char *)blobs[rank].data + skip);
        const size_t rest = blobs[rank].bytes - head, text = iccl_min(info->warning_bytes, rest);
        if (text && warns)
            iccl_log(ICCL_LOG_WARN,
                     ICCL_RANK_FORMAT " uses TCP, not RDMA: %.*s; --iccl-transport=tcp says that "
                                      "this is meant",
                     ICCL_RANK(team, rank), (int)text, (const char *)(info + 1) + rest - text);
        warns &= !text;
        if (apart < 0 && !(info->access & (ICCL_MAY_READ | ICCL_SAME_NAMESPACES)))
            apart = rank;
        if (layout->node_of[rank] == layout->node) {
            fabric->neighbours.access &= info->access;
            ICCL_TRY(iccl_store_connect(fabric->store, rank, info->journal));
        } else {
            ICCL_TRY(iccl_network_learn_ucx(fabric->network, fabric->connections[rank],
                                            (struct iccl_blob){info + 1, rest - text}));
        }
    }
    if (team->rank == 0)
        warn_of_containers(fabric, team, apart);
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             "native backend on %d node%s: %s kernels; process_vm_readv is %s on %s", layout->nodes,
             layout->nodes == 1 ? "" : "s", iccl_kernel_set(0)->name,
             fabric->neighbours.access & ICCL_MAY_READ ? "allowed" : "denied",
             team->members[team->rank]->node);
    for (int depth = 1; depth <= layout->domains.depth; depth++)
        iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
                 "collectives on %s have a level for a socket, NUMA node or cache with %d ranks",
                 team->members[team->rank]->node, layout->domains.own[depth].count);
    return infinicclSuccess;
}

void iccl_fabric_release(struct iccl_fabric *fabric)
{
    if (!fabric)
        return;
    iccl_store_close(fabric->store);
    if (fabric->network)
        iccl_network_leave(fabric->network, fabric->connections, fabric->size);
    iccl_neighbours_release(&fabric->neighbours);
    free(fabric->localities);
    free(fabric->connections);
    free(fabric->leader_of);
    free(fabric);
}
