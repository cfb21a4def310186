/* The modes of iccl-bench. Each returns the exit status. */
#ifndef ICCL_BENCH_MODES_H
#define ICCL_BENCH_MODES_H

#include "tools/bench/options.h"

/* The "format" of the JSON output. It rises when a field goes or changes its meaning. */
#define ICCL_BENCH_FORMAT 1

/* One collective over sizes, types, ops and roots, in nccl-tests' columns. */
int iccl_sweep_run(const struct iccl_bench_options *options);

/* One rank of the comparison with one MPI. */
int iccl_grid_run(const struct iccl_bench_options *options);

/* Launches the grid for each MPI, or reads saved results, and merges them. */
int iccl_compare_run(const struct iccl_bench_options *options);

/* Bandwidth and latency between all pairs of nodes, and the names of the slow ones. */
int iccl_pairs_run(const struct iccl_bench_options *options);

/* Writes a bench.yaml, or launches its runs. It is built only with libyaml. */
int iccl_campaign_run(const struct iccl_bench_options *options);

/* Each codec's ratio, speed and error, in this process alone. */
int iccl_codecs_run(const struct iccl_bench_options *options);

/* Measures the native backend's thresholds, and writes the file for --iccl-tuning. */
int iccl_tune_run(const struct iccl_bench_options *options);

#endif
