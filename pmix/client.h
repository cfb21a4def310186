/* A rank's end of a rendezvous. */
#ifndef ICCL_BOOT_CLIENT_H
#define ICCL_BOOT_CLIENT_H

#include "pmix/dial.h"

/* Blocks until all `size` ranks have come. */
infinicclResult_t iccl_client_join(const struct iccl_target *target, const char *method, int rank,
                                   int size, uint64_t timeout, struct iccl_boot **boot);

#endif
