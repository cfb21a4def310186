/* Keeps the program's signals from the threads that a vendor's runtime starts. */
#ifndef ICCL_DEVICES_SIGNALS_H
#define ICCL_DEVICES_SIGNALS_H

#include "devices/device.h"

/* Makes the device's calls that may start a thread run with all signals blocked. Call it once. */
void iccl_device_guard_signals(struct iccl_device *device);

#endif
