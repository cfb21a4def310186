#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/figures.h"
#include "tools/report/tally.h"

#define POINTS 160
#define SERIES_MAX 65536

struct series {
    char label[ICCL_TRACE_NAME_MAX];
    size_t node, order;
    double samples, sum, peak;
    struct bin {
        double count, time, value;
    } * bins;
};

void samples_add(struct map *all, const struct run *run, const struct span *span)
{
    if (span->end < run->from || span->end > run->to || all->count > SERIES_MAX)
        return;
    all->value_size = sizeof(struct series);
    struct series *series = map_add(all, mix_text(span->trace->node, span->name));
    if (!series->bins) {
        *series = (struct series){.node = span->trace->node,
                                  .order = all->count - 1,
                                  .peak = span->value,
                                  .bins = zeroed(POINTS, sizeof *series->bins)};
        snprintf(series->label, sizeof series->label, "%s", span->name);
    }
    double place = POINTS * (span->end - run->from) / (run->to - run->from);
    struct bin *bin = &series->bins[(int)fmin(place, POINTS - 1)];
    *bin = (struct bin){bin->count + 1, bin->time + span->end, bin->value + span->value};
    series->samples++;
    series->sum += span->value;
    series->peak = fmax(series->peak, span->value);
}

static json_t *finish_series(struct series *series, const struct run *run)
{
    json_t *points = json_array();
    for (const struct bin *bin = series->bins; bin < series->bins + POINTS; bin++)
        if (bin->count > 0)
            json_array_append_new(points, json_pack("[ff]", SECONDS(bin->time / bin->count),
                                                    bin->value / bin->count));
    free(series->bins);
    char *unit = strrchr(series->label, '\t');
    if (unit)
        *unit++ = '\0';
    return json_pack("{ss ss ss so sf sf so}", "node", run->nodes[series->node].name, "name",
                     series->label, "unit", unit ? unit : "", "samples", whole(series->samples),
                     "mean", series->sum / series->samples, "peak", series->peak, "points", points);
}

void samples_finish(struct map *all, const struct run *run, json_t *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < all->count; i++)
        json_array_append_new(list, json_null());
    for (struct series *series = NULL; (series = map_next(all, series));)
        json_array_set_new(list, series->order, finish_series(series, run));
    json_object_set_new(report, "monitor", list);
    map_free(all);
}
