/* The table of a job's ranks, from the peer info of a real communicator. */
#include "lib/comm.h"
#include "lib/handles.h"
#include "tools/info/info.h"

static json_t *number_or_null(int number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *describe_rank(const struct iccl_comm *comm, int rank)
{
    const struct iccl_member *member = comm->team.members[rank];
    char cpus[4 * CPU_SETSIZE], share[ICCL_SHARE_MAX];
    iccl_cpus_format(&member->cpus, cpus, sizeof cpus);
    iccl_team_adapters(&comm->team, rank, share);
    return json_pack("{si so ss so ss so ss? ss? ss}", "rank", rank, "node",
                     iccl_info_text("%s", member->node), "cpus", cpus, "numa",
                     number_or_null(member->numa), "device", iccl_device_names[member->vendor],
                     "index", number_or_null(member->device_index), "bus",
                     *member->bus_id ? member->bus_id : NULL, "nic", *share ? share : NULL,
                     "backend", comm->backend->ops->name);
}

static void add_note(json_t *report, json_t *text)
{
    json_array_append_new(array_at(report, "notes"), json_pack("{so}", "note", text));
}

static void describe_team(json_t *report, const struct iccl_comm *comm)
{
    const struct iccl_team *team = &comm->team;
    json_t *table = array_at(report, "ranks");
    for (int rank = 0; rank < team->size; rank++)
        json_array_append_new(table, describe_rank(comm, rank));
    int pair[2];
    if (iccl_team_find_sharing(team, ICCL_DEVICE_AUTO, pair))
        add_note(report, iccl_info_text("rank %d shares a GPU with " ICCL_RANK_FORMAT
                                        "; for one each, use --gpus-per-node or --ntasks-per-node",
                                        pair[0], ICCL_RANK(team, pair[1])));
    if (iccl_team_find_hidden(team, ICCL_DEVICE_AUTO, pair))
        add_note(report, iccl_info_text("rank %d is kept from the GPU of " ICCL_RANK_FORMAT
                                        "; use --gpus-per-node or --gpu-bind=none",
                                        pair[0], ICCL_RANK(team, pair[1])));
}

bool iccl_info_ranks(json_t *report)
{
    infinicclComm_t handle = NULL;
    struct iccl_comm *comm;
    if (infinicclCommInitAll(&handle, 0, NULL) != infinicclSuccess ||
        iccl_comm_enter(handle, &comm) != infinicclSuccess)
        return false;
    if (comm->team.rank == 0)
        describe_team(report, comm);
    iccl_handle_leave(handle);
    return infinicclCommDestroy(handle) == infinicclSuccess;
}
