/* Shares out the cores that this process may use, as mpirun does. */
#ifndef ICCL_RUN_CORES_H
#define ICCL_RUN_CORES_H

/* Keeps this process on its rank's share. Does nothing if there are fewer cores than ranks. */
void cores_bind(int rank, int ranks);

#endif
