/* UCX, loaded when a job first spans nodes. A job on one node does not need it installed. */
#ifndef ICCL_NATIVE_UCX_H
#define ICCL_NATIVE_UCX_H

#include <stdbool.h>

/* Newer releases' log_def.h leads to inline assembly, under a keyword that strict C11 lacks. */
#define asm __asm__
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>
#undef asm

#include "common/util/error.h"

#define ICCL_UCX_FUNCTIONS(X)         \
    X(ucp_am_data_release)            \
    X(ucp_am_recv_data_nbx)           \
    X(ucp_am_send_nbx)                \
    X(ucp_cleanup)                    \
    X(ucp_config_modify)              \
    X(ucp_config_read)                \
    X(ucp_config_release)             \
    X(ucp_ep_close_nbx)               \
    X(ucp_ep_create)                  \
    X(ucp_get_version)                \
    X(ucp_init_version)               \
    X(ucp_request_check_status)       \
    X(ucp_request_free)               \
    X(ucp_worker_arm)                 \
    X(ucp_worker_create)              \
    X(ucp_worker_destroy)             \
    X(ucp_worker_flush_nbx)           \
    X(ucp_worker_get_address)         \
    X(ucp_worker_get_efd)             \
    X(ucp_worker_progress)            \
    X(ucp_worker_release_address)     \
    X(ucp_worker_set_am_recv_handler) \
    X(ucs_log_push_handler)           \
    X(ucs_status_string)

/* Valid once iccl_ucx_open has succeeded. */
extern struct iccl_ucx_functions {
#define X(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    ICCL_UCX_FUNCTIONS(X)
#undef X
} iccl_ucx;

struct iccl_ucx_worker {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_bytes;
    bool only_tcp; /* as far as we know */
    int events;    /* readable when an armed worker has work; -1 if UCX offers none */
};

infinicclResult_t iccl_ucx_load(void);

/* `devices` lists IP interfaces last. `receive` gets every active message with id 0. After a
 * failure the worker still needs closing. */
infinicclResult_t iccl_ucx_open(struct iccl_ucx_worker *ucx, const char *devices,
                                ucp_am_recv_callback_t receive, void *argument);
void iccl_ucx_close(struct iccl_ucx_worker *ucx);

/* The state of what a *_nbx call returned. Once it is not UCS_INPROGRESS, `*request` is NULL. */
ucs_status_t iccl_ucx_test(ucs_status_ptr_t *request);

#endif
