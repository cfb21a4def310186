#include "common/config/slurm.h"

#include <strings.h>

#include "common/util/macros.h"

enum { SWITCH = ICCL_SLURM_SWITCH, STEP = ICCL_SLURM_STEP, BATCH = ICCL_SLURM_BATCH };

const struct iccl_slurm_option iccl_slurm_options[] = {
    {"account", 0},
    {"acctg-freq", 0},
    {"array", BATCH},
    {"bb", 0},
    {"bbf", 0},
    {"begin", 0},
    {"cluster-constraint", 0},
    {"comment", 0},
    {"constraint", 0},
    {"contiguous", SWITCH},
    {"core-spec", 0},
    {"cores-per-socket", 0},
    {"cpu-freq", STEP},
    {"cpus-per-gpu", STEP},
    {"cpus-per-task", STEP},
    {"deadline", 0},
    {"delay-boot", 0},
    {"dependency", 0},
    {"error", BATCH},
    {"exclusive", SWITCH},
    {"extra", 0},
    {"gpu-bind", STEP},
    {"gpu-freq", STEP},
    {"gpus", 0},
    {"gpus-per-node", 0},
    {"gpus-per-socket", 0},
    {"gpus-per-task", STEP},
    {"gres", 0},
    {"gres-flags", STEP},
    {"hint", STEP},
    {"hold", SWITCH},
    {"job-name", 0},
    {"kill-on-invalid-dep", BATCH},
    {"licenses", 0},
    {"mail-type", 0},
    {"mail-user", 0},
    {"mcs-label", 0},
    {"mem", 0},
    {"mem-bind", STEP},
    {"mem-per-cpu", 0},
    {"mem-per-gpu", 0},
    {"mincpus", 0},
    {"network", STEP},
    {"nice", SWITCH},
    {"no-kill", SWITCH},
    {"no-requeue", SWITCH | BATCH},
    {"ntasks-per-core", STEP},
    {"ntasks-per-socket", 0},
    {"open-mode", BATCH},
    {"output", BATCH},
    {"overcommit", SWITCH | STEP},
    {"oversubscribe", SWITCH},
    {"partition", 0},
    {"prefer", 0},
    {"priority", 0},
    {"profile", 0},
    {"qos", 0},
    {"reboot", SWITCH},
    {"requeue", SWITCH | BATCH},
    {"reservation", 0},
    {"segment", 0},
    {"signal", 0},
    {"sockets-per-node", 0},
    {"switches", 0},
    {"thread-spec", 0},
    {"threads-per-core", STEP},
    {"time", 0},
    {"time-min", 0},
    {"tmp", 0},
    {"tres-bind", STEP},
    {"tres-per-task", STEP},
    {"wait-all-nodes", BATCH},
    {"wckey", 0},
};
const size_t iccl_slurm_option_count = ICCL_LENGTH(iccl_slurm_options);

const struct iccl_slurm_option *iccl_slurm_option_find(const char *name)
{
    for (size_t i = 0; i < iccl_slurm_option_count; i++)
        if (strcasecmp(name, iccl_slurm_options[i].name) == 0)
            return &iccl_slurm_options[i];
    return NULL;
}

bool iccl_slurm_option_applies(const struct iccl_slurm_option *option,
                               enum iccl_slurm_request request)
{
    if (request == ICCL_SLURM_FOR_STEP)
        return option->flags & ICCL_SLURM_STEP;
    return request == ICCL_SLURM_FOR_BATCH || !(option->flags & ICCL_SLURM_BATCH);
}
