#include "lib/place.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "devices/topology/access.h"
#include "devices/topology/machine.h"
#include "devices/topology/numa.h"
#include "pmix/socket.h"

static void identify(struct iccl_member *member, const char *node)
{
    snprintf(member->node, sizeof member->node, "%s", node);
    char id[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(id, sizeof id, file))
        snprintf(id, sizeof id, "%.60s", node);
    if (file)
        fclose(file);
    member->kernel = iccl_hash(ICCL_HASH_SEED, id, strlen(id));
    struct stat space = {0};
    stat("/proc/self/ns/net", &space);
    member->network = iccl_hash(member->kernel, &space.st_ino, sizeof space.st_ino);
    member->process = iccl_socket_process();
    if (sched_getaffinity(0, sizeof member->cpus, &member->cpus) != 0)
        memset(&member->cpus, 0xff, sizeof member->cpus);
}

infinicclResult_t iccl_place_survey(struct iccl_place *place, const struct iccl_team *team,
                                    const char *node)
{
    const struct iccl_device *device = team->device;
    struct iccl_member *member = &place->member;
    identify(member, node);
    member->numa = member->device_index = -1;
    member->adapters = place->adapters;
    member->vendor = device->id;
    member->device_files = iccl_access_survey("/dev", device->id);
    if (!device->count)
        return infinicclSuccess;
    member->visible = place->visible = calloc(device->count, sizeof *place->visible);
    if (!place->visible)
        return iccl_fail_memory();
    member->visible_count = device->count;
    for (int i = 0; i < device->count; i++) {
        char id[ICCL_BUS_ID_MAX];
        ICCL_TRY(device->ops->bus_id(device, i, id));
        if (!iccl_pci_parse(id, &place->visible[i]))
            return iccl_fail(infinicclUnhandledError,
                             "the %s runtime gives '%s' as the PCI address of device %d",
                             iccl_device_names[device->id], id, i);
        if (device->ops->instance)
            place->visible[i] |= (iccl_pci)device->ops->instance(device, i) << ICCL_PCI_BITS;
    }
    return infinicclSuccess;
}

static struct iccl_gpu_assignment assignment_of(const struct iccl_member *member)
{
    return (struct iccl_gpu_assignment){&member->cpus, member->visible, member->visible_count,
                                        member->device_index};
}

/* Completes the info of a rank that has its device and its CPUs. */
static infinicclResult_t locate(struct iccl_place *place, const struct iccl_team *team)
{
    struct iccl_member *member = &place->member;
    struct iccl_adapters adapters = {0};
    if (!iccl_settings_net_is_explicit(&team->settings))
        iccl_adapters_list(ICCL_ADAPTER_FOLDER, &team->settings, &adapters);
    struct iccl_machine *machine = adapters.count > 1 ? iccl_machine_get() : NULL;
    struct iccl_gpu_assignment assignment = assignment_of(member);
    iccl_machine_near_adapters(machine, &assignment, &adapters, place->adapters);
    member->numa = iccl_numa_find("/sys/devices/system/node", &member->cpus);
    if (member->device_index < 0)
        return infinicclSuccess;
    return team->device->ops->bus_id(team->device, member->device_index, member->bus_id);
}

infinicclResult_t iccl_place_stay(struct iccl_place *place, const struct iccl_team *team)
{
    place->why_device =
        team->settings.device == ICCL_DEVICE_CPU ? "as --iccl-device says" : "it sees no GPU";
    place->why_cpus = "as granted";
    if (team->device->count) {
        ICCL_TRY(team->device->ops->current(team->device, &place->member.device_index));
        place->why_device = "the thread's current one";
    }
    return locate(place, team);
}

infinicclResult_t iccl_place_ask(struct iccl_place *place, const int *index)
{
    int count = place->member.visible_count;
    if (index && (*index < 0 || *index >= count))
        return iccl_fail(infinicclInvalidArgument,
                         "`devlist` names device %d, but this rank sees only %d; pass NULL to let "
                         "the library choose, or show each rank all GPUs with --gpus-per-node",
                         *index, count);
    place->member.device_index = index ? *index : -1;
    place->why_device = index        ? "as `devlist` says"
                        : count == 1 ? "the only one that it sees"
                                     : "its turn among the node's ranks";
    return infinicclSuccess;
}

/* The calling thread only: the program may have put its other threads somewhere on purpose. */
static void bind_thread(struct iccl_place *place, const struct iccl_gpu_assignment *assignments,
                        int count, int self)
{
    cpu_set_t cpus;
    place->why_cpus = iccl_machine_near_cpus(iccl_machine_get(), assignments, count, self, &cpus);
    if (CPU_EQUAL(&cpus, &place->member.cpus))
        return;
    if (sched_setaffinity(0, sizeof cpus, &cpus) == 0)
        place->member.cpus = cpus;
    else
        place->why_cpus = "the kernel refused to move it";
}

infinicclResult_t iccl_place_move(struct iccl_place *place, const struct iccl_team *team)
{
    struct iccl_gpu_assignment *assignments = calloc(team->size, sizeof *assignments);
    if (!assignments)
        return iccl_fail_memory();
    int count = 0, self = 0;
    for (int rank = 0; rank < team->size; rank++) {
        if (rank == team->rank)
            self = count;
        if (iccl_team_same_machine(team, rank, team->rank))
            assignments[count++] = assignment_of(team->members[rank]);
    }
    infinicclResult_t result = iccl_gpus_assign(assignments, count);
    place->member.device_index = assignments[self].index;
    place->why_cpus = "as granted, since --iccl-bind is none";
    /* First, so that the threads and memory that come with the device start out near it. */
    if (result == infinicclSuccess && team->settings.bind)
        bind_thread(place, assignments, count, self);
    free(assignments);
    ICCL_TRY(result);
    ICCL_TRY(team->device->ops->select(team->device, place->member.device_index));
    return locate(place, team);
}

void iccl_place_log(const struct iccl_place *place, const struct iccl_team *team)
{
    static atomic_flag logged = ATOMIC_FLAG_INIT;
    const struct iccl_member *member = &place->member;
    char device[64] = "the CPU", cpus[128], share[ICCL_SHARE_MAX];
    if (member->device_index >= 0)
        snprintf(device, sizeof device, "%s device %d at %s", iccl_device_names[member->vendor],
                 member->device_index, member->bus_id);
    iccl_cpus_format(&member->cpus, cpus, sizeof cpus);
    iccl_team_adapters(team, team->rank, share);
    iccl_log(team->rank || atomic_flag_test_and_set(&logged) ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             ICCL_RANK_FORMAT " has %s (%s), CPUs %s (%s)%s%s%s", ICCL_RANK(team, team->rank),
             device, place->why_device, cpus, place->why_cpus, *share ? ", adapter " : "", share,
             *share ? " (its share of the nearest)" : "");
}
