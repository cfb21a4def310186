/*
 * How the ranks of a step with --iccl-survive=yes tell srun how they have ended. At its exit each
 * connects to srun's node, sends one line, and waits for srun to hang up:
 *
 *   SECRET TASKS TASK STATUS [LOST_TASK CAUSE]...
 */
#ifndef ICCL_SETTINGS_OUTCOME_H
#define ICCL_SETTINGS_OUTCOME_H

#define ICCL_OUTCOME_PORT "SLURM_ICCL_OUTCOME_PORT"
#define ICCL_OUTCOME_SECRET "SLURM_ICCL_OUTCOME_SECRET"
#define ICCL_OUTCOME_SECONDS 2 /* that either side waits for the other */

/* srun's status if some ranks were left out, and all others have exited with 0. */
#define ICCL_EXIT_FEWER_RANKS 86

#endif
