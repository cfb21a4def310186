/*
 * Links to ranks on other nodes. The context has one *network*: the TCP transport, and UCX where
 * that is to carry the data. A communicator adds only a *channel* through it.
 *
 * Whoever advances a call progresses the network. Between calls the progress thread does, so that a
 * rank that is computing still accepts connections and says where it is.
 */
#ifndef ICCL_NATIVE_NET_H
#define ICCL_NATIVE_NET_H

#include <pthread.h>

#include "backends/context.h"
#include "backends/native/coder.h"
#include "backends/native/shm/node.h"

struct iccl_network;
struct iccl_tcp_endpoint;

/*
 * The ranks of a world start with two exchanges: of TCP addresses, and then of UCX addresses. Each
 * of these functions takes the network's lock itself.
 */

/* Makes the caller a user of the context's network, until iccl_network_leave. */
infinicclResult_t iccl_network_find(const struct iccl_team *team, struct iccl_network **network);
struct iccl_blob iccl_network_address(const struct iccl_network *network);
/* Makes the caller a user of the connection to the process with that `address`. */
infinicclResult_t iccl_network_learn(struct iccl_network *network, struct iccl_blob address,
                                     struct iccl_tcp_endpoint **connection);

struct iccl_network_choice {
    struct iccl_blob ucx_address; /* empty if TCP carries the data */
    const char *warning;          /* why RDMA is not used although it might be expected; or "" */
};

/* Starts UCX if it is to be used. `example` leads to some other node. Both last as the network. */
infinicclResult_t iccl_network_choose(struct iccl_network *network, const struct iccl_team *team,
                                      const struct iccl_tcp_endpoint *example,
                                      struct iccl_network_choice *choice);
infinicclResult_t iccl_network_learn_ucx(struct iccl_network *network,
                                         struct iccl_tcp_endpoint *connection,
                                         struct iccl_blob address);
/* Ends the use of the network and of these connections, of which any may be NULL. */
void iccl_network_leave(struct iccl_network *network, struct iccl_tcp_endpoint *const *connections,
                        int count);

/* For people. */
struct iccl_path_report {
    char transport[176]; /* "tcp", or UCX's lanes */
    char addresses[144]; /* of the TCP connection */
    int mtu;             /* likewise */
};

/* Leaves the report alone unless the connection is open. */
void iccl_network_report_path(struct iccl_network *network,
                              const struct iccl_tcp_endpoint *connection,
                              struct iccl_path_report *report);

/* What callers see of one rank's channel for one communicator. */
struct iccl_net {
    pthread_mutex_t *lock;      /* the network's */
    uint64_t key;               /* which messages for it carry; nobody can guess it */
    const atomic_bool *awaited; /* the progress thread sleeps on the network for a request */
    bool only_tcp;              /* our own, with no UCX */
};

struct iccl_net_setup {
    const struct iccl_team *team;
    struct iccl_tcp_endpoint *const *connections; /* by world rank */
    struct iccl_coder *coder;                     /* its policy is touched only under the lock */
    const struct iccl_node *node;
};

/* These four take the lock themselves. */
infinicclResult_t iccl_net_open(struct iccl_network *network, const struct iccl_net_setup *setup,
                                struct iccl_net **net);
/* Takes over `keys`, which has each rank's. The node is connected. */
void iccl_net_start(struct iccl_net *net, uint64_t *keys);
/* Passes the node's alarm on to every rank in contact, and drops all transfers. */
void iccl_net_fail(struct iccl_net *net);
void iccl_net_close(struct iccl_net *net);

/* The rest, and links, are used only under the lock. */
void iccl_net_progress(struct iccl_net *net);
/* The same, for a caller without a channel. */
void iccl_network_progress(struct iccl_network *network);
/* Fills `links` for a rank on another node. */
infinicclResult_t iccl_net_connect(struct iccl_net *net, int rank, struct iccl_links *links);

/*
 * A rank for which a large message of the call is still in this node's kernel, or -1. The call must
 * not end before, as that would be lost if the process then died or called _exit.
 */
int iccl_net_find_unsent(struct iccl_net *net, const struct iccl_call *call);

/* Asks a rank where it is, unless it was asked after `not_since`. */
void iccl_net_ask(struct iccl_net *net, int rank, uint64_t not_since);
/* Its latest answer, if one came after `since`. */
const struct iccl_status_report *iccl_net_answer(struct iccl_net *net, int rank, uint64_t since);
/* How a rank went away, as the end of a sentence; NULL if it has not been seen to. */
const char *iccl_net_gone(struct iccl_net *net, int rank);
/*
 * Fails if the way to a rank is broken through no fault of that rank: by a path, or by a limit of
 * this process. With `at_last`, a path that carries nothing just now counts as broken.
 */
infinicclResult_t iccl_net_check_path(struct iccl_net *net, int rank, bool at_last);

#endif
