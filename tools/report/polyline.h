/* Straight lines between points that rise in x. */
#ifndef ICCL_REPORT_POLYLINE_H
#define ICCL_REPORT_POLYLINE_H

#include <stdbool.h>
#include <stddef.h>

struct polyline {
    struct point {
        double x, y;
    } * points;
    size_t count;
};

/* Beyond its ends it goes on straight if `extend`, and is level otherwise. 0 without points. */
double polyline_at(const struct polyline *line, double x, bool extend);

#endif
