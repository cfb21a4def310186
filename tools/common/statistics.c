#include "tools/common/statistics.h"

#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_rising(double *values, size_t count)
{
    if (count)
        qsort(values, count, sizeof *values, by_value);
}

double sort_for_median(double *values, size_t count)
{
    sort_rising(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double sort_for_upper_median(double *values, size_t count)
{
    sort_rising(values, count);
    return values[count / 2];
}
