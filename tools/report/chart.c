/* Curves and matrices, as SVG. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/report/html.h"

enum { WIDTH = 500, HEIGHT = 250, LEFT = 66, RIGHT = 484, TOP = 10, BOTTOM = 210 };
#define CURVES_MAX 4096
#define LARGEST 1e30

static const char *const colours[] = {"#2b6cb0", "#e8833a", "#2f9e77", "#c8424f", "#9c5fc0",
                                      "#8a6a3f", "#d870b0", "#2aa5c4", "#9aa022", "#475569"};

static bool can_show(const struct axis *axis, double value)
{
    return fabs(value) < LARGEST && (!axis->logarithmic || value > 1 / LARGEST);
}

void chart_add(struct chart *chart, const char *name, double x, double y)
{
    if (!can_show(&chart->x, x) || !can_show(&chart->y, y) || chart->count == CURVES_MAX)
        return;
    size_t i = chart->count;
    while (i && strncmp(chart->curves[i - 1].name, name, sizeof chart->curves->name - 1) != 0)
        i--;
    struct chart_curve *curve = i ? &chart->curves[i - 1] : APPEND(chart->curves, chart->count);
    snprintf(curve->name, sizeof curve->name, "%s", name);
    *APPEND(curve->line.points, curve->line.count) = (struct point){x, y};
}

double chart_step(double range, int count)
{
    double power = pow(10, floor(log10(range / count))), share = range / count / power;
    return power * (share <= 1 ? 1 : share <= 2 ? 2 : share <= 5 ? 5 : 10);
}

/* An axis in the space where it is straight, with ticks at multiples of `step`. */
struct scale {
    const struct axis *axis;
    double low, high, step, base;
    double first_pixel, last_pixel;
};

static double straighten(const struct scale *scale, double value)
{
    return scale->axis->logarithmic ? log(value) / log(scale->base) : value;
}

static double pixel_at(const struct scale *scale, double straight)
{
    return scale->first_pixel + (scale->last_pixel - scale->first_pixel) * (straight - scale->low) /
                                    (scale->high - scale->low);
}

static void choose_ticks(struct scale *scale, bool exact_ends)
{
    const struct axis *axis = scale->axis;
    if (axis->logarithmic) {
        scale->low = floor(scale->low + 1e-9);
        scale->high = fmax(ceil(scale->high - 1e-9), scale->low + 1);
        scale->step = ceil((scale->high - scale->low) / 6);
        return;
    }
    if (scale->high - scale->low < 1 / LARGEST)
        scale->high = scale->low + fmax(1, fabs(scale->low));
    double range = scale->high - scale->low;
    scale->step = scale->base == 2 ? exp2(ceil(log2(range / 6))) : chart_step(range, 6);
    if (!exact_ends) {
        scale->low = floor(scale->low / scale->step) * scale->step;
        scale->high = ceil(scale->high / scale->step - 1e-9) * scale->step;
    }
}

static struct scale make_scale(const struct chart *chart, bool is_x)
{
    const struct axis *axis = is_x ? &chart->x : &chart->y;
    bool given = axis->high > axis->low;
    struct scale scale = {.axis = axis,
                          .low = axis->logarithmic ? INFINITY : axis->low,
                          .high = axis->logarithmic ? -INFINITY : axis->high,
                          .base = axis->unit && strcmp(axis->unit, "B") == 0 ? 2 : 10,
                          .first_pixel = is_x ? LEFT : BOTTOM,
                          .last_pixel = is_x ? RIGHT : TOP};
    for (size_t i = 0; i < chart->count; i++) {
        const struct polyline *line = &chart->curves[i].line;
        for (const struct point *point = line->points; point < line->points + line->count;
             point++) {
            scale.low = fmin(scale.low, straighten(&scale, is_x ? point->x : point->y));
            scale.high = fmax(scale.high, straighten(&scale, is_x ? point->x : point->y));
        }
    }
    choose_ticks(&scale, is_x && given);
    return scale;
}

