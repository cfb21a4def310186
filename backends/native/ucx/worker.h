/* Private to this folder: the process's UCX worker and its connections. All is under its lock. */
#ifndef ICCL_NATIVE_WORKER_H
#define ICCL_NATIVE_WORKER_H

#include <pthread.h>

#include "backends/native/ucx/net.h"
#include "backends/native/ucx/ucx.h"
#include "backends/native/ucx/wire.h"

#define ICCL_BUCKETS 1024 /* ids and keys are random, so their low bits choose one */

/* To another process's worker. Once it has failed it serves no new communicator. */
struct iccl_connection {
    struct iccl_connection *next;
    struct iccl_worker *worker;
    uint64_t id; /* of that worker */
    int users;
    ucp_ep_h endpoint;
    ucs_status_t trouble; /* not UCS_OK once it has failed */
    ucs_status_ptr_t greeting;
    bool established;         /* the handshake is over */
    bool has_small_sends;     /* which nothing acknowledges */
    ucs_status_ptr_t receipt; /* for those, while the process is leaving */
    _Alignas(16) char address[];
};

struct iccl_worker {
    struct iccl_network network;
    pthread_mutex_t lock;
    struct iccl_ucx_worker ucx;
    uint64_t id;
    char *devices;
    bool has_failures;     /* so it is no use to wait long for the others at the end */
    bool owes_small_sends; /* unless a sound communicator's may still be on their way */
    /* Since the progress thread last looked: somebody has progressed it; something has happened. */
    bool progressed, eventful;
    atomic_bool awaited;
    int notices; /* that are still with UCX */
    /* What came in for these could not be acted on inside UCX's callback. */
    struct iccl_peer *owed;
    struct iccl_late_question *late_questions;
    void *spare_buffers, *spare_arrivals; /* each begins with a link to the next */
    struct iccl_connection *connections[ICCL_BUCKETS];
    struct iccl_channel *channels[ICCL_BUCKETS];
};

/* The one that has not failed, or NULL. */
struct iccl_connection *iccl_connection_find(const struct iccl_worker *worker, uint64_t id);
/* NULL if memory is short. It connects at first use. */
struct iccl_connection *iccl_connection_add(struct iccl_worker *worker, uint64_t id,
                                            struct iccl_blob ucx_address);
/* In no order; the first after NULL, and NULL at the end. */
struct iccl_connection *iccl_connection_next(const struct iccl_worker *worker,
                                             const struct iccl_connection *connection);

/* Begins to connect if need be. False once it has failed. */
bool iccl_connection_open(struct iccl_connection *connection);
/*
 * The same, and whether the handshake is over. Only then does UCX get a user's buffer: to take that
 * back may mean to hang up, and UCX 1.13 aborts the process if that happens in a handshake.
 */
bool iccl_connection_is_ready(struct iccl_connection *connection);

/* Starts a send. `header` and `body` must outlive the request. */
ucs_status_ptr_t iccl_connection_send(struct iccl_connection *connection,
                                      const struct iccl_wire_header *header, const void *body,
                                      size_t bytes, const ucp_request_param_t *param);
/* Sends a copy of a small message, and does not wait. */
void iccl_connection_notify(struct iccl_connection *connection, struct iccl_wire_header header,
                            const void *body, size_t bytes);
/* Fails it, and with it all that UCX still does there. */
void iccl_connection_hang_up(struct iccl_connection *connection);
/* Frees those that nobody uses and that have failed, or with `all` every one. */
void iccl_connections_sweep(struct iccl_worker *worker, bool all);

#endif
