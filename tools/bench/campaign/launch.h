/* The commands that start a campaign's runs: on this machine, or through Slurm. */
#ifndef ICCL_CAMPAIGN_LAUNCH_H
#define ICCL_CAMPAIGN_LAUNCH_H

#include "tools/bench/campaign/file.h"

struct iccl_launch {
    const struct iccl_campaign *campaign;
    bool slurm;
    struct word_list layout; /* options of srun */
    const char *machine; /* a cluster.yaml of this machine, which icclrun needs to start an MPI */
};

/* The absolute path of one of our commands. */
char *iccl_launch_program(const char *name);

/* This process's number among the tasks that srun started with its command line; else 0. */
int iccl_launch_task(void);

/* Decides where the runs go. Inside a step, it rids the environment of what is that step's. */
struct iccl_launch iccl_launch_prepare(const struct iccl_campaign *campaign, bool force_slurm);

/* The options that ask Slurm for the campaign's allocation. */
struct word_list iccl_launch_request(const struct iccl_launch *launch, bool batch);

/* Before the first command: leaves in the folder of results what the launcher needs. */
void iccl_launch_settle(struct iccl_launch *launch, const char *folder, bool dry_run);

/* Starts `arguments` of iccl-bench on all ranks. With a folder of `traces`, it is the second phase.
 */
struct word_list iccl_launch_command(const struct iccl_launch *launch, const char *backend,
                                     const char *traces, const struct word_list *arguments);

#endif
