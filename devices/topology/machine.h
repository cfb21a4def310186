/*
 * What is near what, from hwloc. Every question takes a NULL machine, which knows nothing: that is
 * what a build without hwloc has. The questions change nothing and are thread-safe.
 */
#ifndef ICCL_TOPOLOGY_MACHINE_H
#define ICCL_TOPOLOGY_MACHINE_H

#include "devices/topology/adapters.h"

struct iccl_machine;

/* Reads a machine from hwloc's XML, or this one if `xml` is NULL. NULL if it cannot. */
struct iccl_machine *iccl_machine_load(const char *xml);
void iccl_machine_free(struct iccl_machine *machine);

/* This machine, read once for the process. That is slow, so ask only if there is a choice to make.
 */
struct iccl_machine *iccl_machine_get(void);

/* Lists the adapters that are equally nearest to the rank's device, or without one to its CPUs. */
void iccl_machine_near_adapters(struct iccl_machine *machine,
                                const struct iccl_gpu_assignment *assignment,
                                const struct iccl_adapters *adapters,
                                char near[ICCL_ADAPTER_LIST_MAX]);

/*
 * The part of a rank's CPUs to keep it on: the one nearest to its device in which, beside the other
 * ranks that will go there, it keeps half of its share and is not newly short of a whole CPU. That
 * may be all of them. Returns the reason, for the log.
 */
const char *iccl_machine_near_cpus(struct iccl_machine *machine,
                                   const struct iccl_gpu_assignment *assignments, int count,
                                   int self, cpu_set_t *cpus);

#endif
