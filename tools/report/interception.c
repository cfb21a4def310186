#include "tools/report/interception.h"

#include <string.h>

#include "tools/intercept/mpi_collectives.h"
#include "tools/report/figures.h"
#include "tools/report/html.h"

#define ROWS_SHOWN 20

#define FORMS(name, nonblocking, suffix) \
    "MPI_" #name suffix, "MPI_" #nonblocking suffix, "MPI_" #name "_init" suffix,
#define PLAIN_FORMS(name, nonblocking, ...) FORMS(name, nonblocking, "") "MPIX_" #name "_init",
#define LARGE_FORMS(name, nonblocking, ...) FORMS(name, nonblocking, "_c")
static const char *const collectives[] = {ICCL_MPI_COLLECTIVES(PLAIN_FORMS)
                                              ICCL_MPI_WITH_COUNTS(LARGE_FORMS)};

static const char reason_heading[] = "Left to MPI because";

struct left_calls {
    char function[ICCL_TRACE_NAME_MAX], reason[ICCL_TRACE_NAME_MAX];
    double calls;
};

static bool is_collective(struct map *names, const struct span *span)
{
    if (span->kind != SPAN_RANGE || strncmp(span->name, "MPI", 3) != 0)
        return false;
    if (!names->count) {
        names->value_size = 1;
        for (size_t i = 0; i < ICCL_LENGTH(collectives); i++)
            map_add(names, mix_text(0, collectives[i]));
    }
    return map_find(names, mix_text(0, span->name));
}

void interception_add(struct interception *interception, const struct span *span)
{
    /* A trace may end between a call's beginning and its reason. */
    if (!is_collective(&interception->names, span) || (span->unfinished && !span->left_to_mpi))
        return;
    interception->calls++;
    if (!span->left_to_mpi) {
        interception->taken++;
        return;
    }
    interception->left.value_size = sizeof(struct left_calls);
    struct left_calls *row =
        map_add(&interception->left, mix_text(mix_text(0, span->name), span->left_to_mpi));
    if (row->calls++ == 0) {
        snprintf(row->function, sizeof row->function, "%s", span->name);
        snprintf(row->reason, sizeof row->reason, "%s", span->left_to_mpi);
    }
}

static bool is_complete(const struct run *run)
{
    for (int rank = 0; rank < run->size; rank++)
        if (run->rank_nodes[rank] == SIZE_MAX)
            return false;
    for (size_t i = 0; i < run->trace_count; i++)
        if (!run->traces[i].exited || run->traces[i].damaged)
            return false;
    return true;
}

static json_t *describe_left(const struct map *left)
{
    json_t *rows = json_array();
    for (const struct left_calls *row = NULL; (row = map_next(left, row));)
        json_array_append_new(rows, json_pack("{so ss ss}", "calls", whole(row->calls), "reason",
                                              row->reason, "function", row->function));
    sort_falling(rows, "calls");
    return rows;
}

void interception_finish(struct interception *interception, const struct run *run, json_t *report)
{
    if (interception->calls)
        json_object_set_new(report, "mpi_collectives",
                            json_pack("{sI sI sb so}", "calls", (json_int_t)interception->calls,
                                      "taken", (json_int_t)interception->taken, "complete",
                                      is_complete(run), "left",
                                      describe_left(&interception->left)));
    map_free(&interception->names);
    map_free(&interception->left);
}

static struct phrase headline(const json_t *counts)
{
    long long calls = json_integer_value(json_object_get(counts, "calls"));
    long long taken = json_integer_value(json_object_get(counts, "taken"));
    long long tenths = 1000 * taken / calls;
    return phrase_of("MPI collectives: libinfiniccl ran %lld of %lld (%lld.%lld%%)", taken, calls,
                     tenths / 10, tenths % 10);
}

/* What the headline and the table do not show. */
static json_t *caveats(const json_t *counts)
{
    json_t *lines = json_array();
    size_t rows = length_of(counts, "left");
    if (rows > ROWS_SHOWN)
        say(lines, "--json has %s.", counted((double)(rows - ROWS_SHOWN), "more row").text);
    if (json_is_false(json_object_get(counts, "complete")))
        say(lines, "This counts only the calls in the traces, of which some are cut or missing.");
    return lines;
}

static void print_table(FILE *out, const json_t *left)
{
    size_t rows = iccl_min(json_array_size(left), ROWS_SHOWN), width = strlen(reason_heading);
    for (size_t i = 0; i < rows; i++)
        width = iccl_max(width, strlen(text_of(json_array_get(left, i), "reason")));
    int digits = snprintf(NULL, 0, "%5.0f", number_of(json_array_get(left, 0), "calls"));
    if (rows)
        fprintf(out, "  %*s  %-*s  Function\n", digits, "Calls", (int)width, reason_heading);
    for (size_t i = 0; i < rows; i++) {
        const json_t *row = json_array_get(left, i);
        fprintf(out, "  %*.0f  %-*s  %s\n", digits, number_of(row, "calls"), (int)width,
                text_of(row, "reason"), text_of(row, "function"));
    }
}

void interception_print(FILE *out, const json_t *run)
{
    const json_t *counts = json_object_get(run, "mpi_collectives");
    if (!counts)
        return;
    fprintf(out, "%s\n", headline(counts).text);
    print_table(out, json_object_get(counts, "left"));
    json_t *lines = caveats(counts);
    for (size_t i = 0; i < json_array_size(lines); i++)
        fprintf(out, "  %s\n", json_string_value(json_array_get(lines, i)));
    json_decref(lines);
}

static void put_table(FILE *out, const json_t *left)
{
    static const char *const headings[] = {"Calls", "<Left to MPI because", "<Function"};
    if (!json_array_size(left))
        return;
    html_table(out, headings, ICCL_LENGTH(headings));
    for (size_t i = 0; i < iccl_min(json_array_size(left), ROWS_SHOWN); i++) {
        const json_t *row = json_array_get(left, i);
        fputs("<tr>", out);
        html_element(out, "td", "%s", counted(number_of(row, "calls"), "").text);
        html_element(out, TEXT_CELL, "%s", text_of(row, "reason"));
        html_element(out, TEXT_CELL, "%s", text_of(row, "function"));
    }
    html_table_end(out);
}

void interception_page(FILE *out, const json_t *run)
{
    const json_t *counts = json_object_get(run, "mpi_collectives");
    if (!counts)
        return;
    html_element(out, "h3", "%s", headline(counts).text);
    put_table(out, json_object_get(counts, "left"));
    json_t *lines = caveats(counts);
    html_list(out, "notes", lines);
    json_decref(lines);
}
