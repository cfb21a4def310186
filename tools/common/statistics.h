/* Order statistics of numbers, none of which is NaN. */
#ifndef ICCL_TOOLS_STATISTICS_H
#define ICCL_TOOLS_STATISTICS_H

#include <stddef.h>

void sort_rising(double *values, size_t count);

/* Sorts the values, of which there is at least one. Of an even number, the mean of the middle two.
 */
double sort_for_median(double *values, size_t count);
/* The same, but then the upper of those. */
double sort_for_upper_median(double *values, size_t count);

#endif
