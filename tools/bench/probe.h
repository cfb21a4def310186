/* The measurement of one link in one direction: one rank sends, and its peer answers. */
#ifndef ICCL_BENCH_PROBE_H
#define ICCL_BENCH_PROBE_H

#include "tools/bench/options.h"

struct iccl_probe {
    infinicclComm_t comm;
    size_t bytes;
    int batches;
    struct iccl_buffers buffers;
    char *expected, *found; /* host memory */
};

struct iccl_reading {
    double bandwidth; /* GB/s, of the best batch */
    double latency;   /* microseconds one way, the median */
    int64_t wrong;    /* bytes that arrived damaged */
};

/* Collective over `comm`, on which it turns compression off. */
struct iccl_probe iccl_probe_open(infinicclComm_t comm, const struct iccl_bench_options *options);
void iccl_probe_close(struct iccl_probe *probe);

struct iccl_reading iccl_probe_send(const struct iccl_probe *probe, int peer);
void iccl_probe_answer(const struct iccl_probe *probe, int peer);

#endif
