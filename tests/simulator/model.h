/*
 * What a collective costs on a machine of any size, from the plans that the library itself makes.
 * No data moves. A wave takes its latency, plus the time of its busiest rank or its busiest link.
 */
#ifndef ICCL_TESTS_MODEL_H
#define ICCL_TESTS_MODEL_H

#include "backends/native/algorithms/algorithms.h"

/* Microseconds. The sender and the receiver each pay `message`, and `byte` for each byte. */
struct model_path {
    double latency, message, byte;
};

struct model_machine {
    struct model_path memory, network;
    struct model_path link; /* what a node's adapter takes in each direction; no latency */
    double copy;            /* a byte, within a rank */
    int cores;              /* if not 0, all ranks share so many */
};

/* The figures of the busiest rank or node. Each takes the larger of its two directions. */
struct model_cost {
    double time;
    size_t rounds, messages, rank_bytes, node_bytes, connections;
    iccl_algorithm *algorithm;
    /*
     * What enters the busiest socket, NUMA node or cache from the rest of its node, by the depth in
     * a locality. A cache fetches a broadcast once for all its ranks. Lines include headers.
     */
    size_t bytes_in[ICCL_LOCALITY_DEPTH], lines_in[ICCL_LOCALITY_DEPTH];
};

struct model;

/* `localities` is for the ranks of any one node, or NULL. It must outlast the model. */
struct model *model_create(int nodes, int per_node, const struct iccl_locality *localities);
void model_destroy(struct model *model);

/* `bytes` is the whole buffer of Float32, and has an element for each rank. The root is rank 0. */
struct model_cost model_run(struct model *model, const struct model_machine *machine,
                            const struct iccl_tuning *tuning, enum iccl_kind kind, size_t bytes);

/* The least time over the algorithms that any thresholds would choose. */
double model_best(struct model *model, const struct model_machine *machine, enum iccl_kind kind,
                  size_t bytes);

/* The fewest bytes that any algorithm passes into or out of the busiest of `parts` equal parts. */
double model_least_bytes(enum iccl_kind kind, size_t bytes, int parts, int ranks_each);

/* How many domains of that depth the ranks of a node lie in. */
int model_count_domains(const struct iccl_locality *localities, int ranks, int depth);

/* An assumed cluster: 200 Gbit/s InfiniBand, and server CPUs. */
extern const struct model_machine model_cluster;

#endif
