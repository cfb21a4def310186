/*
 * srun exits with a dead task's status, however well the rest have done. So it hears from the nodes
 * (common/settings/outcome.h), and exits with a status of its own if they have finished.
 */
#ifndef ICCL_SPANK_OUTCOME_H
#define ICCL_SPANK_OUTCOME_H

#include "common/util/error.h"

/* In srun, before the launch. Does nothing the second time. */
infinicclResult_t iccl_outcome_listen(void);

#endif
