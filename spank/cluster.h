/*
 * What slurm.conf says, as the Slurm program around us has read it. The public API would ask the
 * controller instead, once from every task.
 */
#ifndef ICCL_SPANK_CLUSTER_H
#define ICCL_SPANK_CLUSTER_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util/error.h"

#define ICCL_ADDRESS_MAX 256

/* MpiDefault, or "none". */
const char *iccl_cluster_default_mpi(void);
bool iccl_cluster_lacks_pmix(void);

/* On a port at which the nodes can reach srun, as for its own: within SrunPortRange, if any. */
infinicclResult_t iccl_cluster_listen(int *fd, uint16_t *port);

/* The address at which Slurm reaches `node`, or the name itself if Slurm knows of none. */
void iccl_cluster_node_address(const char *node, char address[ICCL_ADDRESS_MAX]);
/* Asks the resolver now, so that a forked process need not. For up to two nodes; takes NULL. */
void iccl_cluster_remember_address(const char *node);

#endif
