#include "backends/device_guard.h"

static _Thread_local bool is_own_thread;

void iccl_device_guard_own_thread(void)
{
    is_own_thread = true;
}

infinicclResult_t iccl_device_guard(const struct iccl_team *team, infinicclResult_t (*work)(void *),
                                    void *argument)
{
    int index = iccl_team_device_index(team), previous;
    ICCL_TRY(iccl_device_enter(team->device, index, &previous));
    infinicclResult_t result = work(argument);
    if (!is_own_thread)
        iccl_device_leave(team->device, index, previous);
    return result;
}
