#include "common/util/idle.h"

#include <sched.h>

#include "infiniccl/infiniccl.h"

static _Thread_local struct idle {
    void (*callback)(void *argument);
    void *argument;
} idle;

infinicclResult_t infinicclSetIdleCallback(void (*callback)(void *argument), void *argument)
{
    idle = (struct idle){callback, argument};
    return infinicclSuccess;
}

bool iccl_idle_serve(void)
{
    if (!idle.callback)
        return false;
    idle.callback(idle.argument);
    sched_yield();
    return true;
}
