/*
 * Bootstrap: who is in a job, and an allgather of bytes among them. It serves start-up only.
 *
 * A bootstrap serves one thread at a time. Time-outs are in nanoseconds, and 0 means never.
 */
#ifndef ICCL_BOOT_H
#define ICCL_BOOT_H

#include <stdint.h>

#include "common/settings/settings.h"
#include "infiniccl/infiniccl.h"

#define ICCL_NODE_MAX 72                /* a node's name, with its NUL */
#define ICCL_RANKS_MAX (1 << 20)        /* in one job or communicator */
#define ICCL_BLOB_MAX ((size_t)1 << 20) /* what one rank may add to one allgather */

struct iccl_blob {
    const void *data; /* aligned for any type */
    size_t bytes;
};

struct iccl_boot {
    const char *method; /* for messages: "PMIx", "unique id", ... */
    int rank, size;
    int local_rank;           /* among the ranks on this node */
    char node[ICCL_NODE_MAX]; /* the launcher's name for this node */
    /* Unless 0, the time-out of a rank that has only a RemoteError to pass on. */
    uint64_t timeout_after_loss;

    /*
     * Collective; blobs may differ in size. `*all` becomes an array of `size` blobs, in one
     * allocation with their data, which the caller frees. A rank that dies or has not come by the
     * time-out is RemoteError, and the message names it.
     */
    infinicclResult_t (*allgather)(struct iccl_boot *boot, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all);
    void (*release)(struct iccl_boot *boot); /* may be NULL */
    void (*close)(struct iccl_boot *boot);
};

/*
 * Collective. Lets go of the launcher until the next allgather. Call it before MPI starts, and
 * before the program goes on.
 */
static inline void iccl_boot_release(struct iccl_boot *boot)
{
    if (boot->release)
        boot->release(boot);
}

/*
 * An allgather through which one rank's failure reaches the others, so that nobody waits for it.
 * A rank whose `status` is not Success gets that back, with its own message untouched. The others
 * then get RemoteError with the name and the message of the lowest such rank.
 * `all` may be NULL if only the agreement matters; after a failure `*all` is NULL.
 */
infinicclResult_t iccl_boot_exchange(struct iccl_boot *boot, infinicclResult_t status,
                                     struct iccl_blob mine, uint64_t timeout,
                                     struct iccl_blob **all);

/* Copies `count` blobs that lie anywhere into the form that allgather returns. */
infinicclResult_t iccl_blobs_copy(const struct iccl_blob *blobs, int count, struct iccl_blob **all);

/* Slurm's name for this node if there is one, else the host name. */
void iccl_boot_node_name(char node[ICCL_NODE_MAX]);

/*
 * A way to find the job that a launcher started. If it does not apply to this process it returns
 * Success with `*boot` NULL, and says why at log level debug. A process opens its job once and
 * keeps it until it exits.
 */
typedef infinicclResult_t iccl_boot_method(const struct iccl_settings *settings,
                                           struct iccl_boot **boot);

/* In the order to try them. The last always applies or fails. */
iccl_boot_method iccl_boot_open_pmix;
iccl_boot_method iccl_boot_open_environment;
iccl_boot_method iccl_boot_open_mpi;
iccl_boot_method iccl_boot_open_alone;

/* The unique id. Joining blocks until all `size` ranks have come. Both are thread-safe. */
infinicclResult_t iccl_boot_make_id(const struct iccl_settings *settings, infinicclUniqueId *id);
infinicclResult_t iccl_boot_join_id(const struct iccl_settings *settings,
                                    const infinicclUniqueId *id, int rank, int size,
                                    struct iccl_boot **boot);

#endif
