#include "tools/report/losses.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/figures.h"
#include "tools/report/wording.h"

#define LOSSES_NAMED 8

struct timed_loss {
    const struct iccl_loss *loss;
    double time;
};

static int by_time(const void *a, const void *b)
{
    const struct timed_loss *left = a, *right = b;
    return left->time != right->time ? (left->time > right->time) - (left->time < right->time)
                                     : left->loss->rank - right->loss->rank;
}

static double time_in_run(const struct trace *trace, const struct iccl_loss *loss)
{
    const double time = trace->start + (double)(int64_t)(loss->wall - trace->header.wall);
    return fmax(time + polyline_at(trace->correction, time, false), 0);
}

static void add_loss(const struct timed_loss *found, json_t *report)
{
    const struct iccl_loss *loss = found->loss;
    json_t *lost = array_at(report, "lost");
    json_array_append_new(lost, json_pack("{si ss ss ss sf si}", "rank", loss->rank, "node",
                                          loss->node, "cause", iccl_loss_name(loss->cause), "time",
                                          iccl_loss_time(loss->wall).text, "time_s",
                                          SECONDS(found->time), "survivors", (int)loss->survivors));
    if (json_array_size(lost) <= LOSSES_NAMED)
        say(array_at(report, "summary"),
            "Rank %d on %s was lost %s into the run, at %s: it %s. %s went on.", loss->rank,
            loss->node, quantity(SECONDS(found->time), "s").text, iccl_loss_time(loss->wall).text,
            iccl_loss_reason(loss->cause), counted(loss->survivors, "rank").text);
}

/* Each survivor has recorded it, perhaps for several communicators. The first to notice counts. */
void losses_add(const struct run *run, json_t *report)
{
    struct timed_loss *all = NULL;
    size_t count = 0;
    for (const struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++)
        for (size_t i = 0; i < trace->loss_count; i++)
            *APPEND(all, count) =
                (struct timed_loss){&trace->losses[i], time_in_run(trace, &trace->losses[i])};
    if (count)
        qsort(all, count, sizeof *all, by_time);
    struct map seen = {.value_size = sizeof(bool)};
    const json_t *lost = array_at(report, "lost");
    for (size_t i = 0; i < count; i++)
        if (map_insert(&seen, mix(mix_text(0, all[i].loss->node), all[i].loss->rank)))
            add_loss(&all[i], report);
    if (json_array_size(lost) > LOSSES_NAMED)
        say(array_at(report, "summary"), "In all, %zu ranks were lost; --json lists them.",
            json_array_size(lost));
    map_free(&seen);
    free(all);
}

bool losses_have(const json_t *report, const json_t *rank)
{
    json_t *loss;
    size_t i;
    json_array_foreach (json_object_get(report, "lost"), i, loss)
        if (number_of(loss, "rank") == number_of(rank, "rank") &&
            strcmp(text_of(loss, "node"), text_of(rank, "node")) == 0)
            return true;
    return false;
}
