/* Where this rank is, and where it should be: devices/topology's rules applied to this process. */
#ifndef ICCL_PLACE_H
#define ICCL_PLACE_H

#include "backends/team.h"

/* This rank's info in the making. Start from zeros. */
struct iccl_place {
    struct iccl_member member;
    iccl_pci *visible; /* the caller frees it */
    char adapters[ICCL_ADAPTER_LIST_MAX];
    const char *why_device, *why_cpus;
};

/* Fills in what needs no decision. The rank has no device yet. */
infinicclResult_t iccl_place_survey(struct iccl_place *place, const struct iccl_team *team,
                                    const char *node);

/* For a rank that stays as it is, on the thread's current device if it has a GPU. */
infinicclResult_t iccl_place_stay(struct iccl_place *place, const struct iccl_team *team);

/* Asks for device `*index`, or with NULL for any, before the first infos go out. */
infinicclResult_t iccl_place_ask(struct iccl_place *place, const int *index);

/* From the team's first infos: takes a device, and moves the thread near it. */
infinicclResult_t iccl_place_move(struct iccl_place *place, const struct iccl_team *team);

/* Says what was chosen and why, once the team has formed. */
void iccl_place_log(const struct iccl_place *place, const struct iccl_team *team);

#endif
