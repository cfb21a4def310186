/* The CPU's side of messages that a GPU's kernels make and read. */
#ifndef ICCL_CODECS_MESSAGE_H
#define ICCL_CODECS_MESSAGE_H

#include "devices/cpu/codecs/codec.h"
#include "devices/kernel_call.h"

/* Runs a RANGE, an ENCODE or a DECODE whose budgets are 0. `codec` is the call's. */
infinicclResult_t iccl_message_run(struct iccl_codec *codec, const struct iccl_kernel_call *call);

#endif
