#include "backends/lossy_notice.h"

#include <stdio.h>
#include <string.h>

#include "common/settings/compress.h"
#include "common/util/log.h"

static void describe_error(const char *setting, char *text, size_t capacity)
{
    struct iccl_compress codec;
    iccl_compress_parse(setting, &codec);
    if (codec.id == ICCL_CODEC_PLUGIN)
        snprintf(text, capacity, "as far as that plugin allows");
    else if (codec.bound)
        snprintf(text, capacity, "by up to %g%s", codec.bound,
                 codec.id == ICCL_CODEC_REL ? " times the range of the inputs" : "");
    else
        snprintf(text, capacity, "with no bound, as it keeps %d bits of each",
                 codec.id == ICCL_CODEC_INT8 ? 8 : 4);
}

void iccl_lossy_notice_alone(const struct iccl_team *team, const struct iccl_call *call)
{
    if (atomic_exchange(team->world->told_of_loss, true))
        return;
    const bool all = team->settings.compress_calls == ICCL_COMPRESS_ALL;
    char error[64];
    describe_error(team->settings.compress, error, sizeof error);
    iccl_log(ICCL_LOG_WARN,
             "results are approximate from %s on: compress=%.300s may change the floating-point "
             "values of %s %s. %s, and --iccl-compress=lossless keeps every bit",
             iccl_signature_name(&call->signature).text, team->settings.compress,
             all ? "every call but Prod" : "Sum and Avg", error,
             all ? "--iccl-compress-calls=sums limits that to Sum and Avg"
                 : "All other calls are exact");
}

static bool comes_before(const struct iccl_member *a, const struct iccl_member *b)
{
    int order = strcmp(a->node, b->node);
    if (order)
        return order < 0;
    return a->network != b->network ? a->network < b->network : a->world_rank < b->world_rank;
}

/*
 * Every communicator orders the nodes alike, and a node is silenced only by a call that a lower one
 * is in. So two communicators cannot each leave the notice to the other.
 */
void iccl_lossy_notice_together(const struct iccl_team *team, const struct iccl_call *call)
{
    int lowest = 0;
    for (int rank = 1; rank < team->size; rank++)
        if (comes_before(team->members[rank], team->members[lowest]))
            lowest = rank;
    if (!iccl_team_same_node(team, lowest, team->rank))
        *team->world->told_of_loss = true;
    /* Under compress-when=everywhere ranks count as nodes, and only threads share the flag. */
    else if (lowest == team->rank || team->settings.compress_when != ICCL_COMPRESS_EVERYWHERE)
        iccl_lossy_notice_alone(team, call);
}
