/* Where this process is on the network. */
#ifndef ICCL_BOOT_NET_H
#define ICCL_BOOT_NET_H

#include "pmix/wire.h"

/* Equal in processes that share a loopback interface; 0 if unknown. */
uint64_t iccl_net_place(void);

/* Adds to `id` the addresses that other hosts may use, as many as fit. There may be none. */
infinicclResult_t iccl_net_offer(const struct iccl_settings *settings, struct iccl_id *id);

#endif
