/* Reads the result files of iccl-bench, and says what stands out in them. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/common/result_file.h"
#include "tools/report/results.h"

#define FORMAT 1
#define LARGEST_FILE (64 << 20)

bool result_is(const json_t *result, const char *kind)
{
    return strcmp(text_of(result, "kind"), kind) == 0;
}

const json_t *result_timing(const json_t *row)
{
    const json_t *timing = json_object_get(row, "out_of_place");
    return json_is_object(timing) ? timing : json_object_get(row, "in_place");
}

static const char *check(const json_t *result)
{
    static const char *const lists[][2] = {
        {"sweep", "rows"}, {"pairs", "ends"}, {"comparison", "cells"}};
    for (size_t i = 0; i < ICCL_LENGTH(lists); i++) {
        if (!result_is(result, lists[i][0]))
            continue;
        if (number_of(result, "format") != FORMAT)
            return "its `format` is not 1, the one that this iccl-report reads";
        return json_is_array(json_object_get(result, lists[i][1])) ? NULL : "it holds no results";
    }
    return "it is not a sweep, a test of pairs or a comparison by iccl-bench";
}

const char *results_load(json_t *results, const char *path, const char *name)
{
    static char cause[256];
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > LARGEST_FILE)
        return "it is larger than 64 MiB";
    json_error_t error;
    json_t *result = result_file_load(path, &error);
    if (!result) {
        snprintf(cause, sizeof cause, "it is not JSON as iccl-bench writes it (line %d: %s)",
                 error.line, error.text);
        return error.line < 0 ? "it cannot be read" : cause;
    }
    const char *fault = check(result);
    if (!fault) {
        json_object_set_new(result, "file", tidy_string(name));
        json_array_append(results, result);
    }
    json_decref(result);
    return fault;
}

struct phrase result_variant(const json_t *result, const json_t *row)
{
    const char *value = text_of(row, "value"), *codec = text_of(row, "codec");
    const char *setting = text_of(result, "setting");
    if (*value && *setting && strcmp(setting, "compress") != 0)
        return phrase_of("%.40s=%.100s", setting, value);
    return phrase_of("%.100s", *value || strcmp(codec, "none") != 0 ? codec : "");
}

struct best {
    const json_t *result, *row;
    double value;
};

static void consider(struct best *best, const json_t *result, const json_t *row, double value)
{
    if (value > best->value)
        *best = (struct best){result, row, value};
}

static struct phrase describe(struct best best)
{
    struct phrase variant = result_variant(best.result, best.row);
    return phrase_of("%.30s of %.20s on %.20s (backend %.20s%s%.100s)",
                     text_of(best.result, "collective"),
                     quantity(number_of(best.row, "size"), "B").text,
                     counted(number_of(best.result, "ranks"), "rank").text,
                     text_of(best.result, "backend"), *variant.text ? ", " : "", variant.text);
}

static void say_codec(struct best codec, json_t *summary)
{
    const json_t *error = json_object_get(result_timing(codec.row), "error");
    if (codec.value > 1)
        say(summary,
            "Compression pays best for %s: %.2f times as fast, with a largest error of %.3g.",
            describe(codec).text, codec.value, number_of(error, "max_abs"));
    else
        say(summary, "No codec made a call faster. The nearest, %s, ran at %.2f times the speed.",
            describe(codec).text, codec.value);
}

static bool compares_codec(const json_t *result, const json_t *row)
{
    return strcmp(text_of(result, "setting"), "compress") == 0 &&
           strcmp(text_of(row, "codec"), "none") != 0;
}

static void summarise_sweeps(const json_t *results, json_t *summary)
{
    struct best bandwidth = {0}, latency = {0}, codec = {0};
    json_t *result, *row;
    size_t i, j;
    json_array_foreach (results, i, result) {
        json_array_foreach (json_object_get(result, "rows"), j, row) {
            const json_t *timing = result_timing(row);
            consider(&bandwidth, result, row, number_of(timing, "busbw"));
            if (number_of(timing, "time_us") > 0)
                consider(&latency, result, row, 1e6 / number_of(timing, "time_us"));
            if (compares_codec(result, row))
                consider(&codec, result, row, number_of(timing, "speedup"));
        }
    }
    if (bandwidth.row)
        say(summary, "The highest bus bandwidth is %s, for %s.",
            quantity(bandwidth.value * 1e9, "B/s").text, describe(bandwidth).text);
    if (latency.row)
        say(summary, "The shortest call takes %s, for %s.", quantity(1 / latency.value, "s").text,
            describe(latency).text);
    if (codec.row)
        say_codec(codec, summary);
}

void results_summarise(const json_t *results, json_t *summary)
{
    json_t *result, *finding;
    size_t i, j;
    json_array_foreach (results, i, result)
        if (number_of(result, "wrong") > 0)
            say(summary, "%s has %s.", text_of(result, "file"),
                counted(number_of(result, "wrong"), "wrong value").text);
    json_array_foreach (results, i, result) {
        const json_t *findings = json_object_get(result, "findings");
        json_array_foreach (findings, j, finding)
            if (json_is_string(finding))
                say(summary, "%s", json_string_value(finding));
        if (result_is(result, "pairs") && !json_array_size(findings))
            say(summary, "No link in %s is slow.", text_of(result, "file"));
        if (result_is(result, "comparison"))
            say(summary,
                "In %s, InfiniCCL has %.2f times the speed of the fastest MPI, as a "
                "geometric mean.",
                text_of(result, "file"), number_of(result, "geomean"));
    }
    summarise_sweeps(results, summary);
}
