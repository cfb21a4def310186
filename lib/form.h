/* How ranks that know nothing of each other become a team. */
#ifndef ICCL_FORM_H
#define ICCL_FORM_H

#include "backends/team.h"

/*
 * Collective: exchanges peer info, and checks that all ranks have the same release and agree on the
 * settings that they must. `status` is this rank's failure so far, which the others then learn.
 * The caller has set `settings` and `device`; the rank takes the thread's current device.
 */
infinicclResult_t iccl_team_form(struct iccl_team *team, struct iccl_boot *boot,
                                 infinicclResult_t status);

/*
 * The same, but a rank with a GPU is placed: it takes device `*index`, or for NULL the one that
 * falls to it on its node, makes that current, and moves the thread near it. Costs a second round
 * if there is such a rank.
 */
infinicclResult_t iccl_team_place(struct iccl_team *team, struct iccl_boot *boot,
                                  infinicclResult_t status, const int *index);

#endif
