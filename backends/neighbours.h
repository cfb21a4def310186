#ifndef ICCL_NEIGHBOURS_H
#define ICCL_NEIGHBOURS_H

#include "backends/team.h"

/* Sets `oversubscribed`, `sharing` and `hidden` from the members. */
infinicclResult_t iccl_neighbours_study(struct iccl_team *team);

#endif
