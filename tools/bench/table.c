#include "tools/bench/table.h"

#include <math.h>
#include <string.h>

#include "tools/bench/json.h"
#include "tools/bench/metrics.h"

#define CSV_ONLY 1024u

static const char *const placements[] = {"out_of_place", "in_place"};

static const struct column {
    const char *key;
    int width, decimals; /* negative: significant digits */
    unsigned extra;      /* what makes the table show it; 0 for always */
} columns[] = {
    {"format", 0, 0, CSV_ONLY},
    {"collective", 0, 0, CSV_ONLY},
    {"backend", 0, 0, CSV_ONLY},
    {"ranks", 0, 0, CSV_ONLY},
    {"memory", 0, 0, CSV_ONLY},
    {"data", 0, 0, CSV_ONLY},
    {"size", 11, 0, 0},
    {"count", 0, 0, CSV_ONLY},
    {"type", 8, 0, 0},
    {"redop", 5, 0, 0},
    {"root", 4, 0, 0},
    {"codec", 0, 0, CSV_ONLY},
    {"setting", 0, 0, CSV_ONLY},
    {"value", 10, 0, ICCL_TABLE_VARIED},
    {"place", 5, 0, 0},
    {"time_us", 11, 2, 0},
    {"min_us", 11, 2, ICCL_TABLE_STATS},
    {"max_us", 11, 2, ICCL_TABLE_STATS},
    {"p99_us", 11, 2, ICCL_TABLE_STATS},
    {"algbw", 7, 3, 0},
    {"busbw", 7, 3, 0},
    {"speedup", 7, 2, ICCL_TABLE_VARIED},
    {"wrong", 6, 0, 0},
    {"call_us", 11, 2, ICCL_TABLE_OVERLAP},
    {"compute_us", 11, 2, ICCL_TABLE_OVERLAP},
    {"both_us", 11, 2, ICCL_TABLE_OVERLAP},
    {"overlap_pct", 11, 0, ICCL_TABLE_OVERLAP},
    {"bound", 9, -3, ICCL_TABLE_ERRORS},
};

/* The columns above, then the metrics. The key is NULL past the last. */
static struct column column_at(size_t index)
{
    if (index < ICCL_LENGTH(columns))
        return columns[index];
    int metric = (int)(index - ICCL_LENGTH(columns));
    const char *name = iccl_metric_name(metric);
    bool shown = name && (metric >= ICCL_METRICS_BUILT_IN || !strcmp(name, "max_abs") ||
                          !strcmp(name, "rel_l2") || !strcmp(name, "psnr"));
    return (struct column){name, name ? (int)iccl_max(strlen(name), 9) : 0, -3,
                           shown ? ICCL_TABLE_ERRORS : CSV_ONLY};
}

/* One line: a result, and the objects around it. */
struct line {
    const json_t *document, *row;
    int placement;
};

static const json_t *result_of(const struct line *line)
{
    return json_object_get(line->row, placements[line->placement]);
}

