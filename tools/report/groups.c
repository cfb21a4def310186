#include "tools/report/groups.h"

#include <string.h>

#include "tools/report/figures.h"
#include "tools/report/html.h"

#define ROWS_PRINTED 10
#define ROWS_ON_PAGE 64

struct group_row {
    const char *name;
    int size, nodes; /* of its largest communicator */
    double callers, calls, bytes, wire, time, late, link;
};

static struct group_row *find_row(struct groups *groups, const struct run *run,
                                  const struct iccl_trace_comm *comm, int rank)
{
    const struct communicator *known = communicators_get(run, comm);
    uint64_t key = mix_text(*known->name ? 0 : (uint64_t)comm->size, known->name);
    groups->rows.value_size = sizeof(struct group_row);
    groups->callers.value_size = sizeof(bool);
    struct group_row *row = map_add(&groups->rows, key);
    row->callers += map_insert(&groups->callers, mix(key, (uint64_t)rank));
    row->name = known->name;
    row->size = (int)iccl_max(row->size, comm->size);
    row->nodes = (int)iccl_max(row->nodes, known->nodes);
    return row;
}

void groups_add(struct groups *groups, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis)
{
    bool counts = steady_counts(&run->steady[span->rank], span);
    if (span->kind == SPAN_WAIT || (!counts && diagnosis->late + diagnosis->rest <= 0))
        return;
    for (size_t i = 0; i < span->member_count; i++) {
        const struct member *member = &span->members[i];
        if (!member->comm)
            continue;
        /* Calls that ran together share their time by their sizes. */
        double bytes = (double)member->signature.count;
        double share = span->bytes ? bytes / (double)span->bytes : 1 / (double)span->member_count;
        struct group_row *row = find_row(groups, run, member->comm, span->rank);
        row->time += share * (diagnosis->late + diagnosis->rest);
        row->late += share * diagnosis->late;
        row->link += diagnosis->after == CAUSE_LINK ? share * diagnosis->rest : 0;
        if (counts) {
            row->calls++;
            row->bytes += bytes;
            row->wire += share * (double)span->wire;
        }
    }
}

void groups_finish(struct groups *groups, json_t *report)
{
    json_t *rows = array_at(report, "groups");
    for (const struct group_row *row = NULL; (row = map_next(&groups->rows, row));)
        json_array_append_new(rows,
                              json_pack("{ss? si si so so so so sf sf sf}", "name",
                                        *row->name ? row->name : NULL, "size", row->size, "nodes",
                                        row->nodes, "ranks", whole(row->callers), "calls",
                                        whole(row->calls), "bytes", whole(row->bytes), "wire_bytes",
                                        whole(row->wire), "time_s", SECONDS(row->time), "late_s",
                                        SECONDS(row->late), "link_s", SECONDS(row->link)));
    sort_falling(rows, "time_s");
    map_free(&groups->rows);
    map_free(&groups->callers);
}

/* The name is last, as the width of a user's text on a terminal is not known. */
static const char *const headings[] = {"Ranks", "Nodes",     "Calls",       "Mean size",
                                       "Time",  "Late rank", "On the link", "<Group"};
enum { NAME_COLUMN = ICCL_LENGTH(headings) - 1 };

struct group_cells {
    struct phrase columns[NAME_COLUMN];
    const char *name;
};

static struct group_cells cells_of(const json_t *run, size_t index)
{
    const json_t *row = item_of(run, "groups", index);
    double each =
        number_of(row, "ranks") * fmax(1, number_of(json_object_get(run, "steps"), "count"));
    double calls = number_of(row, "calls");
    return (struct group_cells){{counted(number_of(row, "size"), ""),
                                 counted(number_of(row, "nodes"), ""), quantity(calls / each, ""),
                                 quantity(number_of(row, "bytes") / fmax(1, calls), "B"),
                                 quantity(number_of(row, "time_s") / each, "s"),
                                 quantity(number_of(row, "late_s") / each, "s"),
                                 quantity(number_of(row, "link_s") / each, "s")},
                                *text_of(row, "name") ? text_of(row, "name") : "(no name)"};
}

static size_t rows_worth_showing(const json_t *run)
{
    const json_t *rows = json_object_get(run, "groups");
    size_t count = json_array_size(rows);
    return count > 1 || *text_of(json_array_get(rows, 0), "name") ? count : 0;
}

static struct phrase title(const json_t *run, size_t most)
{
    struct phrase part = {"Groups"};
    if (rows_worth_showing(run) > most)
        part = phrase_of("The %zu busiest of %zu groups", most, rows_worth_showing(run));
    return phrase_of("%.99s, for each rank%s", part.text,
                     json_is_object(json_object_get(run, "steps")) ? " and step" : "");
}

/* printf pads by bytes, and the "µ" of a time has two. */
static void print_cell(FILE *out, int column, const char *text)
{
    int width = (int)iccl_max(strlen(headings[column]), column < 3 ? 0 : 9);
    fprintf(out, "  %*s", width + (strstr(text, "µ") != NULL), text);
}

void groups_print(FILE *out, const json_t *run)
{
    size_t rows = iccl_min(rows_worth_showing(run), ROWS_PRINTED);
    if (!rows)
        return;
    fprintf(out, "%s:\n", title(run, ROWS_PRINTED).text);
    for (int column = 0; column < NAME_COLUMN; column++)
        print_cell(out, column, headings[column]);
    fprintf(out, "  %s\n", headings[NAME_COLUMN] + 1);
    for (size_t i = 0; i < rows; i++) {
        struct group_cells cells = cells_of(run, i);
        for (int column = 0; column < NAME_COLUMN; column++)
            print_cell(out, column, cells.columns[column].text);
        fprintf(out, "  %s\n", cells.name);
    }
}

void groups_page(FILE *out, const json_t *run)
{
    size_t rows = iccl_min(rows_worth_showing(run), ROWS_ON_PAGE);
    if (!rows)
        return;
    html_element(out, "h3", "%s", title(run, ROWS_ON_PAGE).text);
    html_element(out, "p class=aside",
                 "Time is that of blocking calls, and of requests in flight.");
    html_table(out, headings, ICCL_LENGTH(headings));
    for (size_t i = 0; i < rows; i++) {
        struct group_cells cells = cells_of(run, i);
        fputs("<tr>", out);
        for (int column = 0; column < NAME_COLUMN; column++)
            html_element(out, "td", "%s", cells.columns[column].text);
        html_element(out, TEXT_CELL, "%s", cells.name);
    }
    html_table_end(out);
}
