/* CommSplit, subsets and CommSetOption, whose bootstrap is an allgather that exists already. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/codecs/codec.h"
#include "lib/create.h"
#include "lib/group.h"
#include "lib/handles.h"
#include "lib/loop.h"
#include "lib/report.h"
#include "lib/submit.h"
#include "lib/subset.h"
#include "pmix/subset.h"

struct comm_boot {
    struct iccl_boot boot;
    struct iccl_subset ranks;
};

static infinicclResult_t gather(void *comm, const void *mine, void *all, size_t bytes)
{
    struct iccl_call call = {
        .kind = ICCL_ALL_GATHER, .send = mine, .recv = all, .count = bytes, .internal = true};
    return iccl_call_run(comm, &call);
}

/* Most blobs are short enough to travel with their size, in one collective and one cache line. */
struct blob_head {
    uint32_t bytes;
    char data[100];
};

/* `blobs` and `heads` have room for each rank's. */
static infinicclResult_t gather_blobs(const struct iccl_subset *ranks, struct iccl_blob mine,
                                      struct iccl_blob *blobs, struct blob_head *heads,
                                      struct iccl_blob **all)
{
    const int size = ranks->size;
    struct blob_head head = {.bytes = (uint32_t)mine.bytes};
    if (mine.bytes)
        memcpy(head.data, mine.data, iccl_min(mine.bytes, sizeof head.data));
    ICCL_TRY(ranks->allgather(ranks->context, &head, heads, sizeof head));
    size_t stride = 0;
    for (int rank = 0; rank < size; rank++) {
        blobs[rank] = (struct iccl_blob){heads[rank].data, heads[rank].bytes};
        stride = iccl_max(stride, heads[rank].bytes);
    }
    if (stride <= sizeof head.data)
        return iccl_blobs_copy(blobs, size, all);

    char *data = calloc((unsigned)size, stride);
    if (!data)
        return iccl_fail_memory();
    for (int rank = 0; rank < size; rank++)
        blobs[rank].data = data + rank * stride;
    char *own = data + ranks->rank * stride;
    if (mine.bytes)
        memcpy(own, mine.data, mine.bytes);
    infinicclResult_t result = ranks->allgather(ranks->context, own, data, stride);
    if (result == infinicclSuccess)
        result = iccl_blobs_copy(blobs, size, all);
    free(data);
    return result;
}

static infinicclResult_t comm_allgather(struct iccl_boot *boot, struct iccl_blob mine,
                                        uint64_t timeout, struct iccl_blob **all)
{
    (void)timeout; /* the communicator has its own */
    struct iccl_blob *blobs = calloc(boot->size, sizeof *blobs + sizeof(struct blob_head));
    if (!blobs)
        return iccl_fail_memory();
    infinicclResult_t result = gather_blobs(&((struct comm_boot *)boot)->ranks, mine, blobs,
                                            (struct blob_head *)(blobs + boot->size), all);
    free(blobs);
    return result;
}

/* It needs no closing. */
static struct comm_boot boot_among(const struct iccl_team *parent, struct iccl_subset ranks)
{
    struct comm_boot over = {{.method = "CommSplit",
                              .rank = ranks.rank,
                              .size = ranks.size,
                              .allgather = comm_allgather},
                             ranks};
    memcpy(over.boot.node, parent->members[parent->rank]->node, ICCL_NODE_MAX);
    return over;
}

static struct comm_boot boot_over(struct iccl_comm *comm)
{
    return boot_among(&comm->team,
                      (struct iccl_subset){comm->team.rank, comm->team.size, gather, comm});
}

static infinicclResult_t split(struct iccl_comm *parent, int color, int key, infinicclComm_t *out)
{
    struct comm_boot over = boot_over(parent);
    struct iccl_boot *subset;
    struct iccl_comm *comm = NULL;
    ICCL_TRY(iccl_boot_split(&over.boot, color, key, parent->team.settings.timeout, &subset));
    parent->splits++;
    infinicclResult_t result = infinicclSuccess;
    if (color >= 0)
        result = iccl_comm_derive(parent, subset, iccl_boot_subset_ranks(subset),
                                  (uint64_t)parent->splits << 32 | (unsigned)color, &comm);
    const uint64_t timeout = parent->team.settings.timeout, began = iccl_now();
    subset->close(subset);
    *out = NULL;
    /*
     * That waits for all ranks. One that aborts the parent straight after leaves the child sound,
     * but after a time-out the child's first call would only wait as long again.
     */
    if (comm && parent->backend->error != infinicclSuccess && timeout &&
        iccl_now() - began >= timeout) {
        iccl_comm_free(comm);
        return iccl_fail(parent->backend->error, "%s", parent->backend->message);
    }
    return comm ? iccl_comm_publish(comm, out) : result;
}

infinicclResult_t infinicclCommSplit(infinicclComm_t handle, int color, int key,
                                     infinicclComm_t *out)
{
    ICCL_REQUIRE(out);
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(iccl_group_enter_outside(handle, &comm), __func__, -1));
    infinicclResult_t result = iccl_report_in(split(comm, color, key, out), __func__, &comm->team);
    iccl_handle_leave(handle);
    return result;
}

