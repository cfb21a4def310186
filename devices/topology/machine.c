#include "devices/topology/machine.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <pthread.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "common/util/thread.h"
#include "devices/topology/locality.h"

static hwloc_topology_t topology_of(struct iccl_machine *machine)
{
    return (hwloc_topology_t)machine;
}

/* Caches, cores and devices are most of hwloc's time. A caller needs the last cache or the buses.
 */
static void ask_for_little(hwloc_topology_t topology, bool wants_cache)
{
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (wants_cache) {
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
    } else {
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    }
    /* A device stays where it is even if the job has none of the CPUs there. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    /* The first moves the thread to every CPU in turn. The second only adds the devices' names. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "pci");
}

static struct iccl_machine *load(const char *xml, bool wants_cache)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    ask_for_little(topology, wants_cache);
    if ((!xml || hwloc_topology_set_xml(topology, xml) == 0) && hwloc_topology_load(topology) == 0)
        return (struct iccl_machine *)topology;
    iccl_log(ICCL_LOG_WARN, "hwloc cannot read the machine, so placement ignores distances: %m");
    hwloc_topology_destroy(topology);
    return NULL;
}

/* hwloc's plugins may start a GPU runtime. */
static struct iccl_machine *load_guarded(const char *xml, bool wants_cache)
{
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    struct iccl_machine *machine = load(xml, wants_cache);
    iccl_signals_restore(&guard);
    return machine;
}

struct iccl_machine *iccl_machine_load(const char *xml)
{
    return load_guarded(xml, false);
}

void iccl_machine_free(struct iccl_machine *machine)
{
    if (machine)
        hwloc_topology_destroy(topology_of(machine));
}

static struct iccl_machine *here;

static void load_here(void)
{
    here = iccl_machine_load(NULL);
}

struct iccl_machine *iccl_machine_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_here);
    return here;
}

static hwloc_obj_t find_pci(hwloc_topology_t topology, iccl_pci address)
{
    return hwloc_get_pcidev_by_busid(topology, iccl_pci_address(address) >> 16, address >> 8 & 0xff,
                                     address >> 3 & 0x1f, address & 7);
}

static hwloc_obj_t find_device(hwloc_topology_t topology,
                               const struct iccl_gpu_assignment *assignment)
{
    return assignment->index < 0 ? NULL
                                 : find_pci(topology, assignment->visible[assignment->index]);
}

/* The smallest part of the machine that holds them all. */
static hwloc_obj_t find_cpus(hwloc_topology_t topology, const cpu_set_t *cpus)
{
    hwloc_obj_t root = hwloc_get_root_obj(topology), found = NULL;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (set) {
        hwloc_cpuset_from_glibc_sched_affinity(topology, set, cpus, sizeof *cpus);
        hwloc_bitmap_and(set, set, root->cpuset);
        found = hwloc_get_obj_covering_cpuset(topology, set);
    }
    hwloc_bitmap_free(set);
    return found ? found : root;
}

/* hwloc hangs a NUMA node beside the part of the machine whose CPUs it has. */
static int note_domains(hwloc_obj_t part, struct iccl_locality *locality)
{
    if (!part->parent)
        return 0;
    int depth = note_domains(part->parent, locality);
    if (depth < ICCL_LOCALITY_DEPTH &&
        (part->type == HWLOC_OBJ_PACKAGE || part->type == HWLOC_OBJ_L3CACHE || part->memory_arity))
        locality->domains[depth++] = part->logical_index + 1;
    return depth;
}

void iccl_localities_find(const cpu_set_t *const *cpus, int count, struct iccl_locality *localities)
{
    struct iccl_machine *machine = load_guarded(NULL, true);
    for (int i = 0; machine && i < count; i++)
        note_domains(find_cpus(topology_of(machine), cpus[i]), &localities[i]);
    iccl_machine_free(machine);
}

static bool lies_in(hwloc_obj_t object, hwloc_obj_t part)
{
    while (object && object != part)
        object = object->parent;
    return object;
}

void iccl_machine_near_adapters(struct iccl_machine *machine,
                                const struct iccl_gpu_assignment *assignment,
                                const struct iccl_adapters *adapters,
                                char near[ICCL_ADAPTER_LIST_MAX])
{
    hwloc_topology_t topology = topology_of(machine);
    hwloc_obj_t part = machine ? find_device(topology, assignment) : NULL;
    if (machine && !part)
        part = find_cpus(topology, assignment->cpus);
    /* Past the root, where hwloc knows none of them, all are equally near. */
    for (*near = '\0';; part = part->parent) {
        for (int i = 0; i < adapters->count; i++)
            if (!part || lies_in(find_pci(topology, adapters->list[i].address), part))
                iccl_text_append(near, ICCL_ADAPTER_LIST_MAX, "%s%s", *near ? "," : "",
                                 adapters->list[i].name);
        if (*near || !part)
            return;
    }
}

/* The ranks that may run on one of `cpus`; with `part`, only those whose device is in there. */
static int count_rivals(hwloc_topology_t topology, const struct iccl_gpu_assignment *assignments,
                        int count, const cpu_set_t *cpus, hwloc_obj_t part)
{
    int rivals = 0;
    for (int i = 0; i < count; i++) {
        cpu_set_t shared;
        CPU_AND(&shared, cpus, assignments[i].cpus);
        rivals +=
            CPU_COUNT(&shared) && (!part || lies_in(find_device(topology, &assignments[i]), part));
    }
    return rivals;
}

const char *iccl_machine_near_cpus(struct iccl_machine *machine,
                                   const struct iccl_gpu_assignment *assignments, int count,
                                   int self, cpu_set_t *cpus)
{
    hwloc_topology_t topology = topology_of(machine);
    const cpu_set_t *granted = assignments[self].cpus;
    hwloc_obj_t part = machine ? find_device(topology, &assignments[self]) : NULL;
    *cpus = *granted;
    if (!part)
        return "hwloc does not know where the device is";
    double share =
        (double)CPU_COUNT(granted) / count_rivals(topology, assignments, count, granted, NULL);
    double least = share > 2 ? share / 2 : share > 1 ? 1 : share;
    const char *reason = "all that were granted are near the device";
    for (part = hwloc_get_non_io_ancestor_obj(topology, part); part; part = part->parent) {
        cpu_set_t near;
        hwloc_cpuset_to_glibc_sched_affinity(topology, part->cpuset, &near, sizeof near);
        CPU_AND(&near, &near, granted);
        if (CPU_EQUAL(&near, granted))
            break;
        if (!CPU_COUNT(&near)) {
            reason = "none that were granted is nearer to the device";
        } else if ((double)CPU_COUNT(&near) /
                       count_rivals(topology, assignments, count, &near, part) <
                   least) {
            reason = "too few of those granted are nearer to the device";
        } else {
            *cpus = near;
            return "the granted ones near the device";
        }
    }
    return reason;
}
