/* Work on a rank's device from a thread that may have another one current. */
#ifndef ICCL_DEVICE_GUARD_H
#define ICCL_DEVICE_GUARD_H

#include "backends/team.h"

/* Runs `work` with the rank's device current, and puts the thread's own choice back. */
static inline infinicclResult_t iccl_device_guard(const struct iccl_team *team,
                                                  infinicclResult_t (*work)(void *), void *argument)
{
    int index = team->members[team->rank]->device_index, previous;
    ICCL_TRY(iccl_device_enter(team->device, index, &previous));
    infinicclResult_t result = work(argument);
    iccl_device_leave(team->device, index, previous);
    return result;
}

#endif