/* The text of a cell, which is "" if there is no value. */
static const char *cell(const struct line *line, size_t index, int decimals, char number[32])
{
    const char *key = column_at(index).key;
    const json_t *result = result_of(line), *value = NULL;
    const json_t *scopes[] = {json_object_get(result, "overlap"), result, line->row,
                              line->document};
    if (index >= ICCL_LENGTH(columns))
        value = json_object_get(json_object_get(result, "error"), key);
    else if (strcmp(key, "place") == 0)
        return line->placement ? "in" : "out";
    for (size_t i = 0; index < ICCL_LENGTH(columns) && !value && i < ICCL_LENGTH(scopes); i++)
        value = json_object_get(scopes[i], key);
    if (json_is_integer(value))
        snprintf(number, 32, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        snprintf(number, 32, decimals < 0 ? "%.*g" : "%.*f", abs(decimals), json_real_value(value));
    else
        return json_is_string(value) ? json_string_value(value) : "";
    return number;
}

/* Without a line, the headings. */
static void print_line(const struct line *line, unsigned extras)
{
    putchar(line ? ' ' : '#');
    for (size_t i = 0; column_at(i).key; i++) {
        struct column column = column_at(i);
        char number[32];
        const char *text = line ? cell(line, i, column.decimals, number) : column.key;
        if (!column.extra || column.extra & extras)
            printf(" %*s", column.width, *text ? text : "N/A");
    }
    putchar('\n');
}

static void print_half(const json_t *result)
{
    double time = iccl_json_get_number(result, "time_us"),
           wrong = iccl_json_get_number(result, "wrong");
    if (isnan(time))
        printf("  %9s %7s %7s", "N/A", "N/A", "N/A");
    else
        printf("  %9.*f %7.2f %7.2f", time < 1000 ? 2 : 0, time,
               iccl_json_get_number(result, "algbw"), iccl_json_get_number(result, "busbw"));
    if (isnan(wrong))
        printf(" %6s", "N/A");
    else
        printf(" %6.0f", wrong);
}

void iccl_table_row(const json_t *document, const json_t *row, unsigned extras)
{
    if (!extras)
        printf("%12.0f  %12.0f  %8s  %6s  %6.0f", iccl_json_get_number(row, "size"),
               iccl_json_get_number(row, "count"), text_of(row, "type"), text_of(row, "redop"),
               iccl_json_get_number(row, "root"));
    for (struct line line = {document, row, 0}; line.placement < 2; line.placement++) {
        if (!extras)
            print_half(result_of(&line));
        else if (json_is_object(result_of(&line)))
            print_line(&line, extras);
    }
    if (!extras)
        putchar('\n');
}

void iccl_table_head(const json_t *document, unsigned extras)
{
    const json_t *places = json_object_get(document, "places");
    printf("# %s with %s: ranks %zu, %s memory, warmup iters %.0f, iters %.0f, validation %.0f\n",
           text_of(document, "collective"), text_of(document, "library"), json_array_size(places),
           text_of(document, "memory"), iccl_json_get_number(document, "warmup_iters"),
           iccl_json_get_number(document, "iters"), iccl_json_get_number(document, "checks"));
    if (extras & ICCL_TABLE_ERRORS)
        printf("# Data: %s\n", text_of(document, "data"));
    if (extras & ICCL_TABLE_VARIED && iccl_json_get_number(document, "batches") > 1)
        printf("# Values of %s take turns for %.0f batches; speedup is over the first\n",
               text_of(document, "setting"), iccl_json_get_number(document, "batches"));
    puts("#");
    for (size_t rank = 0; rank < json_array_size(places); rank++) {
        const json_t *place = json_array_get(places, rank);
        printf("#  Rank %2zu on %s, CPUs %s\n", rank, text_of(place, "host"),
               text_of(place, "cpus"));
    }
    puts("#");
    if (extras)
        print_line(NULL, extras);
    else
        puts("#                                                              out-of-place"
             "                        in-place\n"
             "#       size         count      type   redop    root"
             "       time   algbw   busbw #wrong       time   algbw   busbw #wrong\n"
             "#        (B)    (elements)                          "
             "       (us)  (GB/s)  (GB/s)              (us)  (GB/s)  (GB/s)");
}

void iccl_table_foot(const json_t *document)
{
    double wrong = iccl_json_get_number(document, "wrong");
    if (isnan(wrong))
        puts("# Out of bounds values : N/A");
    else
        printf("# Out of bounds values : %.0f %s\n", wrong, wrong > 0 ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g\n#\n", iccl_json_get_number(document, "avg_busbw"));
}

static void print_csv_text(FILE *out, const char *text)
{
    /* A spreadsheet would run these as a formula. */
    bool formula = *text && strchr("=+-@\t\r", *text);
    if (!formula && !strpbrk(text, ",\"\r\n")) {
        fputs(text, out);
        return;
    }
    fputs(formula ? "\"'" : "\"", out);
    for (; *text; text++)
        fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', out);
}

static void print_csv_line(FILE *out, const struct line *line)
{
    for (size_t i = 0; column_at(i).key; i++) {
        char number[32];
        const char *text = line ? cell(line, i, -9, number) : column_at(i).key;
        if (text == number)
            fputs(text, out);
        else
            print_csv_text(out, text);
        fputc(column_at(i + 1).key ? ',' : '\n', out);
    }
}

void iccl_table_csv(FILE *out, const json_t *document)
{
    const json_t *rows = json_object_get(document, "rows");
    print_csv_line(out, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (struct line line = {document, json_array_get(rows, i), 0}; line.placement < 2;
             line.placement++)
            if (json_is_object(result_of(&line)))
                print_csv_line(out, &line);
}
