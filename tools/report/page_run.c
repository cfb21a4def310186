/* A run's part of the page. */
#include <math.h>
#include <string.h>

#include "tools/report/figures.h"
#include "tools/report/groups.h"
#include "tools/report/html.h"
#include "tools/report/interception.h"
#include "tools/report/parts.h"

#define TABLE_ROWS_MAX 64
enum { LINE_LEFT = 120, COLUMN_WIDTH = 2 };

struct phrase page_run_title(const json_t *run)
{
    const char *folder = text_of(run, "folder"), *job = text_of(run, "job");
    return phrase_of("%.100s%s%s%s%s", folder, *folder ? ": " : "", text_of(run, "program"),
                     *job ? ", job " : "", job);
}

static void put_parts_legend(FILE *out, const json_t *ranks)
{
    fputs("<div class=legend><span><i class=idle></i>outside calls</span>", out);
    for (int part = 0; part < PARTS; part++) {
        bool occurs = false;
        for (size_t i = 0; i < json_array_size(ranks); i++)
            occurs |= number_of(json_array_get(ranks, i), part_names[part].key) > 0;
        if (occurs)
            fprintf(out, "<span><i class=p%d></i>%s</span>", part, part_names[part].words);
    }
    fputs("</div>\n", out);
}

static struct phrase row_label(const json_t *run, size_t row)
{
    size_t each = (size_t)number_of(run, "ranks_per_row"), first = row * each;
    size_t last = iccl_min(first + each, (size_t)number_of(run, "size")) - 1;
    return first == last ? phrase_of("%zu", first) : phrase_of("%zu–%zu", first, last);
}

/* The parts up to `top` together, so that each lower one can be painted over it. */
static void draw_stack(FILE *out, const json_t *parts, int top, double floor, double height)
{
    size_t columns = json_array_size(json_array_get(parts, 0));
    long drawn = 0;
    fprintf(out, "<path class=p%d d='M%d %.0f", top, LINE_LEFT, floor);
    for (size_t i = 0; i <= columns; i++) {
        double sum = 0;
        for (int part = 0; part <= top; part++)
            sum += json_number_value(json_array_get(json_array_get(parts, part), i));
        long level = lround(fmin(sum, 100) * height / 100);
        if (level != drawn)
            fprintf(out, "H%zuv%ld", LINE_LEFT + i * COLUMN_WIDTH, drawn - level);
        drawn = level;
    }
    fputs("z'/>\n", out);
}

static const char *node_of(const json_t *run, size_t number)
{
    const json_t *ranks = json_object_get(run, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++)
        if ((size_t)number_of(json_array_get(ranks, i), "rank") == number)
            return text_of(json_array_get(ranks, i), "node");
    return "no trace";
}

static void put_timeline(FILE *out, const json_t *run)
{
    const json_t *rows = json_object_get(run, "timeline");
    size_t count = json_array_size(rows), each = (size_t)number_of(run, "ranks_per_row");
    size_t width = COLUMN_WIDTH * json_array_size(json_array_get(json_array_get(rows, 0), 0));
    size_t pitch = count <= 8 ? 30 : count <= 24 ? 20 : 13;
    fprintf(out, "<h3>Time line</h3>\n<figure><svg viewBox='0 0 1020 %zu' role=img>\n",
            count * pitch + 22);
    for (size_t row = 0; row < count; row++) {
        fprintf(out, "<text x=%d y=%zu text-anchor=end>", LINE_LEFT - 8,
                row * pitch + pitch / 2 + 2);
        fprintf(out, "rank%s %s", each > 1 ? "s" : "", row_label(run, row).text);
        if (each == 1)
            html_element(out, "tspan", " · %.10s", node_of(run, row));
        fprintf(out, "</text><rect class=idle x=%d y=%zu width=%zu height=%zu />\n", LINE_LEFT,
                row * pitch, width, pitch - 3);
        for (int part = PARTS; part--;)
            draw_stack(out, json_array_get(rows, row), part, (double)((row + 1) * pitch - 3),
                       (double)pitch - 3);
    }
    double from = number_of(run, "from_s"), to = number_of(run, "to_s");
    double step = chart_step(to - from, 10), first = ceil(from / step) * step;
    for (int i = 0; i < 16 && first + i * step <= to; i++) {
        double x = LINE_LEFT + (double)width * (first + i * step - from) / (to - from);
        fprintf(out, "<path stroke=#8894a4 d='M%.1f %zuv5'/>", x, count * pitch - 2);
        fprintf(out, "<text x=%.1f y=%zu text-anchor=middle>%.9g s</text>\n", x, count * pitch + 15,
                first + i * step);
    }
    fputs("</svg>", out);
    put_parts_legend(out, json_object_get(run, "ranks"));
    fputs("</figure>\n", out);
}

