/* Memory that is freed all at once. A pool starts as NULL. */
#ifndef ICCL_CONFIG_POOL_H
#define ICCL_CONFIG_POOL_H

#include "common/util/macros.h"

struct iccl_config_pool;

/* Each returns NULL if there is no memory. Blocks start zeroed. */
void *iccl_pool_take(struct iccl_config_pool **pool, size_t bytes);
char *iccl_pool_print(struct iccl_config_pool **pool, const char *format, ...) ICCL_PRINTF(2);

void iccl_pool_free(struct iccl_config_pool **pool);

#endif
