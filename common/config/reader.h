/* Reads and checks a cluster.yaml. */
#ifndef ICCL_CONFIG_READER_H
#define ICCL_CONFIG_READER_H

#include "common/config/config.h"

/*
 * `path` must outlive the configuration. Warnings go to `warnings`, unless it is NULL.
 * Call iccl_config_free after a failure too.
 */
infinicclResult_t iccl_config_read(const char *path, FILE *warnings, struct iccl_config *config);
infinicclResult_t iccl_config_parse(const char *path, const char *data, size_t bytes,
                                    FILE *warnings, struct iccl_config *config);
void iccl_config_free(struct iccl_config *config);

#endif