static void put_bar(FILE *out, const json_t *object)
{
    double time = number_of(object, "time_s");
    fputs("<td><div class=bar>", out);
    for (int part = 0; part < PARTS; part++) {
        double share = number_of(object, part_names[part].key);
        if (share > 0)
            fprintf(out, "<span class=p%d style='width:%.1f%%' title='%s %s'></span>", part,
                    100 * share / fmax(time, share), percent(share, time).text,
                    part_names[part].words);
    }
    fputs("</div></td>\n", out);
}

static void put_quantity(FILE *out, const json_t *object, const char *key, const char *unit)
{
    double value = number_of(object, key);
    html_element(out, "td", "%s", value > 0 ? quantity(value, unit).text : "–");
}

static bool is_late(const json_t *run, const json_t *rank)
{
    const json_t *late = json_object_get(run, "late_ranks");
    for (size_t i = 0; i < json_array_size(late); i++)
        if (json_equal(json_array_get(late, i), json_object_get(rank, "rank")))
            return true;
    return false;
}

static void put_ranks(FILE *out, const json_t *run)
{
    static const char *const headings[] = {"Rank",
                                           "<Node",
                                           "Calls",
                                           "In calls",
                                           "<Where its time went",
                                           "Waited for late ranks",
                                           "Kept others waiting",
                                           "Sent to other nodes",
                                           "Requests in flight",
                                           "Hidden behind computing"};
    bool has_requests = json_is_number(json_object_get(run, "hidden_pct"));
    json_t *ranks = verdict_steady_ranks(run);
    fputs("<h3>Ranks, without start-up</h3>\n", out);
    if (json_array_size(ranks) > TABLE_ROWS_MAX) {
        sort_falling(ranks, "kept_others_s");
        html_element(out, "p class=aside", "The %d that kept others waiting longest.",
                     TABLE_ROWS_MAX);
    }
    html_table(out, headings, ICCL_LENGTH(headings) - (has_requests ? 0 : 2));
    for (size_t i = 0; i < iccl_min(json_array_size(ranks), TABLE_ROWS_MAX); i++) {
        const json_t *rank = json_array_get(ranks, i);
        fputs(is_late(run, rank) ? "<tr class=flagged>" : "<tr>", out);
        html_element(out, "td", "%.0f", number_of(rank, "rank"));
        html_element(out, TEXT_CELL, "%s", text_of(rank, "node"));
        html_element(out, "td", "%s", counted(number_of(rank, "calls"), "").text);
        html_element(out, "td", "%s", percent(parts_sum(rank), number_of(rank, "time_s")).text);
        put_bar(out, rank);
        put_quantity(out, rank, "for_late_ranks_s", "s");
        put_quantity(out, rank, "kept_others_s", "s");
        put_quantity(out, rank, "wire_bytes", "B");
        if (!has_requests)
            continue;
        double flight = number_of(rank, "in_flight_s");
        put_quantity(out, rank, "in_flight_s", "s");
        html_element(out, "td", "%s",
                     flight > 0 ? percent(number_of(rank, "hidden_s"), flight).text : "–");
    }
    html_table_end(out);
    json_decref(ranks);
}

static void put_operations(FILE *out, const json_t *operations)
{
    static const char *const headings[] = {"<Name",     "<Algorithm",     "Calls",
                                           "Mean size", "Time",           "Mean",
                                           "Longest",   "<Where it went", "On the wire"};
    size_t count = json_array_size(operations);
    fputs("<h3>Calls and ranges</h3>\n", out);
    html_element(out, "p class=aside",
                 "Summed over all ranks, with start-up. A range includes what is inside it.%s",
                 count > TABLE_ROWS_MAX ? " Those that took least are left out." : "");
    html_table(out, headings, ICCL_LENGTH(headings));
    for (size_t i = 0; i < iccl_min(count, TABLE_ROWS_MAX); i++) {
        const json_t *row = json_array_get(operations, i);
        double calls = number_of(row, "calls"), bytes = number_of(row, "bytes");
        bool is_range = strcmp(text_of(row, "kind"), "range") == 0;
        bool is_request = strcmp(text_of(row, "kind"), "request") == 0;
        fputs("<tr>", out);
        html_element(out, TEXT_CELL, "%s%s", text_of(row, "name"),
                     is_request ? " (in flight)" : "");
        html_element(out, TEXT_CELL, "%s", is_range ? "(range)" : text_of(row, "algorithm"));
        html_element(out, "td", "%s", counted(calls, "").text);
        html_element(out, "td", "%s", bytes > 0 ? quantity(bytes / calls, "B").text : "–");
        put_quantity(out, row, "time_s", "s");
        html_element(out, "td", "%s", quantity(number_of(row, "time_s") / calls, "s").text);
        put_quantity(out, row, "longest_s", "s");
        if ((is_range || is_request) &&
            number_of(row, "waiting_s") + number_of(row, "foreign_s") == 0)
            fputs("<td></td>", out);
        else
            put_bar(out, row);
        put_quantity(out, row, "wire_bytes", "B");
    }
    html_table_end(out);
}

