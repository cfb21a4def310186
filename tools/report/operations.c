#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/figures.h"
#include "tools/report/tally.h"

#define ROWS_MAX 1000 /* a program may put a number in each range's name */
#define CURVES_MAX 64
#define SIZE_CLASSES 64

struct row {
    char name[ICCL_TRACE_NAME_MAX], algorithm[ICCL_TRACE_NAME_MAX];
    enum span_kind kind;
    bool communicates;
    double calls, failed, bytes, wire, time, longest, late, parts[PARTS];
    double steady_calls, steady_time;
};

struct curve {
    char name[ICCL_TRACE_NAME_MAX];
    struct size_class {
        double bytes;
        struct histogram times;
    } * sizes[SIZE_CLASSES];
};

static struct row *find_row(struct map *rows, const struct span *span)
{
    const char *name = span->name;
    uint64_t key = mix_text(mix_text(span->kind, name), span->algorithm);
    if (rows->count >= ROWS_MAX && !map_find(rows, key) &&
        (!span->communicates || rows->count >= 2 * (size_t)ROWS_MAX))
        key = 1, name = "(other names)";
    rows->value_size = sizeof(struct row);
    struct row *row = map_add(rows, key);
    if (row->calls == 0) {
        snprintf(row->name, sizeof row->name, "%s", name);
        snprintf(row->algorithm, sizeof row->algorithm, "%s", span->algorithm);
        row->kind = span->kind;
        row->communicates = span->communicates;
    }
    return row;
}

static void add_to_curve(struct map *curves, const struct span *span)
{
    uint64_t key = mix_text(0, span->name);
    curves->value_size = sizeof(struct curve);
    struct curve *curve =
        (curves->count < CURVES_MAX ? map_add(curves, key) : map_find(curves, key));
    if (!curve)
        return;
    struct size_class **size = &curve->sizes[63 - __builtin_clzll(span->bytes)];
    if (!*size) {
        *size = zeroed(1, sizeof **size);
        snprintf(curve->name, sizeof curve->name, "%s", span->name);
    }
    (*size)->bytes += (double)span->bytes;
    histogram_add(&(*size)->times, span->end - span->begin);
}

void operations_add(struct operations *operations, const struct span *span,
                    const double parts[PARTS], double late, const struct steady_state *steady)
{
    struct row *row = find_row(&operations->rows, span);
    row->calls++;
    row->failed += span->result != 0;
    row->bytes += (double)span->bytes;
    row->wire += (double)span->wire;
    row->time += span->end - span->begin;
    row->longest = fmax(row->longest, span->end - span->begin);
    row->late += late;
    row->steady_calls += steady_counts(steady, span);
    row->steady_time += steady_overlap(steady, span->begin, span->end);
    for (int part = 0; part < PARTS; part++)
        row->parts[part] += parts[part];
    /* A request's time in flight is no latency: it includes its turn behind others. */
    if (span->outermost && span->kind != SPAN_REQUEST && span->bytes && !span->unfinished &&
        !span->result)
        add_to_curve(&operations->curves, span);
}

void parts_store(const double parts[PARTS], json_t *object)
{
    for (int part = 0; part < PARTS; part++)
        set_seconds(object, part_names[part].key, parts[part]);
}

static json_t *describe_row(const struct row *row)
{
    const char *kind = row->kind == SPAN_RANGE     ? "range"
                       : row->kind == SPAN_REQUEST ? "request"
                                                   : "call";
    json_t *object =
        json_pack("{ss ss ss sb so so so so sf sf sf}", "name", row->name, "kind", kind,
                  "algorithm", row->algorithm, "communicates", row->communicates, "calls",
                  whole(row->calls), "failed", whole(row->failed), "bytes", whole(row->bytes),
                  "wire_bytes", whole(row->wire), "time_s", SECONDS(row->time), "longest_s",
                  SECONDS(row->longest), "for_late_ranks_s", SECONDS(row->late));
    parts_store(row->parts, object);
    json_object_set_new(object, "steady_calls", whole(row->steady_calls));
    set_seconds(object, "steady_s", row->steady_time);
    return object;
}

static json_t *finish_curve(struct curve *curve)
{
    json_t *points = json_array();
    double time = 0;
    for (int i = 0; i < SIZE_CLASSES; i++) {
        const struct size_class *size = curve->sizes[i];
        if (!size)
            continue;
        double calls = (double)size->times.count, median = SECONDS(histogram_median(&size->times));
        json_array_append_new(points, json_pack("{so so sf}", "bytes", whole(size->bytes / calls),
                                                "calls", whole(calls), "median_s", median));
        time += calls * median;
        free(curve->sizes[i]);
    }
    return json_pack("{ss sf so}", "name", curve->name, "typical_s", time, "points", points);
}

void operations_finish(struct operations *operations, json_t *report)
{
    json_t *rows = json_array(), *curves = json_array();
    for (const struct row *row = NULL; (row = map_next(&operations->rows, row));)
        json_array_append_new(rows, describe_row(row));
    for (struct curve *curve = NULL; (curve = map_next(&operations->curves, curve));)
        json_array_append_new(curves, finish_curve(curve));
    sort_falling(rows, "time_s");
    sort_falling(curves, "typical_s");
    json_object_set_new(report, "operations", rows);
    json_object_set_new(report, "sizes", curves);
    map_free(&operations->rows);
    map_free(&operations->curves);
}
