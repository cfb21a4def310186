/* CommSplit and CommSetOption, for which a communicator serves as its own bootstrap. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/codecs/codec.h"
#include "lib/comm.h"
#include "lib/group.h"
#include "lib/handles.h"
#include "lib/report.h"
#include "lib/submit.h"
#include "pmix/subset.h"

struct comm_boot {
    struct iccl_boot boot;
    struct iccl_comm *comm;
};

static infinicclResult_t gather(struct iccl_comm *comm, const void *mine, void *all, size_t bytes)
{
    struct iccl_call call = {.kind = ICCL_ALL_GATHER, .send = mine, .recv = all, .count = bytes};
    ICCL_TRY(iccl_call_prepare(&call, comm->team.rank, comm->team.size));
    return iccl_comm_run(comm, &call);
}

/* `blobs` has room for each rank's. */
static infinicclResult_t gather_blobs(struct iccl_comm *comm, struct iccl_blob mine,
                                      struct iccl_blob *blobs, struct iccl_blob **all)
{
    ICCL_TRY(gather(comm, &mine, blobs, sizeof mine));
    size_t stride = 1;
    for (int rank = 0; rank < comm->team.size; rank++)
        stride = iccl_max(stride, blobs[rank].bytes);
    char *data = calloc((unsigned)comm->team.size, stride);
    if (!data)
        return iccl_fail_memory();
    for (int rank = 0; rank < comm->team.size; rank++)
        blobs[rank].data = data + rank * stride;
    char *own = data + comm->team.rank * stride;
    if (mine.bytes)
        memcpy(own, mine.data, mine.bytes);
    infinicclResult_t result = gather(comm, own, data, stride);
    if (result == infinicclSuccess)
        result = iccl_blobs_copy(blobs, comm->team.size, all);
    free(data);
    return result;
}

static infinicclResult_t comm_allgather(struct iccl_boot *boot, struct iccl_blob mine,
                                        uint64_t timeout, struct iccl_blob **all)
{
    (void)timeout; /* the communicator has its own */
    struct iccl_blob *blobs = calloc(boot->size, sizeof *blobs);
    if (!blobs)
        return iccl_fail_memory();
    infinicclResult_t result = gather_blobs(((struct comm_boot *)boot)->comm, mine, blobs, all);
    free(blobs);
    return result;
}

/* It needs no closing. */
static struct comm_boot boot_over(struct iccl_comm *comm)
{
    const struct iccl_team *team = &comm->team;
    struct comm_boot over = {{.method = "CommSplit",
                              .rank = team->rank,
                              .size = team->size,
                              .allgather = comm_allgather},
                             comm};
    memcpy(over.boot.node, team->members[team->rank].node, ICCL_NODE_MAX);
    return over;
}

static infinicclResult_t enter_outside_group(infinicclComm_t handle, struct iccl_comm **comm)
{
    if (iccl_group_is_open())
        return iccl_fail(infinicclInvalidUsage, "this call cannot be part of a group");
    return iccl_comm_enter(handle, comm);
}

/* On the parent's device, whichever one the thread is on, and it is on that one again after. */
static infinicclResult_t create_child(const struct iccl_comm *parent, struct iccl_boot *subset,
                                      struct iccl_comm **comm)
{
    const struct iccl_device *device = parent->team.device;
    struct iccl_device_wish wish = {device, parent->device_index, .has_index = device->count > 0};
    int before = wish.index;
    infinicclResult_t result =
        wish.has_index ? device->ops->current(device, &before) : infinicclSuccess;
    result = iccl_comm_create(subset, &parent->team.settings, wish, result, comm);
    if (before != wish.index)
        device->ops->select(device, before);
    return result;
}

static infinicclResult_t split(struct iccl_comm *parent, int color, int key, infinicclComm_t *out)
{
    struct comm_boot over = boot_over(parent);
    struct iccl_boot *subset;
    struct iccl_comm *comm = NULL;
    ICCL_TRY(iccl_boot_split(&over.boot, color, key, parent->team.settings.timeout, &subset));
    infinicclResult_t result = infinicclSuccess;
    if (color >= 0)
        result = create_child(parent, subset, &comm);
    subset->close(subset);
    *out = NULL;
    if (!comm)
        return result;
    comm->origins = ICCL_FROM_RANKS;
    comm->ends_with_job = parent->ends_with_job;
    result = iccl_handle_make(comm, out);
    if (result != infinicclSuccess)
        iccl_comm_free(comm);
    return result;
}

infinicclResult_t infinicclCommSplit(infinicclComm_t handle, int color, int key,
                                     infinicclComm_t *out)
{
    ICCL_REQUIRE(out);
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(enter_outside_group(handle, &comm), __func__, -1));
    infinicclResult_t result = iccl_report(split(comm, color, key, out), __func__, comm->team.rank);
    iccl_handle_leave(handle);
    return result;
}

static infinicclResult_t set_option(struct iccl_comm *comm, const char *name, const char *value)
{
    const struct iccl_setting *setting = iccl_setting_find(name);
    if (!setting || !(setting->flags & ICCL_SETTING_PER_COMM)) {
        iccl_error_record("'%.100s' is not an option of a communicator; those are:", name);
        for (size_t i = 0; i < iccl_setting_count; i++)
            if (iccl_setting_table[i].flags & ICCL_SETTING_PER_COMM)
                iccl_error_record("%s %s", iccl_error_message(), iccl_setting_table[i].name);
        return infinicclInvalidArgument;
    }
    struct iccl_team *team = &comm->team;
    struct iccl_settings settings = team->settings;
    ICCL_TRY(iccl_setting_parse(setting, value, &settings));
    ICCL_TRY(iccl_settings_check(&settings));

    char text[ICCL_SETTING_VALUE_MAX], line[ICCL_SETTING_VALUE_MAX + 32];
    iccl_setting_format(setting, &settings, text);
    struct iccl_blob mine = {line, snprintf(line, sizeof line, "%s=%s", setting->name, text)}, *all;
    struct comm_boot over = boot_over(comm);
    ICCL_TRY(iccl_boot_exchange(&over.boot, iccl_codec_check(&settings), mine, 0, &all));
    infinicclResult_t result = infinicclSuccess;
    for (int rank = 0; rank < team->size && result == infinicclSuccess; rank++)
        if (all[rank].bytes != mine.bytes || memcmp(all[rank].data, line, mine.bytes) != 0)
            result = iccl_fail(
                infinicclInvalidUsage,
                "this rank sets %s, but " ICCL_RANK_FORMAT " sets %.*s; nothing was changed", line,
                ICCL_RANK(team, rank), (int)all[rank].bytes, (const char *)all[rank].data);
    free(all);
    ICCL_TRY(result);
    bool new_codec = strcmp(settings.compress, team->settings.compress) != 0;
    team->settings = settings;
    if (new_codec)
        iccl_comm_warn_uncompressed(comm);
    return infinicclSuccess;
}

infinicclResult_t infinicclCommSetOption(infinicclComm_t handle, const char *name,
                                         const char *value)
{
    ICCL_REQUIRE(name);
    ICCL_REQUIRE(value);
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(enter_outside_group(handle, &comm), __func__, -1));
    infinicclResult_t result =
        iccl_report(set_option(comm, name, value), __func__, comm->team.rank);
    iccl_handle_leave(handle);
    return result;
}
