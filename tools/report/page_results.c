/* The benchmarks' part of the page. */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/report/html.h"
#include "tools/report/results.h"

#define MATRIX_MAX 256

static const struct axis sizes = {"Size", "B", true, 0, 0};

/* The file's name, less the collective that the heading has, and what else tells rows apart. */
static struct phrase curve_name(const json_t *sweep, const json_t *row)
{
    struct phrase phrase = {""}, variant = result_variant(sweep, row);
    const char *file = text_of(sweep, "file"), *collective = text_of(sweep, "collective");
    const char *found = strstr(file, collective);
    size_t length = strlen(file) - strlen(".json");
    if (found && found > file && found + strlen(collective) == file + length)
        length = (size_t)(found - file) - 1;
    iccl_text_append(phrase.text, sizeof phrase.text, "%.*s%s%s", (int)length, file,
                     *variant.text ? ", " : "", variant.text);
    const json_t *rows = json_object_get(sweep, "rows");
    const json_t *first = json_array_get(rows, 0);
    const json_t *last = json_array_get(rows, json_array_size(rows) - 1);
    for (const char *const *key = (const char *const[]){"type", "redop", NULL}; *key; key++)
        if (strcmp(text_of(first, *key), text_of(last, *key)) != 0)
            iccl_text_append(phrase.text, sizeof phrase.text, ", %s", text_of(row, *key));
    return phrase;
}

static double largest_size(const json_t *sweep)
{
    double largest = 0;
    const json_t *rows = json_object_get(sweep, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++)
        largest = fmax(largest, number_of(json_array_get(rows, i), "size"));
    return largest;
}

/* An exact result has no place on a logarithmic axis, so it goes two decades left of the rest. */
static void put_trade_off(FILE *out, const json_t *sweeps)
{
    struct chart chart = {"Speed-up against error, at the largest size",
                          {"Largest error, over the range of the values", NULL, true, 0, 0},
                          {.high = 1},
                          .dots = true,
                          .apart = true};
    json_t *sweep, *row;
    size_t i, j;
    double least = 1e-4;
    /* The first pass finds the left edge. The second keeps the other charts' order of colours. */
    for (int draws = 0; draws < 2; draws++) {
        json_array_foreach (sweeps, i, sweep) {
            double largest = largest_size(sweep);
            json_array_foreach (json_object_get(sweep, "rows"), j, row) {
                const json_t *timing = result_timing(row);
                const json_t *error = json_object_get(json_object_get(timing, "error"), "max_rel");
                double x = json_number_value(error);
                if (strcmp(text_of(sweep, "setting"), "compress") != 0 || !json_is_number(error) ||
                    number_of(row, "size") < largest)
                    continue;
                bool exact = x == 0;
                least = exact ? least : fmin(least, x);
                if (!draws)
                    continue;
                struct phrase name = curve_name(sweep, row);
                iccl_text_append(name.text, sizeof name.text, "%s",
                                 exact ? " (exact: drawn at the left)" : "");
                chart_add(&chart, name.text, exact ? pow(10, floor(log10(least)) - 2) : x,
                          number_of(timing, "speedup"));
            }
        }
    }
    chart_write(out, &chart);
}

static void put_curves(FILE *out, const json_t *sweeps)
{
    struct chart latency = {"Time of a call", sizes, {"", "s", true, 0, 0}, .dots = true};
    struct chart bandwidth = {"Bus bandwidth", sizes, {.unit = "B/s"}, .dots = true};
    struct chart speedup = {"Speed-up over the first variant", sizes, {.high = 1}, .dots = true};
    struct chart overlap = {
        "Overlap with computing", sizes, {"", "%", false, 0, 100}, .dots = true};
    json_t *sweep, *row;
    size_t i, j;
    json_array_foreach (sweeps, i, sweep) {
        json_array_foreach (json_object_get(sweep, "rows"), j, row) {
            const json_t *timing = result_timing(row), *both = json_object_get(timing, "overlap");
            struct phrase name = curve_name(sweep, row);
            double size = number_of(row, "size");
            chart_add(&latency, name.text, size, number_of(timing, "time_us") / 1e6);
            chart_add(&bandwidth, name.text, size, number_of(timing, "busbw") * 1e9);
            if (number_of(timing, "speedup") > 0)
                chart_add(&speedup, name.text, size, number_of(timing, "speedup"));
            if (json_is_object(both))
                chart_add(&overlap, name.text, size, number_of(both, "overlap_pct"));
        }
    }
    fputs("<div class=figures>\n", out);
    chart_write(out, &latency);
    chart_write(out, &bandwidth);
    chart_write(out, &speedup);
    put_trade_off(out, sweeps);
    chart_write(out, &overlap);
    fputs("</div>\n", out);
}

