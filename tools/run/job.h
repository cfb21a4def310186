/* What icclrun was asked to run, and the parts that work on it. */
#ifndef ICCL_RUN_JOB_H
#define ICCL_RUN_JOB_H

#include "common/config/config.h"
#include "tools/common/exit.h"
#include "tools/common/words.h"

struct job {
    struct iccl_config config; /* no nodes without a file */
    int *cpus;                 /* of each node, once Slurm has told */
    const char *first_address; /* likewise, of the first */
    bool pmix_may_hang;        /* after a heterogeneous step */
    bool allocates_in_order;   /* Slurm gives a job's nodes CPUs by an arbitrary distribution */
    const char *path;          /* the file's, from the root */
    const char *here, *self;   /* the current folder, and this program */
    char **program;            /* with its arguments */
    bool build, dry_run;
};

/* ---- job.c */

void job_read(struct job *job, const char *path, bool warns);
/* In place of a file. */
void job_use_this_machine(struct job *job, int ranks);
int job_ranks(const struct job *job);
/* The first node's value of a setting, or "". */
const char *job_setting(const struct job *job, const char *name);
/* Drops all but the first slots, of which there must be that many. */
void job_keep_ranks(struct job *job, int ranks);

/* Both only print the command in a dry run. The first ends icclrun if the command fails. */
void job_step(const struct job *job, const struct word_list *command);
int job_launch(const struct job *job, const struct word_list *command);

/* ---- nodes.c */

/* Turns each host into Slurm's name for it. False, with Slurm's words, if Slurm does not answer. */
bool nodes_match(struct job *job, const char **why_not);
/* Ends icclrun unless the allocation that we are in has every node. */
void nodes_check_allocation(const struct job *job);
bool nodes_is_local(const char *host);
const char *nodes_own_name(void);
int nodes_cpus_per_task(const struct iccl_profile *profile);

/* ---- task.c: `icclrun --task RULE... -- PROGRAM ARGS`, which readies a rank on its node */

void task_add_rules(struct word_list *words, const struct job *job,
                    const struct iccl_profile *profile);
/* Adds "--" and what follows it. */
void task_add_program(struct word_list *words, const struct job *job);
/*
 * Applies the rules up to "--" to this process, and returns what follows. The word "@a,b" limits
 * the later rules to Slurm's nodes a and b, and "@" lifts the limit.
 */
char **task_apply_rules(char **rules);
_Noreturn void task_exec(char **program);

/* ---- build.c: `icclrun --build-task RULE... -- FLAGS`, which builds on a node */

/* Whether the node is the first of its type and folder. */
bool build_is_due(const struct job *job, size_t node);
void build_add_command(struct word_list *words, const struct job *job, size_t node);
int build_here(char **arguments);

/* ---- The launchers, which return the exit status if they return */

int slurm_launch(struct job *job);
int slurm_write_script(struct job *job);
int mpi_launch(struct job *job, bool open_mpi);
int local_launch(const struct job *job, const struct iccl_profile *profile, int ranks);

/* local.c: a port that is free here, and ICCL_SECRET set to a new value. */
int local_prepare_meeting(void);

/* plugin.c: `icclrun --for-plugin`, which common/config/protocol.h describes. */
int plugin_answer(struct job *job, char **arguments);

#endif
