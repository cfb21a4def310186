/*
 * Links to ranks on other nodes, over UCX, each connected when it is first used.
 *
 * Calls progress in the caller's thread. Between calls a helper thread looks in a few times a
 * second, so that a rank that is computing still accepts connections and says where it is.
 */
#ifndef ICCL_NATIVE_NET_H
#define ICCL_NATIVE_NET_H

#include "backends/native/coder.h"
#include "backends/native/link.h"
#include "backends/native/rank_status.h"
#include "backends/team.h"

struct iccl_net;
struct iccl_node;

/* Links, and all of these but `fail` and `close`, are used only between `lock` and `unlock`. */
struct iccl_net_ops {
    void (*lock)(struct iccl_net *net);
    void (*unlock)(struct iccl_net *net);
    void (*progress)(struct iccl_net *net);
    /* Fills `links` for a rank on another node. */
    infinicclResult_t (*connect)(struct iccl_net *net, int rank, struct iccl_links *links);

    /* Asks a rank where it is, unless it was asked after `not_since`. */
    void (*ask)(struct iccl_net *net, int rank, uint64_t not_since);
    /* Its latest answer, if one came after `since`. */
    const struct iccl_status_report *(*answer)(struct iccl_net *net, int rank, uint64_t since);
    /* How a rank went away, as the end of a sentence; NULL if it has not been seen to. */
    const char *(*gone)(struct iccl_net *net, int rank);

    /* Passes the node's alarm on to every rank in contact, and drops all transfers. */
    void (*fail)(struct iccl_net *net);
    void (*close)(struct iccl_net *net);
};

struct iccl_net {
    const struct iccl_net_ops *ops;
    struct iccl_blob address; /* for the other ranks */
    /*
     * Takes over `addresses`, which came from an exchange. Each rank's blob has its address after
     * `skip` bytes.
     */
    infinicclResult_t (*start)(struct iccl_net *net, struct iccl_blob *addresses, size_t skip);
};

struct iccl_net_setup {
    const struct iccl_team *team;
    const char *devices; /* in UCX's spelling; NULL leaves the choice to UCX */
    uint64_t key;        /* the communicator's; a message without it is dropped */
    const struct iccl_rank_status *rank_status;
    struct iccl_alarm *alarm;
    struct iccl_coder *coder; /* its policy is touched only under the lock */
    const struct iccl_node *node;
};

/* Whether UCX was built in, and loads. */
infinicclResult_t iccl_net_load(void);

/* NotSupported in a build without UCX. `*net` needs closing whenever it is set. */
infinicclResult_t iccl_net_open(const struct iccl_net_setup *setup, struct iccl_net **net);

#endif
