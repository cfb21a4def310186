/* Matches each rank's calls with the others', to find who came last. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/run.h"

/* Only the meetings of this many spans, the longest, are kept. Nobody waited long in the rest. */
#define MATCHED_MAX 1000000

struct arrival {
    double time;
    int rank, attendance;
};

struct matcher {
    const struct run *run;
    meeting_visitor *visit;
    void *context;
    uint64_t mpi_counts[MPI_MEETINGS];
    struct meeting *meetings;
    size_t room;
};

int meetings_mpi_index(const struct span *span)
{
    static const char *const names[MPI_MEETINGS] = {"MPI_Barrier", "MPI_Allreduce", "MPI_Allgather",
                                                    "MPI_Alltoall", "MPI_Reduce_scatter_block"};
    for (int i = 0; span->kind == SPAN_RANGE && span->outermost && i < MPI_MEETINGS; i++)
        if (!span->holds_call && (span->bytes || !i) && strcmp(span->name, names[i]) == 0)
            return i;
    return -1;
}

static struct meeting meeting_of(const struct member *member)
{
    const struct iccl_trace_comm *comm = member->comm;
    const struct iccl_signature *signature = &member->signature;
    enum iccl_kind kind = iccl_signature_kind(signature);
    if (iccl_kind_is_collective(kind)) {
        bool varies = iccl_signature_varies(signature);
        bool all_hear = strcmp(comm->backend, "native") == 0 || kind == ICCL_BARRIER ||
                        (!iccl_kind_has_root(kind) && signature->count && !varies);
        return (struct meeting){mix(comm->id, signature->sequence), all_hear && !comm->on_device,
                                false};
    }
    uint64_t self = (uint64_t)comm->rank, peer = (uint64_t)iccl_signature_root(signature);
    uint64_t pair = kind == ICCL_SEND ? self << 20 | peer : peer << 20 | self;
    return (struct meeting){.key = mix(mix(~comm->id, pair), member->ordinal)};
}

static void match_span(const struct span *span, void *context)
{
    struct matcher *matcher = context;
    while (matcher->room <= span->member_count)
        (void)APPEND(matcher->meetings, matcher->room);
    size_t count = 0;
    for (size_t i = 0; i < span->member_count; i++)
        if (span->members[i].comm)
            matcher->meetings[count++] = meeting_of(&span->members[i]);
    int index = meetings_mpi_index(span);
    if (index >= 0 && matcher->run->mpi_matches[index])
        matcher->meetings[count++] = (struct meeting){
            mix(mix(0, (uint64_t)index), ++matcher->mpi_counts[index]), true, true};
    matcher->visit(span, matcher->meetings, count, matcher->context);
}

void meetings_walk(const struct run *run, struct trace *trace, meeting_visitor *visit,
                   void *context)
{
    struct matcher matcher = {run, visit, context, {0}, NULL, 0};
    trace_walk(trace, match_span, &matcher);
    free(matcher.meetings);
}

struct selection {
    struct map *arrivals;
    double floor;
};

static void select_long(const struct span *span, const struct meeting *meetings, size_t count,
                        void *context)
{
    const struct selection *selection = context;
    for (size_t i = 0; i < count && span->end - span->begin >= selection->floor; i++)
        if (selection->arrivals->count < 2 * (size_t)MATCHED_MAX)
            map_add(selection->arrivals, meetings[i].key);
}

static void note_arrival(const struct span *span, const struct meeting *meetings, size_t count,
                         void *arrivals)
{
    for (size_t i = 0; i < count && span->kind != SPAN_WAIT; i++) {
        struct arrival *last = map_find(arrivals, meetings[i].key);
        if (last && (!last->attendance++ || span->begin > last->time))
            *last = (struct arrival){span->begin, span->rank, last->attendance};
    }
}

void meetings_find_arrivals(struct run *run)
{
    run->arrivals.value_size = sizeof(struct arrival);
    struct selection selection = {&run->arrivals, histogram_floor(&run->durations, MATCHED_MAX)};
    for (size_t i = 0; i < run->trace_count; i++)
        meetings_walk(run, &run->traces[i], select_long, &selection);
    for (size_t i = 0; i < run->trace_count; i++)
        meetings_walk(run, &run->traces[i], note_arrival, &run->arrivals);
}

/*
 * A span that ended before the last rank came, as a small Send may, did not wait for it. The
 * eighth allows for what the clocks still differ by. A request arrives when it is posted, and the
 * wait for it is no arrival.
 */
struct delay meetings_delay(const struct run *run, const struct span *span,
                            const struct meeting *meetings, size_t count)
{
    struct delay delay = {0};
    double length = span->end - span->begin;
    for (size_t i = 0; i < count && !span->unfinished; i++) {
        const struct arrival *last = map_find(&run->arrivals, meetings[i].key);
        if (!last || last->attendance < 2)
            continue;
        double waited = last->time - span->begin;
        if (last->rank == span->rank) {
            delay.was_last = span->kind != SPAN_WAIT;
        } else if (waited > delay.time && waited <= length + length / 8) {
            delay.time = fmin(waited, length);
            delay.rank = last->rank;
        }
    }
    return delay;
}
