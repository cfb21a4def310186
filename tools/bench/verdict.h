/* From the bandwidths between all ends (nodes, or ranks) to the ends and links that are slow. */
#ifndef ICCL_BENCH_VERDICT_H
#define ICCL_BENCH_VERDICT_H

#include <jansson.h>

struct iccl_bench_links {
    int ends;
    const char *const *names;
    const double *bandwidth; /* [from * ends + to], in GB/s; NaN where there is no link */
};

/* Half of what the ends usually reach on their best link; slow ones may be most of the links. */
double iccl_verdict_threshold(const struct iccl_bench_links *links);

/* A new object with slow_ends, slow_links and findings, which are empty if nothing is slow. */
json_t *iccl_verdict_make(const struct iccl_bench_links *links, double threshold);

#endif
