/* What the ranks of a communicator know of each other. Every backend starts from it. */
#ifndef ICCL_TEAM_H
#define ICCL_TEAM_H

#include <sched.h>
#include <stdatomic.h>

#include "devices/device.h"
#include "devices/topology/adapters.h"
#include "pmix/boot.h"

/* What each rank publishes at start. The pointers last as long as its world. */
struct iccl_member {
    int world_rank;
    int task; /* Slurm's number for it, or -1 */
    char node[ICCL_NODE_MAX];
    uint64_t kernel;  /* the same for ranks that share CPUs, as test nodes do */
    uint64_t process; /* the same for ranks that are threads of one */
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

/* The ranks that CommInitAll or CommInitRank brought together. All teams split from them share it.
 */
struct iccl_world {
    atomic_int users;
    int size;
    struct iccl_blob *infos; /* what the members point into */
    /* How the native backend reaches the members, from when it has first been opened among all. */
    struct iccl_fabric *fabric;
    void (*release_fabric)(struct iccl_fabric *fabric);
    struct iccl_store *store;  /* the fabric's; NULL on the MPI backends */
    atomic_bool *told_of_loss; /* in the fabric's shared memory; see lossy_notice.h */
    struct iccl_member members[];
};

struct iccl_team {
    int rank, size;
    uint64_t id; /* the same on all ranks, and on no other communicator */
    struct iccl_world *world;
    const struct iccl_member **members;
    const struct iccl_team *whole;    /* if this is only an island of it; messages use its ranks */
    const struct iccl_device *device; /* this rank's runtime */
    /* See iccl_team_find_sharing. */
    int sharing[ICCL_DEVICES][2], sliced[ICCL_DEVICES][2], hidden[ICCL_DEVICES][2];
    bool oversubscribed; /* ranks outnumber their CPUs here, so spinning would only delay them */
    atomic_bool aborted; /* set from any thread; ends the calls that are waiting */

    /* What the team's backends ask of the loop that drives them. */
    bool callers_only; /* never advance it on a thread that is not in one of its calls or waits */
    bool needs_watch;  /* inspect it now and then, though no call runs, until this is cleared */
    atomic_bool defers_exit; /* other ranks wait for what its inspection does */
    /* What the thread that has started calls is to enqueue; see stream_work.h. */
    struct iccl_stream_work *stream_work;
    struct iccl_group_launch *launch;
    bool launch_waits;      /* there will be a `launch`, after more polls */
    uint64_t network_nap;   /* from `arm`: the network needs no look for so long */
    atomic_uint in_library; /* odd while a poll is in a vendor's library, which may block */

    struct iccl_settings settings;
};

/* Gives a team that has its rank and size a world of its own, whose members are yet to be filled
 * in. */
infinicclResult_t iccl_team_init(struct iccl_team *team);
/* Once they are: finds which ranks share CPUs and GPUs. */
infinicclResult_t iccl_team_study(struct iccl_team *team);
/*
 * Makes the team of `size` of the parent's ranks, this one among them, with no exchange. `salt` is
 * the same on all of them, and differs for every other team that is derived from this parent.
 */
infinicclResult_t iccl_team_derive(struct iccl_team *team, const struct iccl_team *parent,
                                   const int *ranks, int size, uint64_t salt);
uint64_t iccl_team_derived_id(const struct iccl_team *parent, uint64_t salt);
/* Takes a team of zeros, or one whose making has failed. */
void iccl_team_release(struct iccl_team *team);

/* Of a rank that has one. */
static inline iccl_pci iccl_member_gpu(const struct iccl_member *member)
{
    return member->visible[member->device_index];
}

/* Whether any rank has a GPU. */
bool iccl_team_has_devices(const struct iccl_team *team);

/* Whether another thread of this process is a rank on the same GPU, and so may share a stream. */
bool iccl_team_shares_streams(const struct iccl_team *team);

/* Whether two ranks can share memory. */
bool iccl_team_same_node(const struct iccl_team *team, int a, int b);
/* Whether they draw on the same devices, even from two containers. */
bool iccl_team_same_machine(const struct iccl_team *team, int a, int b);

/*
 * Whether two ranks of `vendor`, or for ICCL_DEVICE_AUTO of any, use one GPU; `pair` gets them.
 * All ranks get the same answer, at no cost.
 */
bool iccl_team_find_sharing(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2]);
/* Likewise, whether they use two MIG instances of one. */
bool iccl_team_find_sliced(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2]);
/*
 * Likewise, whether a device cgroup or a container keeps pair[0] from the GPU of pair[1] on its
 * node. A visible-devices variable alone does not count, as the driver still reaches that GPU.
 */
bool iccl_team_find_hidden(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2]);

/* The RDMA ports that fall to a rank, with commas between; "" if placement chose none. */
#define ICCL_SHARE_MAX ((size_t)ICCL_RAILS * ICCL_ADAPTER_NAME_MAX)
void iccl_team_adapters(const struct iccl_team *team, int rank, char share[ICCL_SHARE_MAX]);

/* "rank 3 on n1", or in a split where that differs, "rank 3 (world rank 0) on n1". */
struct iccl_rank_text {
    char text[ICCL_NODE_MAX + 48];
};
struct iccl_rank_text iccl_team_name_rank(const struct iccl_team *team, int rank);
#define ICCL_RANK_FORMAT "%s"
#define ICCL_RANK(team, who) iccl_team_name_rank(team, who).text

#endif
