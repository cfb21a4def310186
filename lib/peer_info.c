#include "lib/peer_info.h"

#include <stdlib.h>
#include <string.h>

/*
 * Ranks read each other's infos and shared memory as they are, so all need one release. After the
 * visible devices come the CPUs, then the node, bus id, adapters and settings as strings.
 */
struct header {
    uint32_t version;
    int16_t numa, device_index;
    uint16_t visible_count, cpu_bytes;
    uint8_t vendor, unplaced;
    int32_t task;
    uint64_t kernel, network, device_files, nonce, process;
    iccl_pci visible[];
};

enum { NODE, BUS_ID, ADAPTERS, SETTINGS, STRINGS };

infinicclResult_t iccl_peer_info_write(const struct iccl_peer_info *info, struct iccl_blob *blob)
{
    const struct iccl_member *member = &info->member;
    const char *strings[STRINGS] = {member->node, member->bus_id, member->adapters, info->settings};
    size_t cpu_bytes = sizeof member->cpus;
    while (cpu_bytes && !((const char *)&member->cpus)[cpu_bytes - 1])
        cpu_bytes--;
    size_t bytes = sizeof(struct header) + member->visible_count * sizeof(iccl_pci) + cpu_bytes;
    for (int i = 0; i < STRINGS; i++)
        bytes += strlen(strings[i]) + 1;
    struct header *header = calloc(1, bytes);
    if (!header)
        return iccl_fail_memory();

    header->version = INFINICCL_VERSION_CODE;
    header->numa = (int16_t)member->numa;
    header->device_index = (int16_t)member->device_index;
    header->visible_count = member->visible_count;
    header->cpu_bytes = cpu_bytes;
    header->vendor = member->vendor;
    header->unplaced = info->unplaced;
    header->task = member->task;
    header->kernel = member->kernel;
    header->nonce = member->nonce;
    header->process = member->process;
    header->network = member->network;
    header->device_files = member->device_files;
    for (int i = 0; i < member->visible_count; i++)
        header->visible[i] = member->visible[i];
    char *at = mempcpy(header->visible + member->visible_count, &member->cpus, cpu_bytes);
    for (int i = 0; i < STRINGS; i++)
        at = stpcpy(at, strings[i]) + 1;
    *blob = (struct iccl_blob){header, bytes};
    return infinicclSuccess;
}

static bool is_sound(const struct header *header)
{
    return header->version == INFINICCL_VERSION_CODE && header->cpu_bytes <= sizeof(cpu_set_t) &&
           header->vendor != ICCL_DEVICE_AUTO && header->vendor < ICCL_DEVICES &&
           header->device_index >= -1 && header->device_index < header->visible_count;
}

bool iccl_peer_info_read(struct iccl_blob blob, struct iccl_peer_info *info)
{
    const struct header *header = blob.data;
    const char *data = blob.data, *strings[STRINGS];
    if (blob.bytes <= sizeof *header || !is_sound(header) || data[blob.bytes - 1])
        return false;
    size_t at = sizeof *header + header->visible_count * sizeof(iccl_pci) + header->cpu_bytes;
    for (int i = 0; i < STRINGS; i++) {
        if (at >= blob.bytes)
            return false;
        strings[i] = data + at;
        at += strlen(strings[i]) + 1;
    }
    *info = (struct iccl_peer_info){{.task = header->task,
                                     .kernel = header->kernel,
                                     .nonce = header->nonce,
                                     .process = header->process,
                                     .network = header->network,
                                     .numa = header->numa,
                                     .vendor = header->vendor,
                                     .device_index = header->device_index,
                                     .visible_count = header->visible_count,
                                     .visible = header->visible,
                                     .device_files = header->device_files,
                                     .adapters = strings[ADAPTERS]},
                                    header->unplaced,
                                    strings[SETTINGS]};
    struct iccl_member *member = &info->member;
    memcpy(&member->cpus, header->visible + header->visible_count, header->cpu_bytes);
    return memccpy(member->node, strings[NODE], '\0', sizeof member->node) &&
           memccpy(member->bus_id, strings[BUS_ID], '\0', sizeof member->bus_id);
}
