/* UCX's library, loaded when a job first needs it, and how we configure it. */
#ifndef ICCL_NATIVE_UCX_LIBRARY_H
#define ICCL_NATIVE_UCX_LIBRARY_H

#include <stdbool.h>

/* Newer releases' log_def.h leads to inline assembly, under a keyword that strict C11 lacks. */
#define asm __asm__
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>
#undef asm

#include "backends/native/ucx/ucx.h"

#define ICCL_UCX_FUNCTIONS(X)         \
    X(ucp_am_data_release)            \
    X(ucp_am_recv_data_nbx)           \
    X(ucp_am_send_nbx)                \
    X(ucp_cleanup)                    \
    X(ucp_config_modify)              \
    X(ucp_config_read)                \
    X(ucp_config_release)             \
    X(ucp_context_print_info)         \
    X(ucp_ep_close_nbx)               \
    X(ucp_ep_create)                  \
    X(ucp_ep_print_info)              \
    X(ucp_get_version)                \
    X(ucp_init_version)               \
    X(ucp_mem_map)                    \
    X(ucp_mem_unmap)                  \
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

/* Valid once iccl_ucx_load has succeeded. */
extern struct iccl_ucx_functions {
#define X(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    ICCL_UCX_FUNCTIONS(X)
#undef X
} iccl_ucp;

/*
 * Set by a thread around its calls into UCX. The errors that UCX would print meanwhile, often by
 * the hundred, go to our log at level debug; one that is about a limit sets `low_limit`.
 */
extern _Thread_local struct iccl_ucx *iccl_ucx_caller;

ucs_status_t iccl_ucx_open_context(const char *devices, ucp_context_h *context);

/* These list "transport/device" with commas between, and return whether RDMA is among them. */
bool iccl_ucx_list_resources(ucp_context_h context, char list[ICCL_UCX_TEXT_MAX]);
bool iccl_ucx_list_lanes(ucp_ep_h endpoint, char list[ICCL_UCX_TEXT_MAX]);

#endif
