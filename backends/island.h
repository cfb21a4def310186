/* The ranks of a team whose devices have one vendor. The CPU counts as a vendor. */
#ifndef ICCL_ISLAND_H
#define ICCL_ISLAND_H

#include <stdlib.h>

#include "backends/team.h"

struct iccl_island {
    const struct iccl_team *team;
    int size;
    int *ranks; /* in the team, in order; the one allocation, which the owner frees */
    int *place; /* of each rank of the team in `ranks`, or -1 */
};

static inline infinicclResult_t iccl_island_init(struct iccl_island *island,
                                                 const struct iccl_team *team,
                                                 enum iccl_device_id vendor)
{
    int *ranks = calloc(2 * (size_t)team->size, sizeof *ranks);
    if (!ranks)
        return iccl_fail_memory();
    *island = (struct iccl_island){team, 0, ranks, ranks + team->size};
    for (int rank = 0; rank < team->size; rank++) {
        bool belongs = team->members[rank]->vendor == vendor;
        island->place[rank] = belongs ? island->size : -1;
        if (belongs)
            ranks[island->size++] = rank;
    }
    return infinicclSuccess;
}

#endif
