/*
 * What slurm.conf says, as the Slurm program around us has read it. The public API would ask the
 * controller instead, once from every task.
 */
#ifndef ICCL_SPANK_CLUSTER_H
#define ICCL_SPANK_CLUSTER_H

#include <stdbool.h>

#define ICCL_ADDRESS_MAX 256

/* MpiDefault, or "none". */
const char *iccl_cluster_default_mpi(void);
bool iccl_cluster_lacks_pmix(void);

/* The address at which Slurm reaches `node`, or the name itself if Slurm knows of none. */
void iccl_cluster_node_address(const char *node, char address[ICCL_ADDRESS_MAX]);
/* Asks the resolver now, so that a forked process need not. For up to two nodes; takes NULL. */
void iccl_cluster_remember_address(const char *node);

#endif
