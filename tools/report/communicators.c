/* What the traces together know of each communicator: its name, and where its ranks are. */
#include "tools/report/run.h"

static uint64_t place_key(uint64_t id, int rank)
{
    return mix(mix(0, id), (uint64_t)rank);
}

void communicators_find(struct run *run)
{
    struct map nodes_seen = {.value_size = sizeof(bool)};
    run->communicators.value_size = sizeof(struct communicator);
    run->member_nodes.value_size = sizeof(size_t);
    for (const struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        for (size_t i = 0; i < trace->comm_count; i++) {
            const struct iccl_trace_comm *comm = &trace->comms[i];
            struct communicator *known = map_add(&run->communicators, mix(0, comm->id));
            const char *name = trace->comm_names[i].name;
            if (!known->name || (*name && (!*known->name || comm->rank < known->namer))) {
                known->name = name;
                known->namer = comm->rank;
            }
            known->nodes += map_insert(&nodes_seen, place_key(comm->id, (int)trace->node));
            *(size_t *)map_add(&run->member_nodes, place_key(comm->id, comm->rank)) = trace->node;
        }
    }
    map_free(&nodes_seen);
}

const struct communicator *communicators_get(const struct run *run,
                                             const struct iccl_trace_comm *comm)
{
    return map_find(&run->communicators, mix(0, comm->id));
}

bool communicators_cross(const struct run *run, const struct member *member)
{
    const struct iccl_trace_comm *comm = member->comm;
    if (!comm || communicators_get(run, comm)->nodes < 2)
        return false;
    if (iccl_kind_is_collective(iccl_signature_kind(&member->signature)))
        return true;
    const size_t *own = map_find(&run->member_nodes, place_key(comm->id, comm->rank));
    const size_t *peer =
        map_find(&run->member_nodes, place_key(comm->id, iccl_signature_root(&member->signature)));
    return !peer || *peer != *own;
}
