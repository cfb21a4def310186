/*
 * Messages on an open connection. A body goes from the sender's buffer into the socket, and a large
 * one from the socket to wherever its receiver asks for it. It waits in the socket for a moment;
 * if nobody asks, it moves to a spare, so that the messages behind it can pass.
 */
#ifndef ICCL_TCP_CONNECTION_H
#define ICCL_TCP_CONNECTION_H

#include "backends/native/tcp/state.h"

extern const struct iccl_transport_ops iccl_tcp_ops;

/* Takes over the socket of a watch whose handshake is over, and sends what has been queued. */
void iccl_tcp_connection_open(struct iccl_tcp_endpoint *endpoint, struct iccl_tcp_watch *watch);
/* Loses all transfers. `reason` is copied, and may be NULL. It must not be dialling. */
void iccl_tcp_connection_close(struct iccl_tcp_endpoint *endpoint, enum iccl_tcp_culprit culprit,
                               const char *reason);

/* Takes in what an open connection has. Returns whether there was anything. */
bool iccl_tcp_connection_read(struct iccl_tcp_endpoint *endpoint);

/* The bytes in a socket that its peer's kernel has not acknowledged. */
int iccl_tcp_unacknowledged(int fd);
/* For how long that kernel, which answers even for a stopped process, has failed to; or 0. */
uint64_t iccl_tcp_silence(int fd);

#endif
