/* Which backend a team gets. Every rank comes to the same answer. */
#ifndef ICCL_CHOICE_H
#define ICCL_CHOICE_H

#include "backends/team.h"

/*
 * Never AUTO, and HYBRID only for several vendors: one island is its own backend. An explicit
 * backend that does not suit the team is InvalidUsage.
 */
infinicclResult_t iccl_choose_backend(const struct iccl_team *team, enum iccl_backend_id *id);

#endif
