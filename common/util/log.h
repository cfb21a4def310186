/* Lines on standard error, each written whole so that ranks do not interleave. */
#ifndef ICCL_UTIL_LOG_H
#define ICCL_UTIL_LOG_H

#include "common/util/macros.h"

enum iccl_log_level { ICCL_LOG_ERROR, ICCL_LOG_WARN, ICCL_LOG_INFO, ICCL_LOG_DEBUG };

/* The level holds for the whole process. */
void iccl_log_set_level(enum iccl_log_level level);
void iccl_log(enum iccl_log_level level, const char *format, ...) ICCL_PRINTF(2);

#endif
