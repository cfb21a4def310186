/* A thread that looks after something between the user's calls, and steps aside at exit. */
#ifndef ICCL_NATIVE_HELPER_H
#define ICCL_NATIVE_HELPER_H

#include <stdbool.h>

#include "common/util/error.h"

struct iccl_helper;

struct iccl_chores {
    bool (*tend)(void *argument);    /* in the thread; true asks for the next turn soon */
    void (*at_exit)(void *argument); /* if the process exits first, once the thread has ended */
    void *argument;
};

infinicclResult_t iccl_helper_start(const struct iccl_chores *chores, struct iccl_helper **helper);
/* Waits for the thread to end. Takes NULL. */
void iccl_helper_stop(struct iccl_helper *helper);

#endif
