/*
 * Runs one collective on all ranks of a layout in this thread, with no I/O. The network is the
 * harshest that an algorithm may meet: nothing is buffered, so a send ends only when it is
 * received.
 */
#ifndef ICCL_TESTS_SIMULATOR_H
#define ICCL_TESTS_SIMULATOR_H

#include "backends/native/algorithms/algorithms.h"

#define SIM_RANKS_MAX 65

struct sim;

/* A compressed call takes the algorithms' other paths, with a codec that changes nothing. */
struct sim_mode {
    bool deterministic, compressed;
};

struct sim_outcome {
    const char *fault; /* NULL if the algorithm kept every rule of plan.h and algorithms.h */
    iccl_algorithm *algorithm;
    int domain_depth;
    size_t bytes_leaving[SIM_RANKS_MAX]; /* each node */
};

struct sim *sim_create(int size, const int *node_of, const struct iccl_locality *localities);
void sim_destroy(struct sim *sim);

/* `calls` has one for each rank. */
struct sim_outcome sim_run(struct sim *sim, const struct iccl_call *calls,
                           const struct iccl_tuning *tuning, struct sim_mode mode);

#endif
