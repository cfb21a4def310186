/*
 * Links to ranks on other nodes, over UCX. The context has one worker, and one connection to each
 * process, made when it is first used. A communicator adds only a channel through them.
 *
 * Whoever advances a call progresses the worker. Between calls the progress thread does, so that a
 * rank that is computing still accepts connections and says where it is.
 */
#ifndef ICCL_NATIVE_NET_H
#define ICCL_NATIVE_NET_H

#include "backends/context.h"
#include "backends/native/coder.h"
#include "backends/native/shm/node.h"

struct iccl_net;
struct iccl_network;
struct iccl_connection;

/* Links, and the ops from `progress` to `gone`, are used only between `lock` and `unlock`. */
struct iccl_net_ops {
    /* Takes over `keys`, which has each rank's. The node is connected. */
    void (*start)(struct iccl_net *net, uint64_t *keys);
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

/* One rank's channel for one communicator. */
struct iccl_net {
    const struct iccl_net_ops *ops;
    uint64_t key;               /* which messages for it carry; nobody can guess it */
    const atomic_bool *awaited; /* the progress thread sleeps on the worker for a request */
    bool only_tcp;
};

struct iccl_net_setup {
    const struct iccl_team *team;
    struct iccl_connection *const *connections; /* by world rank; needed from `start` on */
    struct iccl_coder *coder;                   /* its policy is touched only under the lock */
    const struct iccl_node *node;
};

struct iccl_network_ops {
    /* Makes the caller a user of the connection to the network with that `address`. */
    infinicclResult_t (*learn)(struct iccl_network *network, struct iccl_blob address,
                               struct iccl_connection **connection);
    /* Ends that use. Entries may be NULL. */
    void (*forget)(struct iccl_network *network, struct iccl_connection *const *connections,
                   int count);
    infinicclResult_t (*open)(struct iccl_network *network, const struct iccl_net_setup *setup,
                              struct iccl_net **net);
};

struct iccl_network {
    struct iccl_resource resource;
    const struct iccl_network_ops *ops;
    struct iccl_blob address; /* for the other processes */
};

/* Whether UCX was built in, and loads. */
infinicclResult_t iccl_net_load(void);

/*
 * Makes the caller a user of the context's network on these devices, in UCX's spelling; NULL leaves
 * the choice to UCX. NotSupported in a build without UCX.
 */
infinicclResult_t iccl_network_find(const char *devices, struct iccl_network **network);

#endif
