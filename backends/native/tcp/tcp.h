/*
 * The TCP transport: one connection to each process that this one talks to, made at first need by
 * either side. It carries data where UCX does not, and always carries questions and alarms, so it
 * is also what shows that a peer has died or a path has failed.
 */
#ifndef ICCL_TCP_H
#define ICCL_TCP_H

#include "backends/native/tcp/state.h"

/* `tcp` is zeroed but for its transport's last three members. It needs closing after a failure. */
infinicclResult_t iccl_tcp_open(struct iccl_tcp *tcp, const struct iccl_settings *settings,
                                const char *node, bool one_host);
void iccl_tcp_close(struct iccl_tcp *tcp);

/* The endpoint for a peer's address, which is copied. NULL if memory is short. */
struct iccl_tcp_endpoint *iccl_tcp_learn(struct iccl_tcp *tcp,
                                         const struct iccl_tcp_address *address);
/* Frees the endpoints that have no users and nothing left to do. */
void iccl_tcp_sweep(struct iccl_tcp *tcp);

/* Dials, if nobody has, or if a dial found no path a while ago. Returns whether it is open. */
bool iccl_tcp_connect(struct iccl_tcp_endpoint *endpoint);

/* Returns whether anything happened. Unless `thorough`, it may look only where that is likely. */
bool iccl_tcp_progress(struct iccl_tcp *tcp, bool thorough);
/* Whether something will become due without an event on `epoll`. */
static inline bool iccl_tcp_has_timers(const struct iccl_tcp *tcp)
{
    return !LIST_EMPTY(&tcp->dials) || tcp->listen_again;
}

static inline bool iccl_tcp_is_connecting(const struct iccl_tcp *tcp)
{
    return iccl_tcp_has_timers(tcp) || tcp->greeted_count;
}

/* Whether the first `bytes` of its `total_written` have left this node, or never will. */
bool iccl_tcp_has_transmitted(const struct iccl_tcp_endpoint *endpoint, uint64_t bytes);
/* Whether all that was sent has reached the peer's kernel, or never will. */
bool iccl_tcp_is_flushed(const struct iccl_tcp_endpoint *endpoint);
/* Takes no more connections, and ends each stream, which its peer acknowledges at once. */
void iccl_tcp_shut_down(struct iccl_tcp *tcp);

/*
 * Whether the path has failed or, unless `silence` is ICCL_NEVER, has carried nothing for so long.
 * If so, `text` names its addresses.
 */
bool iccl_tcp_find_path_fault(const struct iccl_tcp_endpoint *endpoint, uint64_t silence,
                              char text[ICCL_MESSAGE_MAX]);
/* Of an open connection, as the kernel has found it. */
int iccl_tcp_mtu(const struct iccl_tcp_endpoint *endpoint);

#endif
