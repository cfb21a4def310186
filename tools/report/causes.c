#include "tools/report/causes.h"

#include "tools/report/figures.h"

/* Below this, a call's time goes to latency and not to its bytes. */
#define LARGE_BYTES (64 * ICCL_KIB)

/* These calls are counted by the block, and a rank sends or receives one for each rank. */
static double volume(const struct member *member)
{
    enum iccl_kind kind = iccl_signature_kind(&member->signature);
    bool blocks = kind == ICCL_REDUCE_SCATTER || kind == ICCL_ALL_GATHER || kind == ICCL_GATHER ||
                  kind == ICCL_SCATTER ||
                  (kind == ICCL_ALL_TO_ALL && !iccl_signature_varies(&member->signature));
    return (double)member->signature.count * (blocks && member->comm ? member->comm->size : 1);
}

static enum cause cause_of(const struct run *run, const struct span *span)
{
    if (span->unfinished || span->result)
        return CAUSE_BROKEN;
    double all = 0, between_nodes = 0;
    for (size_t i = 0; i < span->member_count; i++) {
        const struct member *member = &span->members[i];
        all += volume(member);
        between_nodes += communicators_cross(run, member) ? volume(member) : 0;
    }
    if (between_nodes >= LARGE_BYTES || span->wire >= LARGE_BYTES)
        return CAUSE_LINK;
    return all >= LARGE_BYTES || !span->member_count ? CAUSE_LOCAL : CAUSE_SMALL;
}

struct diagnosis causes_diagnose(const struct run *run, const struct span *span, struct delay delay)
{
    const struct steady_state *steady = &run->steady[span->rank];
    double arrival = span->begin + delay.time;
    return (struct diagnosis){.arrival = arrival,
                              .last_rank = delay.rank,
                              .after = cause_of(run, span),
                              .late = steady_overlap(steady, span->begin, arrival),
                              .rest = steady_overlap(steady, arrival, span->end)};
}

/* A Recv is often posted long before its Send on purpose. */
static bool is_collective(const struct span *span)
{
    return iccl_kind_is_collective(iccl_signature_kind(&span->members->signature));
}

void causes_add(struct causes *ranks, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis)
{
    struct causes *own = &ranks[span->rank];
    if (span->kind != SPAN_REQUEST) {
        own->in_calls[CAUSE_LATE] += diagnosis->late;
        own->in_calls[diagnosis->after] += span_is_in_library(span) ? diagnosis->rest : 0;
    } else if (is_collective(span)) {
        own->posted_early += diagnosis->late;
        ranks[diagnosis->last_rank].posted_late += diagnosis->late;
    }
    if (span->kind == SPAN_CALL && diagnosis->after == CAUSE_LINK)
        own->link_in_calls += diagnosis->rest;
    if (span->kind == SPAN_WAIT || !steady_counts(&run->steady[span->rank], span))
        return;
    own->small_calls += diagnosis->after == CAUSE_SMALL;
    own->link_bytes += diagnosis->after == CAUSE_LINK ? (double)span->wire : 0;
}

void causes_store(const struct causes *causes, json_t *object)
{
    for (int cause = 0; cause < CAUSES; cause++)
        set_seconds(object, cause_names[cause].in_calls, causes->in_calls[cause]);
    set_seconds(object, "blocking_link_s", causes->link_in_calls);
    set_seconds(object, "posted_early_s", causes->posted_early);
    set_seconds(object, "posted_late_s", causes->posted_late);
    json_object_set_new(object, "small_calls", whole(causes->small_calls));
    json_object_set_new(object, "link_bytes", whole(causes->link_bytes));
}

/* A Send may end while its bytes are still on their way, so the time is that of any rank. */
json_t *causes_link_rate(const json_t *ranks)
{
    struct map nodes = {.value_size = sizeof(double)};
    double bytes = 0, time = 0;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i), *steady = json_object_get(rank, "steady");
        double *sent = map_add(&nodes, mix_text(0, text_of(rank, "node")));
        bytes = fmax(bytes, *sent += number_of(steady, "link_bytes"));
        time =
            fmax(time, number_of(steady, "blocking_link_s") + number_of(steady, "flight_link_s"));
    }
    map_free(&nodes);
    return bytes > 0 && time > 0 ? json_real(bytes / time) : json_null();
}
