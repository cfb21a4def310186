/* What a thread has asked to do while it waits; see infinicclSetIdleCallback. */
#ifndef ICCL_UTIL_IDLE_H
#define ICCL_UTIL_IDLE_H

#include <stdbool.h>

/* Runs this thread's callback and yields. False if it has none, so that it may sleep instead. */
bool iccl_idle_serve(void);

#endif
