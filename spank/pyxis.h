/* What pyxis, the plugin that starts tasks in enroot's containers, means for interception. */
#ifndef ICCL_SPANK_PYXIS_H
#define ICCL_SPANK_PYXIS_H

#include <slurm/spank.h>
#include <stdbool.h>

/* Call on a node before the options are read, since Slurm then removes their variables. */
void iccl_pyxis_remember(spank_t spank);

/* In a task: whether pyxis is asked for a container, and comes after us, so that we cannot see in.
 */
bool iccl_pyxis_follows(void);

#endif
