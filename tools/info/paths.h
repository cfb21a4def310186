/* --check's trial of the network: each node sends to the next, as a job's ranks would. */
#ifndef ICCL_INFO_PATHS_H
#define ICCL_INFO_PATHS_H

#include "pmix/boot.h"
#include "tools/info/output.h"

/* Collective. On rank 0, adds a row to `table` for each pair. Fails only if the bootstrap does. */
infinicclResult_t iccl_info_try_paths(struct iccl_boot *job, const struct iccl_settings *settings,
                                      json_t *table);

#endif
