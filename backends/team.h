/* What the ranks of a communicator know of each other. Every backend starts from it. */
#ifndef ICCL_TEAM_H
#define ICCL_TEAM_H

#include <sched.h>
#include <stdatomic.h>

#include "devices/device.h"
#include "devices/topology/adapters.h"
#include "pmix/boot.h"

/* The info that each rank publishes at start. The pointers last as long as the team. */
struct iccl_member {
    char node[ICCL_NODE_MAX];
    uint64_t kernel;  /* the same for ranks that share CPUs, as test nodes do */
    uint64_t nonce;   /* makes the team's id */
    uint64_t network; /* the same for ranks that share a kernel and a network namespace */
    cpu_set_t cpus;
    int numa;                     /* the node that holds those CPUs; -1 for several */
    enum iccl_device_id vendor;   /* never ICCL_DEVICE_AUTO */
    int device_index;             /* among those that the rank sees; -1 for the CPU */
    char bus_id[ICCL_BUS_ID_MAX]; /* of that device; "" for the CPU */
    int visible_count;
    const iccl_pci *visible;
    uint64_t device_files; /* see iccl_access_survey */
    const char *adapters;  /* those that are equally nearest; see iccl_team_adapters */
};

struct iccl_team {
    int rank, size;
    uint64_t id; /* the same on all ranks, and on no other communicator */
    struct iccl_member *members;
    struct iccl_blob *infos; /* what the members point into */
    struct iccl_settings settings;
    const struct iccl_device *device;                      /* this rank's runtime */
    int sharing[ICCL_DEVICES][2], hidden[ICCL_DEVICES][2]; /* see iccl_team_find_sharing */
    bool oversubscribed; /* ranks outnumber their CPUs here, so spinning would only delay them */
    atomic_bool aborted; /* set from any thread; ends the call that is waiting */
};

/*
 * Collective: exchanges infos, and checks that all ranks have the same release and agree on the
 * settings that they must. `status` is this rank's failure so far, which the others then learn.
 * The caller has set `settings` and `device`; the rank takes the thread's current device.
 */
infinicclResult_t iccl_team_form(struct iccl_team *team, struct iccl_boot *boot,
                                 infinicclResult_t status);

/*
 * The same, but a rank with a GPU is placed: it takes device `*index`, or for NULL the one that
 * falls to it on its node, makes that current, and moves the thread near it. Costs a second round
 * if there is such a rank.
 */
infinicclResult_t iccl_team_place(struct iccl_team *team, struct iccl_boot *boot,
                                  infinicclResult_t status, const int *index);
void iccl_team_release(struct iccl_team *team);

/* Whether two ranks can share memory. */
bool iccl_team_same_node(const struct iccl_team *team, int a, int b);
/* Whether they draw on the same devices, even from two containers. */
bool iccl_team_same_machine(const struct iccl_team *team, int a, int b);

/*
 * Whether two ranks of `vendor`, or for ICCL_DEVICE_AUTO of any, use one GPU; `pair` gets them.
 * All ranks get the same answer, at no cost.
 */
bool iccl_team_find_sharing(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2]);
/*
 * Likewise, whether a device cgroup or a container keeps pair[0] from the GPU of pair[1] on its
 * node. A visible-devices variable alone does not count, as the driver still reaches that GPU.
 */
bool iccl_team_find_hidden(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2]);

/* The RDMA ports that fall to a rank, with commas between; "" if placement chose none. */
#define ICCL_SHARE_MAX ((size_t)ICCL_RAILS * ICCL_ADAPTER_NAME_MAX)
void iccl_team_adapters(const struct iccl_team *team, int rank, char share[ICCL_SHARE_MAX]);

/* The arguments for ICCL_RANK_FORMAT. */
#define ICCL_RANK_FORMAT "rank %d on %s"
#define ICCL_RANK(team, who) (who), (team)->members[who].node

#endif
