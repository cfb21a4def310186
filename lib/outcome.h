/* Tells srun at exit whom this rank has left out. */
#ifndef ICCL_LIB_OUTCOME_H
#define ICCL_LIB_OUTCOME_H

#include "common/records/loss.h"

/* Does nothing unless srun has asked for that, and nothing the second time. */
void iccl_outcome_watch(void);
/* `task` is Slurm's number for it, or -1. */
void iccl_outcome_note_loss(int task, enum iccl_loss_cause cause);

/* This process's; -1 outside Slurm. */
int iccl_outcome_task(void);

#endif