static struct phrase label(const struct axis *axis, double value)
{
    return axis->unit && value != 0 ? quantity(value, axis->unit) : phrase_of("%.3g", value);
}

static void put_label(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x=%.1f y=%.1f text-anchor=%s>", x, y, anchor);
    html_text(out, text);
    fputs("</text>\n", out);
}

static void draw_axis(FILE *out, const struct scale *scale, bool is_x)
{
    double first =
        scale->axis->logarithmic ? scale->low : ceil(scale->low / scale->step) * scale->step;
    for (int i = 0; i < 16 && first + i * scale->step <= scale->high + scale->step / 1e6; i++) {
        double tick = first + i * scale->step, at = pixel_at(scale, tick);
        struct phrase phrase =
            label(scale->axis, scale->axis->logarithmic ? pow(scale->base, tick) : tick + 0.0);
        if (is_x)
            fprintf(out, "<path class=grid d='M%.1f %dV%d'/>", at, TOP, BOTTOM);
        else
            fprintf(out, "<path class=grid d='M%d %.1fH%d'/>", LEFT, at, RIGHT);
        put_label(out, is_x ? at : LEFT - 6, is_x ? BOTTOM + 16 : at + 4, is_x ? "middle" : "end",
                  phrase.text);
    }
}

static int by_x(const void *a, const void *b)
{
    const struct point *left = a, *right = b;
    return (left->x > right->x) - (left->x < right->x);
}

static void draw_curve(FILE *out, const struct chart *chart, size_t index, const struct scale *x,
                       const struct scale *y)
{
    const struct chart_curve *curve = &chart->curves[index];
    const struct point *first = curve->line.points, *end = first + curve->line.count;
    qsort(curve->line.points, curve->line.count, sizeof *first, by_x);
    fprintf(out, "<path class=curve stroke=%s d='", colours[index]);
    for (const struct point *point = first; point < end && !chart->apart; point++)
        fprintf(out, "%c%.1f %.1f", point == first ? 'M' : 'L',
                pixel_at(x, straighten(x, point->x)), pixel_at(y, straighten(y, point->y)));
    fputs("'>", out);
    html_element(out, "title", "%s", curve->name);
    fputs("</path>\n", out);
    for (const struct point *at = first; at < end && (chart->dots || end == first + 1); at++) {
        fprintf(out, "<circle cx=%.1f cy=%.1f r=%d fill=%s>", pixel_at(x, straighten(x, at->x)),
                pixel_at(y, straighten(y, at->y)), chart->apart ? 5 : 3, colours[index]);
        html_element(out, "title", "%s: %s at %s", curve->name, label(&chart->y, at->y).text,
                     label(&chart->x, at->x).text);
        fputs("</circle>", out);
    }
}

static void draw(FILE *out, const struct chart *chart, size_t left_out)
{
    struct scale x = make_scale(chart, true), y = make_scale(chart, false);
    fputs("<figure>", out);
    html_element(out, "figcaption", "%s", chart->title);
    fprintf(out, "<svg viewBox='0 0 %d %d' role=img>\n", WIDTH, HEIGHT);
    draw_axis(out, &x, true);
    draw_axis(out, &y, false);
    put_label(out, (LEFT + RIGHT) / 2.0, HEIGHT - 6, "middle", chart->x.title);
    for (size_t i = chart->count; i--;)
        draw_curve(out, chart, i, &x, &y);
    fputs("</svg><div class=legend>", out);
    for (size_t i = 0; i < chart->count; i++) {
        fprintf(out, "<span><i style='background:%s'></i>", colours[i]);
        html_text(out, chart->curves[i].name);
        fputs("</span>", out);
    }
    if (left_out)
        fprintf(out, "<span>and %zu more, not drawn</span>", left_out);
    fputs("</div></figure>\n", out);
}

