/* This process's connection to the launcher's PMIx server, and what the launcher says of the job.
 */
#ifndef ICCL_BOOT_CONNECTION_H
#define ICCL_BOOT_CONNECTION_H

#include <pmix.h>

#include "pmix/common.h"

/*
 * Fills in the rank, the size, the local rank and the node without connecting, from the variables
 * of srun or Open MPI's mpirun. False under any other launcher.
 */
bool iccl_pmix_read_variables(struct iccl_boot *boot);

/* Whether the server would turn this process away, as it is another user in its namespace. */
bool iccl_pmix_would_refuse(void);

/*
 * Connects, unless that is done. `*local_size` counts the job's processes at this server. A `boot`
 * whose size is 0 is filled in; any other is checked. After a failure PMIx is of no more use.
 */
infinicclResult_t iccl_pmix_connect(struct iccl_boot *boot, pmix_proc_t *self, int *local_size);

/* Does nothing unless connected. Also runs at exit, or Slurm would kill the step. */
void iccl_pmix_disconnect(void);

/* Call on PMIx's own thread. It makes the next disconnection safe under mpirun. */
void iccl_pmix_prepare_to_leave(void);

/* The same in the processes of a job that have one server. */
uint64_t iccl_pmix_server_key(void);

#endif
