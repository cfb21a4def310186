#include "lib/store_boot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/native/store.h"
#include "common/records/loss.h"
#include "common/util/text.h"
#include "lib/loop.h"

/* Rank 0's value is a size for each rank and then their blobs; or this, and a message. */
#define FAILED UINT32_MAX

struct store_round {
    struct iccl_store_boot *boot;
    struct iccl_topic *topic;
    struct iccl_timer timer;
    infinicclResult_t result;
};

static infinicclResult_t check_rank(const struct store_round *round, int rank, bool expired)
{
    const enum iccl_fate fate = round->topic->fates[rank];
    if (round->topic->values[rank].data)
        return infinicclSuccess;
    if (!fate && !expired)
        return infinicclInProgress;
    return iccl_fail(infinicclRemoteError,
                     ICCL_RANK_FORMAT " %s while CommShrink made this communicator; shrink it too",
                     ICCL_RANK(round->boot->team, rank),
                     iccl_loss_reason(fate == ICCL_FATE_DEAD ? ICCL_LOSS_DIED
                                      : fate                 ? ICCL_LOSS_LEFT
                                                             : ICCL_LOSS_SILENT));
}

static infinicclResult_t advance(struct store_round *round)
{
    const struct iccl_team *team = round->boot->team;
    if (round->boot->parent->team.aborted)
        return iccl_fail(infinicclRemoteError, "the communicator was aborted");
    ICCL_TRY(iccl_topic_poll(round->topic, team->rank ? 0 : ICCL_ALL_RANKS));
    const bool expired = iccl_timer_expired(&round->timer);
    if (team->rank)
        return check_rank(round, 0, expired);
    bool awaits = false;
    for (int rank = 1; rank < team->size; rank++) {
        const infinicclResult_t result = check_rank(round, rank, expired);
        if (result != infinicclInProgress)
            ICCL_TRY(result);
        awaits |= result == infinicclInProgress;
    }
    return awaits ? infinicclInProgress : infinicclSuccess;
}

static bool has_ended(void *argument)
{
    struct store_round *round = argument;
    return (round->result = advance(round)) != infinicclInProgress;
}

static infinicclResult_t put_all(struct iccl_topic *topic, int size, struct iccl_blob mine)
{
    size_t bytes = size * sizeof(uint32_t) + mine.bytes;
    for (int rank = 1; rank < size; rank++)
        bytes += topic->values[rank].bytes;
    uint32_t *sizes = malloc(bytes);
    if (!sizes)
        return iccl_fail_memory();
    char *at = (char *)(sizes + size);
    for (int rank = 0; rank < size; rank++) {
        const struct iccl_blob blob = rank ? topic->values[rank] : mine;
        sizes[rank] = blob.bytes;
        at = blob.bytes ? mempcpy(at, blob.data, blob.bytes) : at;
    }
    const infinicclResult_t result = iccl_topic_put(topic, (struct iccl_blob){sizes, bytes});
    free(sizes);
    return result;
}

static void put_failure(struct iccl_topic *topic)
{
    struct {
        uint32_t mark;
        char message[ICCL_MESSAGE_MAX];
    } failure = {FAILED, ""};
    iccl_text_append(failure.message, sizeof failure.message, "%s", iccl_error_message());
    iccl_topic_put(topic, (struct iccl_blob){&failure, sizeof failure});
}

static infinicclResult_t read_all(struct iccl_blob value, int size, struct iccl_blob **all)
{
    const uint32_t *sizes = value.data;
    if (value.bytes >= sizeof *sizes && *sizes == FAILED)
        return iccl_fail(infinicclRemoteError, "%.*s", (int)(value.bytes - sizeof *sizes),
                         (const char *)(sizes + 1));
    struct iccl_blob *blobs = malloc(size * sizeof *blobs);
    if (!blobs)
        return iccl_fail_memory();
    size_t at = size * sizeof *sizes;
    for (int rank = 0; rank < size && at <= value.bytes; at += sizes[rank++])
        blobs[rank] = (struct iccl_blob){(const char *)value.data + at, sizes[rank]};
    const infinicclResult_t result =
        at == value.bytes ? iccl_blobs_copy(blobs, size, all)
                          : iccl_fail(infinicclInternalError, "rank 0 sent damaged peer info");
    free(blobs);
    return result;
}

static infinicclResult_t gather(struct store_round *round, struct iccl_blob mine,
                                struct iccl_blob **all)
{
    const struct iccl_team *team = round->boot->team;
    if (team->rank)
        ICCL_TRY(iccl_topic_put(round->topic, mine));
    iccl_loop_until(&round->boot->parent, 1, has_ended, round);
    if (!team->rank) {
        if (round->result == infinicclSuccess)
            round->result = put_all(round->topic, team->size, mine);
        if (round->result != infinicclSuccess)
            put_failure(round->topic);
        ICCL_TRY(iccl_topic_poll(round->topic, ICCL_ALL_RANKS));
    }
    ICCL_TRY(round->result);
    return read_all(round->topic->values[0], team->size, all);
}

static infinicclResult_t allgather(struct iccl_boot *base, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all)
{
    struct iccl_store_boot *boot = (struct iccl_store_boot *)base;
    if (boot->failure != infinicclSuccess)
        return iccl_fail(boot->failure, "%s", boot->message);
    if (timeout)
        timeout += (base->rank ? 2 : 1) * iccl_store_grace(timeout);
    struct store_round round = {boot, .timer = iccl_timer_start(timeout)};
    /* No agreement's key has this bit. */
    const uint64_t salt = UINT64_C(1) << 63 | ++boot->rounds;
    boot->failure =
        iccl_topic_open(boot->team, iccl_hash(boot->team->id, &salt, sizeof salt), &round.topic);
    if (boot->failure == infinicclSuccess)
        boot->failure = gather(&round, mine, all);
    iccl_topic_close(round.topic);
    if (boot->failure != infinicclSuccess)
        snprintf(boot->message, sizeof boot->message, "%s", iccl_error_message());
    return boot->failure;
}

void iccl_store_boot_init(struct iccl_store_boot *boot, const struct iccl_team *team,
                          struct iccl_comm *parent)
{
    *boot = (struct iccl_store_boot){
        {.method = "CommShrink", .rank = team->rank, .size = team->size, .allgather = allgather},
        .team = team,
        .parent = parent};
    /* A second time-out for the same silent rank would make this one late for the next shrink. */
    boot->boot.timeout_after_loss = ICCL_MILLISECOND;
    memcpy(boot->boot.node, team->members[team->rank]->node, ICCL_NODE_MAX);
}
