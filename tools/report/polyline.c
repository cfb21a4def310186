#include "tools/report/polyline.h"

#include <math.h>

double polyline_at(const struct polyline *line, double x, bool extend)
{
    if (line->count < 2)
        return line->count ? line->points->y : 0;
    size_t low = 0, high = line->count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(line->points[middle].x <= x ? &low : &high) = middle;
    }
    const struct point *a = &line->points[low], *b = &line->points[high];
    double share = (x - a->x) / (b->x - a->x);
    return a->y + (b->y - a->y) * (extend ? share : fmax(0, fmin(share, 1)));
}
