/* The thread that serves one rendezvous. */
#ifndef ICCL_BOOT_SERVER_H
#define ICCL_BOOT_SERVER_H

#include "pmix/wire.h"

/*
 * Takes over `listener`, even on failure. The server stops listening when all ranks have come,
 * before any of them hears so, or when someone shuts the listener down. It ends when it no longer
 * listens and its clients have gone. On `standby`, its greeting tells whether anyone has joined.
 */
infinicclResult_t iccl_server_start(int listener, const struct iccl_keys *keys, bool standby);

#endif