void chart_write(FILE *out, struct chart *chart)
{
    size_t count = chart->count;
    chart->count = iccl_min(count, ICCL_LENGTH(colours));
    if (count)
        draw(out, chart, count - chart->count);
    for (size_t i = 0; i < count; i++)
        free(chart->curves[i].line.points);
    free(chart->curves);
}

static double largest_cell(const json_t *cells)
{
    double largest = 0;
    for (size_t i = 0; i < json_array_size(cells); i++)
        for (size_t j = 0; j < json_array_size(json_array_get(cells, i)); j++)
            largest = fmax(largest, json_number_value(json_array_get(json_array_get(cells, i), j)));
    return largest;
}

static const char *label_of(const struct matrix *matrix, size_t index)
{
    const char *text = json_string_value(json_array_get(matrix->labels, index));
    return text ? text : "";
}

static void draw_cell(FILE *out, const struct matrix *matrix, size_t row, size_t column,
                      struct point size, double largest)
{
    const json_t *cell = json_array_get(json_array_get(matrix->cells, row), column);
    double value = json_number_value(cell), share = largest > 0 ? fmax(0, value / largest) : 0;
    if (!json_is_number(cell) || (value == 0 && !matrix->low_is_bad))
        return;
    double x = LEFT + (double)column * size.x, y = 36 + (double)row * size.y;
    double heat = matrix->low_is_bad ? 1 - share : share, gap = size.y > 10 ? 1 : 0;
    struct phrase phrase = quantity(value * matrix->scale, matrix->unit);
    fprintf(out, "<rect x=%.1f y=%.1f width=%.1f height=%.1f fill=#%02x%02x%02x>", x, y,
            size.x - gap, size.y - gap, (int)(253 - 21 * heat), (int)(240 - 109 * heat),
            (int)(228 - 170 * heat));
    html_element(out, "title", "%s to %s: %s", label_of(matrix, row), label_of(matrix, column),
                 phrase.text);
    fputs("</rect>", out);
    if (size.x >= 52)
        put_label(out, x + size.x / 2, y + size.y / 2 + 4, "middle fill=#1d2430", phrase.text);
}

void matrix_write(FILE *out, const struct matrix *matrix)
{
    size_t count = json_array_size(matrix->labels), longest = 1;
    if (count < 2)
        return;
    struct point size = {(RIGHT - LEFT) / (double)count, fmin(36, (RIGHT - LEFT) / (double)count)};
    double largest = largest_cell(matrix->cells), height = size.y * (double)count;
    fputs("<figure>", out);
    html_element(out, "figcaption", "%s", matrix->title);
    fprintf(out, "<svg viewBox='0 0 %d %.0f' role=img>\n", WIDTH, height + 42);
    fprintf(out, "<rect class=idle x=%d y=36 width=%d height=%.1f />", LEFT, RIGHT - LEFT, height);
    put_label(out, (LEFT + RIGHT) / 2.0, 13, "middle", matrix->columns);
    put_label(out, LEFT - 6, 30, "end", matrix->rows);
    for (size_t i = 0; i < count; i++)
        longest = iccl_max(longest, strlen(label_of(matrix, i)));
    for (size_t i = 0; i < count; i++) {
        double middle = (double)i + 0.5;
        if (i % (size_t)ceil(13 / size.y) == 0)
            put_label(out, LEFT - 6, 40 + middle * size.y, "end", label_of(matrix, i));
        if (i % (size_t)ceil((7.0 * (double)longest + 6) / size.x) == 0)
            put_label(out, LEFT + middle * size.x, 30, "middle", label_of(matrix, i));
        for (size_t j = 0; j < count; j++)
            draw_cell(out, matrix, i, j, size, largest);
    }
    fputs("</svg>", out);
    html_element(out, "div class=legend", "Darker is %s. The largest value is %s.",
                 matrix->low_is_bad ? "slower" : "longer",
                 quantity(largest * matrix->scale, matrix->unit).text);
    fputs("</figure>\n", out);
}
