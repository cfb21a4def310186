/* Private to the tally of a run: the parts that each add up one kind of figure. */
#ifndef ICCL_REPORT_TALLY_H
#define ICCL_REPORT_TALLY_H

#include "tools/report/causes.h"
#include "tools/report/parts.h"

/* operations.c: a row for each name and algorithm, and a curve over sizes for each name. */
struct operations {
    struct map rows, curves;
};
void operations_add(struct operations *operations, const struct span *span,
                    const double parts[PARTS], double late, const struct steady_state *steady);
/* Adds "operations" and "sizes", and frees. */
void operations_finish(struct operations *operations, json_t *report);
/* Sets "waiting_s" and the like. */
void parts_store(const double parts[PARTS], json_t *object);

/* overlap.c */
struct overlap {
    struct edge *edges;
    size_t count;
};
struct flight_time {
    double all, causes[CAUSES], hidden, hidden_link;
    /* Summed over the steps that have requests: those that come last without a pause, and the time
     * from their end to the step's. */
    double steps, last_burst, after_last;
};
struct rank_flights {
    struct flight_time whole, steady;
};
/* Takes a trace's requests, and the spans in which its threads could not compute. */
void overlap_add(struct overlap *overlap, const struct run *run, const struct span *span,
                 const struct diagnosis *diagnosis);
/* After each trace: adds to the times of its ranks, and frees. */
void overlap_finish(struct overlap *overlap, const struct run *run, struct rank_flights *ranks);
/* Sets what only the steady state has. */
void overlap_store(const struct flight_time *steady, json_t *object);

/* samples.c: each node's curves, thinned to what a chart can show. */
void samples_add(struct map *series, const struct run *run, const struct span *span);
/* Adds "monitor", and frees. */
void samples_finish(struct map *series, const struct run *run, json_t *report);

#endif
