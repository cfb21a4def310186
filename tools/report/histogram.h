/* Nanoseconds, in buckets 4% wide. */
#ifndef ICCL_REPORT_HISTOGRAM_H
#define ICCL_REPORT_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BUCKETS 768
struct histogram {
    uint64_t count, buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, double value);
double histogram_median(const struct histogram *histogram);
/* A value that at most `count` reach; 0 if there are no more than that. */
double histogram_floor(const struct histogram *histogram, uint64_t count);

#endif
