/* Our errors, as the program expects NCCL's. */
#ifndef ICCL_INTERCEPT_NCCL_ERRORS_H
#define ICCL_INTERCEPT_NCCL_ERRORS_H

#include "common/util/error.h"

/* Keeps this thread's message for ncclGetLastError, and returns NCCL's code for a failure. */
int iccl_nccl_error_keep(infinicclResult_t failure);
/* The same, and prints it. */
int iccl_nccl_error_report(infinicclResult_t failure, const char *function);

/* Makes libinfiniccl's message this thread's, if `result` is a failure. */
infinicclResult_t iccl_nccl_error_of_ours(infinicclResult_t result);

/* ncclGetLastError: the later of NCCL's and ours. */
const char *iccl_nccl_error_last(void *comm);

#endif
