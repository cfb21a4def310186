/* The launcher's job, between Init and Finalize. */
#ifndef ICCL_JOB_H
#define ICCL_JOB_H

#include "pmix/boot.h"

/* Gives this thread the job's bootstrap until iccl_job_unlock. InvalidUsage outside Init. */
infinicclResult_t iccl_job_lock(struct iccl_boot **boot);
void iccl_job_unlock(void);

#endif
