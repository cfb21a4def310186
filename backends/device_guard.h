/* Work on a rank's device from a thread that may have another one current. */
#ifndef ICCL_DEVICE_GUARD_H
#define ICCL_DEVICE_GUARD_H

#include "backends/team.h"

static inline int iccl_team_device_index(const struct iccl_team *team)
{
    return team->members[team->rank]->device_index;
}

/* Runs `work` with the rank's device current, and puts the thread's own choice back. */
infinicclResult_t iccl_device_guard(const struct iccl_team *team, infinicclResult_t (*work)(void *),
                                    void *argument);

/*
 * Says that this thread is the library's, and has no choice to put back. It would be device 0, and
 * to select a device takes memory there.
 */
void iccl_device_guard_own_thread(void);

#endif
