#include "tools/report/histogram.h"

#include <math.h>
#include <stddef.h>

#define BUCKETS_PER_DOUBLING 16

void histogram_add(struct histogram *histogram, double value)
{
    double bucket = value > 1 ? log2(value) * BUCKETS_PER_DOUBLING : 0;
    histogram->buckets[bucket < HISTOGRAM_BUCKETS ? (size_t)bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
}

/* The highest bucket that, with those above it, holds more than `count`; -1 if none does. */
static int bucket_past(const struct histogram *histogram, uint64_t count)
{
    int bucket = HISTOGRAM_BUCKETS - 1;
    for (uint64_t seen = 0; bucket >= 0 && (seen += histogram->buckets[bucket]) <= count;)
        bucket--;
    return bucket;
}

double histogram_median(const struct histogram *histogram)
{
    return exp2((bucket_past(histogram, histogram->count / 2) + 0.5) / BUCKETS_PER_DOUBLING);
}

double histogram_floor(const struct histogram *histogram, uint64_t count)
{
    int bucket = bucket_past(histogram, count);
    return bucket < 0 ? 0 : exp2((bucket + 1.0) / BUCKETS_PER_DOUBLING);
}
