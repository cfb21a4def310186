/* Where this process is on the network. */
#ifndef ICCL_BOOT_NET_H
#define ICCL_BOOT_NET_H

#include <ifaddrs.h>

#include "pmix/wire.h"

/* Equal in processes that share a loopback interface; 0 if unknown. */
uint64_t iccl_net_place(void);

/*
 * Calls `visit` for each address of an interface that is up, IPv4 first. `allowed` says whether the
 * settings let TCP use it. Link-local IPv6 addresses are left out: they need an interface's number,
 * which means nothing on another host.
 */
typedef void iccl_net_visitor(void *argument, const struct ifaddrs *entry, bool allowed);
infinicclResult_t iccl_net_visit(const struct iccl_settings *settings, iccl_net_visitor *visit,
                                 void *argument);

/* Adds to `id` the addresses that other hosts may use, as many as fit. There may be none. */
infinicclResult_t iccl_net_offer(const struct iccl_settings *settings, struct iccl_id *id);

#endif
