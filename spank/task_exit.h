/* On a node: tells srun how each task of a step with --iccl-survive=yes has ended. */
#ifndef ICCL_SPANK_TASK_EXIT_H
#define ICCL_SPANK_TASK_EXIT_H

#include <slurm/spank.h>

/* In slurmstepd, before it forks. The other two do nothing unless srun has asked for this. */
void iccl_task_exit_prepare(spank_t spank);
/* In each task, as the user. It does all the parsing. */
void iccl_task_exit_note_start(spank_t spank);
/* In slurmstepd, as root, before Slurm's own message to srun. */
void iccl_task_exit_report(spank_t spank);

#endif
