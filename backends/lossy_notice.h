/*
 * Tells the user, once, that results have begun to be approximate. It takes no message: a flag in
 * each node's shared memory says that the job has been told, as far as that node knows.
 */
#ifndef ICCL_LOSSY_NOTICE_H
#define ICCL_LOSSY_NOTICE_H

#include "backends/call.h"
#include "backends/team.h"

/*
 * For a collective of which every rank knows that it is approximated, whoever encodes. All ranks
 * call this, and the first of the lowest node prints.
 */
void iccl_lossy_notice_together(const struct iccl_team *team, const struct iccl_call *call);
/* For a message whose size only its two ends know. The sender's node prints. */
void iccl_lossy_notice_alone(const struct iccl_team *team, const struct iccl_call *call);

#endif
