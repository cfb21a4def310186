/* A build without hwloc, to which everything is equally near. */
#include "common/util/text.h"
#include "devices/topology/locality.h"
#include "devices/topology/machine.h"

void iccl_localities_find(const cpu_set_t *const *cpus, int count, struct iccl_locality *localities)
{
    (void)cpus, (void)count, (void)localities;
}

struct iccl_machine *iccl_machine_get(void)
{
    return NULL;
}

void iccl_machine_near_adapters(struct iccl_machine *machine,
                                const struct iccl_gpu_assignment *assignment,
                                const struct iccl_adapters *adapters,
                                char near[ICCL_ADAPTER_LIST_MAX])
{
    (void)machine, (void)assignment;
    *near = '\0';
    for (int i = 0; i < adapters->count; i++)
        iccl_text_append(near, ICCL_ADAPTER_LIST_MAX, "%s%s", i ? "," : "", adapters->list[i].name);
}

const char *iccl_machine_near_cpus(struct iccl_machine *machine,
                                   const struct iccl_gpu_assignment *assignments, int count,
                                   int self, cpu_set_t *cpus)
{
    (void)machine, (void)count;
    *cpus = *assignments[self].cpus;
    return "this build has no hwloc";
}
