/* A run of the file's nodes, such as one component of a job, as Slurm's options. */
#ifndef ICCL_RUN_PART_H
#define ICCL_RUN_PART_H

#include "common/config/slurm.h"
#include "tools/run/job.h"

struct part {
    size_t first, end;
};

/* The nodes from `first` on that have its options. Only neighbours, so that ranks keep their order.
 */
struct part part_from(const struct job *job, size_t first, enum iccl_slurm_request request);

/* Each adds words of the form --NAME=VALUE or --NAME. */

/* The options of the slurm: blocks that the nodes share. */
void part_add_options(struct word_list *words, const struct job *job, struct part part,
                      enum iccl_slurm_request request);
/* The nodes and the number of tasks; if `ordered`, also the node of each task. */
void part_add_layout(struct word_list *words, const struct job *job, struct part part,
                     bool ordered);
/* Whether only an ordered layout gets each node of a new allocation the CPUs for its slots. */
bool part_needs_order(const struct job *job, struct part part);
/* What does so otherwise. `each` is 0 for the file's. */
void part_add_cpus(struct word_list *words, const struct job *job, struct part part, int each);

/* Warns of the backend_args that only mpirun can use. */
void part_warn_of_arguments(const struct job *job);

#endif
