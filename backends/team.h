/* What the ranks of a communicator know of each other. Every backend starts from it. */
#ifndef ICCL_TEAM_H
#define ICCL_TEAM_H

#include <sched.h>
#include <stdatomic.h>

#include "devices/device.h"
#include "pmix/boot.h"

/* The card that each rank publishes at start. */
struct iccl_member {
    char node[ICCL_NODE_MAX];
    uint64_t kernel;  /* the same for ranks that share CPUs, as test nodes do */
    uint64_t network; /* the same for ranks that share a kernel and a network namespace */
    cpu_set_t cpus;
    enum iccl_device_id vendor;   /* never ICCL_DEVICE_AUTO */
    int device_index;             /* among those that the rank sees; -1 for the CPU */
    char bus_id[ICCL_BUS_ID_MAX]; /* of that device; "" for the CPU */
};

struct iccl_team {
    int rank, size;
    struct iccl_member *members;
    struct iccl_settings settings;
    const struct iccl_device *device; /* this rank's runtime */
    bool crowded;        /* ranks outnumber their CPUs here, so spinning would only delay them */
    atomic_bool aborted; /* set from any thread; ends the call that is waiting */
};

/*
 * Collective: exchanges cards, and checks that all ranks have the same release and agree on the
 * settings that they must. `status` is this rank's failure so far, which the others then learn.
 */
infinicclResult_t iccl_team_form(struct iccl_team *team, struct iccl_boot *boot,
                                 infinicclResult_t status);
void iccl_team_release(struct iccl_team *team);

/* Whether two ranks can share memory. */
bool iccl_team_same_node(const struct iccl_team *team, int a, int b);

/* The arguments for ICCL_RANK_FORMAT. */
#define ICCL_RANK_FORMAT "rank %d on %s"
#define ICCL_RANK(team, who) (who), (team)->members[who].node

#endif
