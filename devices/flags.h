/*
 * Signals between a stream and the host that need no call into the runtime on the host's side, so
 * they work while another thread is blocked in there. The device must have `flags`.
 *
 * A runtime may run all host functions on one thread. With those, only one stream may wait at a
 * time.
 */
#ifndef ICCL_DEVICES_FLAGS_H
#define ICCL_DEVICES_FLAGS_H

#include "devices/device.h"

/* Whether a graph has captured a write as a host function, which a wait could keep from running. */
bool iccl_flags_are_in_graphs(void);

/* Values count up, and wrap. */
static inline bool iccl_flag_has_reached(const iccl_flag *flag, uint32_t value)
{
    return (int32_t)(*flag - value) >= 0;
}

/* The stream sets the flag, once its earlier work has ended. A graph may capture this. */
infinicclResult_t iccl_flag_write(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                  uint32_t value);
/* The stream's later work waits until the flag has reached the value. */
infinicclResult_t iccl_flag_wait(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                 uint32_t value);

#endif