static infinicclResult_t make_subset(const struct iccl_comm *parent,
                                     const struct iccl_subset *subset, infinicclComm_t *out)
{
    static atomic_uint made;
    struct subset_member {
        int rank;
        unsigned serial;
    } mine = {parent->team.rank, ++made}, *all = calloc(subset->size, sizeof *all + sizeof(int));
    if (!all)
        return iccl_fail_memory();
    infinicclResult_t result = subset->allgather(subset->context, &mine, all, sizeof mine);
    int *ranks = (int *)(all + subset->size);
    for (int i = 0; i < subset->size; i++)
        ranks[i] = all[i].rank;
    /* No split's salt has this bit, as no color has. */
    const uint64_t salt = (uint64_t)all[0].serial << 32 | 1u << 31 | (unsigned)all[0].rank;
    struct comm_boot among = boot_among(&parent->team, *subset);
    struct iccl_comm *comm;
    if (result == infinicclSuccess)
        result = iccl_comm_derive(parent, &among.boot, ranks, salt, &comm);
    free(all);
    return result == infinicclSuccess ? iccl_comm_publish(comm, out) : result;
}

infinicclResult_t iccl_comm_make_subset(infinicclComm_t handle, const struct iccl_subset *subset,
                                        infinicclComm_t *out)
{
    const struct iccl_comm *parent = iccl_handle_pin(handle);
    if (parent)
        iccl_handle_unpin();
    return iccl_report(parent ? make_subset(parent, subset, out) : iccl_handle_fail(handle),
                       "a new communicator", -1);
}

/* Collectives that were posted end before the ranks have agreed, but messages may not. */
static infinicclResult_t check_no_messages(const struct iccl_comm *comm)
{
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next)
        for (int i = 0; i < posting->count; i++)
            if (!iccl_kind_is_collective(posting->calls[i].kind))
                return iccl_fail(infinicclInvalidUsage,
                                 "a request with a Send or Recv is in flight; wait for it before "
                                 "you change an option");
    return infinicclSuccess;
}

static bool has_only_requests_for_messages(void *argument)
{
    const struct iccl_comm *comm = argument;
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next)
        for (int i = 0; i < posting->count; i++)
            if (posting->request->holder ||
                (iccl_kind_is_collective(posting->calls[i].kind) && !posting->calls[i].ended))
                return false;
    return true;
}

static void adopt(struct iccl_comm *comm, const struct iccl_settings *settings)
{
    /* The progress thread reads the time-out from outside. */
    bool pinned = iccl_handle_pin(comm->handle);
    comm->team.settings = *settings;
    if (pinned)
        iccl_handle_unpin();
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
    /* A program that sets a codec itself knows which calls follow. */
    settings.chose_compress_calls |= strcmp(setting->name, "compress-calls") == 0;
    if (strcmp(setting->name, "compress") == 0 && !settings.chose_compress_calls)
        settings.compress_calls = ICCL_COMPRESS_ALL;

    char text[ICCL_SETTING_VALUE_MAX], line[ICCL_SETTING_VALUE_MAX + 32];
    iccl_setting_format(setting, &settings, text);
    struct iccl_blob mine = {line, snprintf(line, sizeof line, "%s=%s", setting->name, text)}, *all;
    struct comm_boot over = boot_over(comm);
    if (comm->with_devices)
        iccl_loop_until(&comm, 1, has_only_requests_for_messages, comm);
    infinicclResult_t result = check_no_messages(comm);
    if (result == infinicclSuccess)
        result = iccl_codec_check(&settings);
    ICCL_TRY(iccl_boot_exchange(&over.boot, result, mine, 0, &all));
    for (int rank = 0; rank < team->size && result == infinicclSuccess; rank++)
        if (all[rank].bytes != mine.bytes || memcmp(all[rank].data, line, mine.bytes) != 0)
            result = iccl_fail(
                infinicclInvalidUsage,
                "this rank sets %s, but " ICCL_RANK_FORMAT " sets %.*s; nothing was changed", line,
                ICCL_RANK(team, rank), (int)all[rank].bytes, (const char *)all[rank].data);
    free(all);
    ICCL_TRY(result);
    bool new_codec = strcmp(settings.compress, team->settings.compress) != 0;
    adopt(comm, &settings);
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
    ICCL_TRY(iccl_report(iccl_group_enter_outside(handle, &comm), __func__, -1));
    infinicclResult_t result = iccl_report_in(set_option(comm, name, value), __func__, &comm->team);
    iccl_handle_leave(handle);
    return result;
}

infinicclResult_t infinicclCommSetTimeout(infinicclComm_t handle, size_t milliseconds)
{
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(iccl_group_enter_outside(handle, &comm), __func__, -1));
    struct iccl_settings settings = comm->team.settings;
    char text[32];
    snprintf(text, sizeof text, "%zums", milliseconds);
    infinicclResult_t result = iccl_setting_parse(iccl_setting_find("timeout"), text, &settings);
    if (iccl_report_in(result, __func__, &comm->team) == infinicclSuccess)
        adopt(comm, &settings);
    iccl_handle_leave(handle);
    return result;
}