static void put_matrix(FILE *out, const json_t *run)
{
    struct matrix matrix = {.title = "Who waited for whom, with start-up",
                            .rows = "This rank",
                            .columns = "waited for this one",
                            .unit = "s",
                            .cells = json_object_get(run, "waited_for_s"),
                            .scale = 1};
    json_t *labels = json_array();
    for (size_t row = 0; row < json_array_size(matrix.cells); row++)
        json_array_append_new(labels, json_string(row_label(run, row).text));
    matrix.labels = labels;
    matrix_write(out, &matrix);
    json_decref(labels);
}

static void put_sizes(FILE *out, const json_t *curves)
{
    const struct axis size = {"Size of a rank's part", "B", true, 0, 0};
    struct chart latency = {"Median time of a call", size, {"", "s", true, 0, 0}, .dots = true};
    struct chart bandwidth = {"Size over that time", size, {.unit = "B/s"}, .dots = true};
    json_t *curve, *point;
    size_t i, j;
    json_array_foreach (curves, i, curve) {
        json_array_foreach (json_object_get(curve, "points"), j, point) {
            double bytes = number_of(point, "bytes"), time = number_of(point, "median_s");
            chart_add(&latency, text_of(curve, "name"), bytes, time);
            chart_add(&bandwidth, text_of(curve, "name"), bytes, bytes / time);
        }
    }
    if (latency.count)
        fputs("<h3>Latency and bandwidth</h3>\n", out);
    fputs("<div class=figures>\n", out);
    chart_write(out, &latency);
    chart_write(out, &bandwidth);
    fputs("</div>\n", out);
}

/* "Network sent: eth0" is a curve of the chart "Network sent". Of many, the highest are drawn. */
static void put_monitor_chart(FILE *out, const json_t *run, json_t *all)
{
    const json_t *first = json_array_get(all, 0);
    char title[128], name[192];
    size_t length = strcspn(text_of(first, "name"), ":"), i, j;
    snprintf(title, sizeof title, "%.*s", (int)length, text_of(first, "name"));
    struct chart chart = {.title = title,
                          .x = {"Seconds into the run", NULL, false, number_of(run, "from_s"),
                                number_of(run, "to_s")},
                          .y = {.unit = text_of(first, "unit")}};
    chart.y.high = strcmp(chart.y.unit, "%") == 0 ? 100 : 0;
    bool all_zero = true;
    json_t *series, *point;
    json_array_foreach (all, i, series)
        all_zero &= number_of(series, "peak") == 0 && number_of(series, "mean") == 0;
    if (json_array_size(all) > 10)
        sort_falling(all, "mean");
    json_array_foreach (all, i, series) {
        const char *rest = text_of(series, "name") + length;
        snprintf(name, sizeof name, "%s %s", text_of(series, "node"), rest + strspn(rest, ": "));
        if (all_zero || number_of(series, "peak") != 0 || number_of(series, "mean") != 0)
            json_array_foreach (json_object_get(series, "points"), j, point)
                chart_add(&chart, name, json_number_value(json_array_get(point, 0)),
                          json_number_value(json_array_get(point, 1)));
    }
    chart_write(out, &chart);
}

static void put_monitor(FILE *out, const json_t *run)
{
    json_t *charts = json_object(), *series;
    size_t i;
    json_array_foreach (json_object_get(run, "monitor"), i, series) {
        char key[256];
        const char *name = text_of(series, "name");
        snprintf(key, sizeof key, "%.*s:%s", (int)strcspn(name, ":"), name,
                 text_of(series, "unit"));
        json_array_append(array_at(charts, key), series);
    }
    if (json_object_size(charts))
        fputs("<h3>Monitor</h3>\n", out);
    fputs("<div class=figures>\n", out);
    const char *key;
    json_object_foreach (charts, key, series)
        put_monitor_chart(out, run, series);
    fputs("</div>\n", out);
    json_decref(charts);
}

void page_run(FILE *out, const json_t *run)
{
    const json_t *operations = json_object_get(run, "operations");
    if (json_array_size(operations)) {
        put_timeline(out, run);
        put_ranks(out, run);
        groups_page(out, run);
        fputs("<div class=figures>\n", out);
        put_matrix(out, run);
        fputs("</div>\n", out);
        interception_page(out, run);
        put_operations(out, operations);
        put_sizes(out, json_object_get(run, "sizes"));
    }
    put_monitor(out, run);
    fputs("<h3>Notes</h3>\n", out);
    html_list(out, "notes", json_object_get(run, "notes"));
}
