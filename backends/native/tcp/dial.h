/*
 * Making a connection. The paths are tried from the best on, each a moment after the one before,
 * and the best that carries a full-sized packet each way wins. If none does, small packets serve.
 */
#ifndef ICCL_TCP_DIAL_H
#define ICCL_TCP_DIAL_H

#include "backends/native/tcp/state.h"

/* For an idle endpoint that has its address. It ends up open or closed. */
void iccl_tcp_dial_start(struct iccl_tcp_endpoint *endpoint);
/* Leaves the endpoint idle, if it was dialling. */
void iccl_tcp_dial_stop(struct iccl_tcp_endpoint *endpoint);
/* Does what has become due in all dials. */
void iccl_tcp_dials_advance(struct iccl_tcp *tcp);

/* Whether it has sent its hello, so that the other side may take this connection. */
bool iccl_tcp_dial_is_committed(const struct iccl_tcp_dial *dial);
/* How long it has lasted; but 0 if a path has carried its probe, and only the peer is awaited. */
uint64_t iccl_tcp_dial_silence(const struct iccl_tcp_dial *dial);
/* Each path, and what has come of it. */
void iccl_tcp_dial_describe(const struct iccl_tcp_dial *dial, char *text, size_t capacity);

#endif
