/* Gives device buffers to a backend that can only reach host memory. */
#ifndef ICCL_STAGE_H
#define ICCL_STAGE_H

#include "backends/backend.h"

/*
 * Takes over `inner`, and closes it on failure. All ranks of its team must wrap it, those without a
 * device too, since large calls reach it in slices. Each slice bears the signature of the whole
 * call.
 *
 * A call ends when its result is on the device.
 */
infinicclResult_t iccl_stage_wrap(struct iccl_backend *inner, struct iccl_backend **out);

#endif
