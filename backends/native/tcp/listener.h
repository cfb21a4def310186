/* Accepting connections. Until one has shown the secret it costs a descriptor, and nothing more. */
#ifndef ICCL_TCP_LISTENER_H
#define ICCL_TCP_LISTENER_H

#include "backends/native/tcp/state.h"

/* Gives the transport's address its port. */
infinicclResult_t iccl_tcp_listen(struct iccl_tcp *tcp);
/* While `listen_again` is set. */
void iccl_tcp_listener_advance(struct iccl_tcp *tcp);
/* Also drops the connections that are in their handshake. May be called again. */
void iccl_tcp_listener_close(struct iccl_tcp *tcp);

#endif
