/* Pieces of the page. It has no script and loads nothing, so it shows wherever it is sent. */
#ifndef ICCL_REPORT_HTML_H
#define ICCL_REPORT_HTML_H

#include <stdio.h>

#include "tools/common/fields.h"
#include "tools/report/polyline.h"
#include "tools/report/wording.h"

/* html.c. All text from outside goes through one of these three. `tag` may carry attributes. */
void html_text(FILE *out, const char *text);
void html_element(FILE *out, const char *tag, const char *format, ...) ICCL_PRINTF(3);
void html_list(FILE *out, const char *class, const json_t *strings);
/* Opens a table. A heading that starts with '<' is of a column of text, and loses that. */
void html_table(FILE *out, const char *const *headings, size_t count);
void html_table_end(FILE *out);
#define TEXT_CELL "td class=text"
void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

/* chart.c */
struct axis {
    const char *title, *unit; /* see quantity(); NULL for bare numbers */
    bool logarithmic;
    double low, high; /* it spans at least these, unless both are 0 */
};

struct chart {
    const char *title;
    struct axis x, y;
    bool dots, apart; /* draw a dot at each point; draw no lines between them */
    struct chart_curve {
        char name[160];
        struct polyline line;
    } * curves;
    size_t count;
};

/* To the curve of that name, which it may begin. A point that an axis cannot show is left out. */
void chart_add(struct chart *chart, const char *name, double x, double y);
/* Writes a figure, unless there are no points, and frees them. */
void chart_write(FILE *out, struct chart *chart);
/* A round distance between ticks, for about `count` of them. */
double chart_step(double range, int count);

struct matrix {
    const char *title, *rows, *columns, *unit;
    const json_t *labels, *cells; /* a cell may be null */
    double scale;                 /* from a cell to `unit` */
    bool low_is_bad;
};

void matrix_write(FILE *out, const struct matrix *matrix);

/* page_run.c: a run's object of the report. */
void page_run(FILE *out, const json_t *run);
struct phrase page_run_title(const json_t *run);

#endif
