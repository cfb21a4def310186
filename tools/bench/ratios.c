#include "tools/bench/ratios.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/modes.h"
#include "tools/common/fields.h"

static bool has_text(const json_t *object, const char *key)
{
    return json_is_string(json_object_get(object, key));
}

static bool is_well_formed(const json_t *run)
{
    bool good = has_text(run, "library") && has_text(run, "peer") && has_text(run, "type") &&
                json_is_boolean(json_object_get(run, "in_place")) && length_of(run, "places") &&
                length_of(run, "cells");
    for (size_t i = 0; i < length_of(run, "places"); i++)
        good = good && has_text(item_of(run, "places", i), "cpus");
    for (size_t i = 0; i < length_of(run, "cells"); i++) {
        const json_t *cell = item_of(run, "cells", i);
        good = good && has_text(cell, "collective") &&
               json_integer_value(json_object_get(cell, "size")) > 0 &&
               number_of(cell, "iccl_us") > 0 && number_of(cell, "peer_us") > 0 &&
               (!json_object_get(cell, "speedup") || number_of(cell, "speedup") > 0);
    }
    return good;
}

static bool same(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool same_in_all(const json_t *a, const json_t *b, const char *array, const char *key)
{
    bool equal = length_of(a, array) == length_of(b, array);
    for (size_t i = 0; equal && i < length_of(a, array); i++)
        equal = same(item_of(a, array, i), item_of(b, array, i), key);
    return equal;
}

/* NULL if the runs are comparable. */
static const char *difference(const json_t *a, const json_t *b)
{
    if (length_of(a, "places") != length_of(b, "places"))
        return "the number of ranks";
    if (!same_in_all(a, b, "places", "host"))
        return "the hosts of the ranks";
    if (!same_in_all(a, b, "places", "cpus"))
        return "the CPUs that the ranks were bound to";
    if (!same(a, b, "type") || !same(a, b, "in_place"))
        return "--datatype or --in-place";
    if (flag_of(a, "rewrite") != flag_of(b, "rewrite"))
        return "--rewrite";
    if (!same_in_all(a, b, "cells", "collective") || !same_in_all(a, b, "cells", "size"))
        return "the collectives or sizes";
    return NULL;
}

void iccl_ratios_add(json_t *runs, json_t *document, const char *source)
{
    if (number_of(document, "format") != ICCL_BENCH_FORMAT || !length_of(document, "runs"))
        errx(EXIT_FAILURE, "%s is not a result of iccl-bench grid or compare in format %d", source,
             ICCL_BENCH_FORMAT);
    for (size_t i = 0; i < length_of(document, "runs"); i++) {
        json_t *run = item_of(document, "runs", i);
        if (!is_well_formed(run))
            errx(EXIT_FAILURE,
                 "%s: run %zu lacks a field, or has a size or time that is not above 0", source,
                 i + 1);
        json_array_append(runs, run);
        const json_t *first = json_array_get(runs, 0);
        const char *what = difference(first, run);
        if (what)
            errx(EXIT_FAILURE, "%s: the runs against %s and %s differ in %s; run both alike",
                 source, text_of(first, "peer"), text_of(run, "peer"), what);
    }
}

/*
 * The machine may have changed speed between two runs, so the fastest peer is the one that we gain
 * least on. A run that was saved by 0.2 has no ratio of its own turns, and then the times decide.
 */
static json_t *merge_cell(const json_t *runs, size_t index)
{
    const char *key = "speedup";
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (!number_of(item_of(json_array_get(runs, i), "cells", index), "speedup"))
            key = "peer_us";
    const json_t *fastest = json_array_get(runs, 0);
    for (size_t i = 1; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        if (number_of(item_of(run, "cells", index), key) <
            number_of(item_of(fastest, "cells", index), key))
            fastest = run;
    }
    json_t *cell = json_copy(item_of(fastest, "cells", index));
    json_object_set(cell, "peer", json_object_get(fastest, "peer"));
    if (!number_of(cell, "speedup"))
        json_object_set_new(cell, "speedup",
                            json_real(number_of(cell, "peer_us") / number_of(cell, "iccl_us")));
    return cell;
}

static json_t *merge(json_t *runs)
{
    json_t *cells = json_array();
    size_t count = length_of(json_array_get(runs, 0), "cells");
    double log_sum = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *cell = merge_cell(runs, i);
        log_sum += log(number_of(cell, "speedup"));
        json_array_append_new(cells, cell);
    }
    return json_pack("{si ss sO so sf}", "format", ICCL_BENCH_FORMAT, "kind", "comparison", "runs",
                     runs, "cells", cells, "geomean", exp(log_sum / (double)count));
}

/* Text from a file or from an MPI stays text in Markdown. */
static void print_text(const char *text)
{
    for (; *text; text++) {
        if (strchr("\\`*[]<>|&", *text))
            putchar('\\');
        putchar((unsigned char)*text < ' ' ? ' ' : *text);
    }
}

static void print_size(json_int_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    int unit = 0;
    for (; unit < 3 && size % 1024 == 0; unit++)
        size /= 1024;
    printf(" | %" JSON_INTEGER_FORMAT " %s", size, units[unit]);
}

static void print_time(double time)
{
    printf(" | %.*f", time < 1 ? 3 : time < 10 ? 2 : time < 100 ? 1 : 0, time);
}

static void print_heading(const json_t *runs)
{
    const json_t *first = json_array_get(runs, 0);
    printf("Microseconds a call on %zu ranks, ", length_of(first, "places"));
    print_text(text_of(first, "type"));
    printf(", %s%s.\n\n| Collective | Size",
           flag_of(first, "in_place") ? "in place" : "out of place",
           flag_of(first, "rewrite") ? ", rewritten before each call" : "");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        printf(" | ");
        print_text(text_of(json_array_get(runs, i), "peer"));
    }
    printf(" | ");
    print_text(text_of(first, "library"));
    printf(" | Speed-up |\n|---|--:|--:|--:|");
    for (size_t i = 0; i < json_array_size(runs); i++)
        printf("--:|");
    putchar('\n');
}

static void print_markdown(const json_t *document)
{
    const json_t *runs = json_object_get(document, "runs");
    double least = INFINITY;
    print_heading(runs);
    for (size_t index = 0; index < length_of(document, "cells"); index++) {
        const json_t *cell = item_of(document, "cells", index);
        printf("| ");
        print_text(text_of(cell, "collective"));
        print_size(json_integer_value(json_object_get(cell, "size")));
        for (size_t i = 0; i < json_array_size(runs); i++)
            print_time(number_of(item_of(json_array_get(runs, i), "cells", index), "peer_us"));
        print_time(number_of(cell, "iccl_us"));
        printf(" | %.2f |\n", number_of(cell, "speedup"));
        least = fmin(least, number_of(cell, "speedup"));
    }
    printf("\nSpeed-up over the fastest peer in each cell: geometric mean %.2f, least %.2f.\n",
           number_of(document, "geomean"), least);
}

void iccl_ratios_print(json_t *runs, bool as_json)
{
    json_t *document = merge(runs);
    if (!document)
        errx(EXIT_FAILURE, "the times are too far apart to have a ratio");
    if (as_json) {
        json_dumpf(document, stdout, JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print_markdown(document);
    }
    json_decref(document);
}
