/* The plugin in slurmstepd. Everything that a step carries is the user's text. */
#ifndef ICCL_SPANK_NODE_H
#define ICCL_SPANK_NODE_H

#include <slurm/spank.h>

#include "common/util/error.h"

/*
 * Runs once, with the user's effective id, and looks up what the tasks will need. They must not:
 * each is forked while PMIx's thread may be inside the resolver, whose locks it then inherits.
 */
void iccl_node_prepare_step(spank_t spank);

/*
 * Runs as the user, in the task's process, with the arguments in plugstack.conf. Checks the
 * options again, since a client's checks can be skipped, and sets the task's variables.
 */
infinicclResult_t iccl_node_start_task(spank_t spank, int argc, char **argv);

#endif
