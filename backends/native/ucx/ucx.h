/*
 * The UCX transport, for RDMA: one worker, and so one registration cache, for the process. It
 * carries only data. Nothing here needs UCX's headers, so a build without them has it too.
 */
#ifndef ICCL_NATIVE_UCX_H
#define ICCL_NATIVE_UCX_H

#include "backends/native/net/transport.h"
#include "pmix/boot.h"

#define ICCL_UCX_TEXT_MAX 160

struct iccl_ucx;

struct iccl_ucx_endpoint {
    struct iccl_endpoint endpoint;
    bool is_open;        /* its handshake has begun */
    bool is_established; /* a ping has come back. Only then may UCX get a user's buffer */
    bool is_pinging;
    uint64_t pings;    /* that have been sent */
    const char *error; /* UCX's, once it has failed */
    uint64_t failed_at;
    bool is_unreachable; /* that is because the two processes have no transport in common */
    char lanes[ICCL_UCX_TEXT_MAX]; /* what UCX chose, once established: "rc_mlx5/mlx5_0:1" */
};

struct iccl_ucx_ops {
    /* NULL if memory is short. It is valid until it is forgotten. */
    struct iccl_ucx_endpoint *(*learn)(struct iccl_ucx *ucx, struct iccl_blob address);
    void (*forget)(struct iccl_ucx_endpoint *endpoint);
    /* Opens it if need be. Sends, unless one is out, a message that returns once all are read. */
    void (*ping)(struct iccl_ucx_endpoint *endpoint);
    /* Fails it, and with it all that UCX still does there. */
    void (*hang_up)(struct iccl_ucx_endpoint *endpoint);

    /* Returns whether anything happened. */
    bool (*progress)(struct iccl_ucx *ucx);
    /* Whether `events` will be readable once there is work. False if there is some now. */
    bool (*arm)(struct iccl_ucx *ucx);
    /* One turn of closing all endpoints. Returns whether UCX has nothing left to do. */
    bool (*settle)(struct iccl_ucx *ucx);
    /* Only once it has settled. */
    void (*close)(struct iccl_ucx *ucx);
};

struct iccl_ucx {
    struct iccl_transport transport;
    const struct iccl_ucx_ops *ops;
    struct iccl_blob address;
    int events;
    bool has_rdma, is_closing;
    char resources[ICCL_UCX_TEXT_MAX]; /* the transports and devices that UCX has opened */
    const char *low_limit; /* "ulimit -l" or "ulimit -n", once UCX has run into it; else NULL */
};

/* Whether UCX was built in, and loads. */
infinicclResult_t iccl_ucx_load(void);

/*
 * `model` has the last three members of its transport. `devices` is in UCX's spelling, with IP
 * interfaces last; NULL leaves the choice to UCX's own variable.
 */
infinicclResult_t iccl_ucx_open(const struct iccl_transport *model, const char *devices,
                                struct iccl_ucx **ucx);

#endif
