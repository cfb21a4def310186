/*
 * How the plugin in srun, sbatch and salloc has icclrun read the file, as the user:
 *
 *   icclrun --for-plugin FILE srun|sbatch|salloc PLACED DISTRIBUTED NODES TASKS PER_NODE CPUS
 *
 * The numbers say what the user gave, and are 0 for nothing. The answer has a line for each of
 * Slurm's options, a mark and NAME or NAME=VALUE, and then the plan of rules.h.
 */
#ifndef ICCL_CONFIG_PROTOCOL_H
#define ICCL_CONFIG_PROTOCOL_H

/* The marks, in the order of the answer. */
#define ICCL_CONFIG_SETTING '=' /* one that decides Slurm's options */
#define ICCL_CONFIG_BLOCK '+'   /* of slurm:, and holds unless the option is set */
#define ICCL_CONFIG_LAYOUT '!'  /* replaces what the environment says */
#define ICCL_CONFIG_DEFAULT '?' /* helps the layout, unless the option is set */

#define ICCL_CONFIG_READER "SLURM_ICCL_READER" /* an icclrun to use before the installed one */
#define ICCL_CONFIG_WARNED "SLURM_ICCL_WARNED" /* icclrun has shown the file's warnings */
#define ICCL_CONFIG_PLAN "SLURM_ICCL_PLAN"     /* from srun to the nodes */
#define ICCL_CONFIG_FIRST "SLURM_ICCL_FIRST"   /* from icclrun to the nodes: rank 0's node */

#endif