static void put_number(FILE *out, const json_t *object, const char *key, double scale,
                       const char *unit)
{
    double value = number_of(object, key) * scale;
    if (!json_is_number(json_object_get(object, key)))
        fputs("<td>–</td>", out);
    else if (unit)
        html_element(out, "td", "%s", quantity(value, unit).text);
    else
        html_element(out, "td", "%.3g", value);
}

static void put_rows(FILE *out, const json_t *sweeps)
{
    static const char *const headings[] = {"<Run",          "Size",          "Time",
                                           "p99",           "Bus bandwidth", "Speed-up",
                                           "Largest error", "PSNR, dB",      "Wrong"};
    json_t *sweep, *row;
    size_t i, j;
    fputs("<details><summary>The figures</summary>\n", out);
    html_table(out, headings, ICCL_LENGTH(headings));
    json_array_foreach (sweeps, i, sweep) {
        json_array_foreach (json_object_get(sweep, "rows"), j, row) {
            const json_t *timing = result_timing(row), *error = json_object_get(timing, "error");
            fputs(number_of(timing, "wrong") > 0 ? "<tr class=flagged>" : "<tr>", out);
            html_element(out, TEXT_CELL, "%s", curve_name(sweep, row).text);
            put_number(out, row, "size", 1, "B");
            put_number(out, timing, "time_us", 1e-6, "s");
            put_number(out, timing, "p99_us", 1e-6, "s");
            put_number(out, timing, "busbw", 1e9, "B/s");
            put_number(out, timing, "speedup", 1, NULL);
            put_number(out, error, "max_abs", 1, NULL);
            put_number(out, error, "psnr", 1, NULL);
            put_number(out, timing, "wrong", 1, "");
        }
    }
    html_table_end(out);
    fputs("</details>\n", out);
}

static void put_collective(FILE *out, const char *collective, const json_t *sweeps)
{
    json_t *origins = json_array(), *sweep, *place;
    size_t i, j;
    json_array_foreach (sweeps, i, sweep) {
        json_t *hosts = json_array();
        json_array_foreach (json_object_get(sweep, "places"), j, place)
            say(hosts, "%s", text_of(place, "host"));
        say(origins, "%s: %s on %s, backend %s, %s memory, data %s.", text_of(sweep, "file"),
            counted(number_of(sweep, "ranks"), "rank").text, listed(hosts).text,
            text_of(sweep, "backend"), text_of(sweep, "memory"), text_of(sweep, "data"));
        json_decref(hosts);
    }
    html_element(out, "h3", "%s", collective);
    html_list(out, "notes", origins);
    put_curves(out, sweeps);
    put_rows(out, sweeps);
    json_decref(origins);
}

static void put_pairs(FILE *out, const json_t *result)
{
    json_t *labels = json_array(), *end;
    size_t i;
    json_array_foreach (json_object_get(result, "ends"), i, end)
        if (i < MATRIX_MAX)
            json_array_append_new(labels, json_string(text_of(end, "name")));
    html_element(out, "h3", "Every pair: %s", text_of(result, "file"));
    if (i > MATRIX_MAX)
        html_element(out, "p class=aside", "The first %d of %zu.", MATRIX_MAX, i);
    fputs("<div class=figures>\n", out);
    matrix_write(out, &(struct matrix){"Bandwidth", "From", "To", "B/s", labels,
                                       json_object_get(result, "bandwidth"), 1e9, true});
    matrix_write(out, &(struct matrix){"Latency", "From", "To", "s", labels,
                                       json_object_get(result, "latency_us"), 1e-6, false});
    fputs("</div>\n", out);
    json_decref(labels);
}

static void put_comparison(FILE *out, const json_t *result)
{
    struct chart speedup = {"Speed-up over the fastest MPI", sizes, {.high = 1}, .dots = true};
    struct chart latency = {"Time of our call", sizes, {"", "s", true, 0, 0}, .dots = true};
    json_t *cell;
    size_t i;
    json_array_foreach (json_object_get(result, "cells"), i, cell) {
        const char *name = text_of(cell, "collective");
        chart_add(&speedup, name, number_of(cell, "size"), number_of(cell, "speedup"));
        chart_add(&latency, name, number_of(cell, "size"), number_of(cell, "iccl_us") / 1e6);
    }
    html_element(out, "h3", "Against MPI: %s", text_of(result, "file"));
    fputs("<div class=figures>\n", out);
    chart_write(out, &speedup);
    chart_write(out, &latency);
    fputs("</div>\n", out);
}

void page_results(FILE *out, const json_t *results)
{
    json_t *collectives = json_object(), *result;
    size_t i;
    json_array_foreach (results, i, result) {
        if (result_is(result, "sweep"))
            json_array_append(array_at(collectives, text_of(result, "collective")), result);
        else if (result_is(result, "pairs"))
            put_pairs(out, result);
        else
            put_comparison(out, result);
    }
    const char *collective;
    json_object_foreach (collectives, collective, result)
        put_collective(out, collective, result);
    json_decref(collectives);
}
