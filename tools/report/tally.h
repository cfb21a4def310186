/* Private to the tally of a run: the parts that each add up one kind of figure. */
#ifndef ICCL_REPORT_TALLY_H
#define ICCL_REPORT_TALLY_H

#include "tools/report/parts.h"
#include "tools/report/run.h"

#define SECONDS(nanoseconds) ((nanoseconds) / ICCL_SECOND)

/* operations.c: a row for each name and algorithm, and a curve over sizes for each name. */
struct operations {
    struct map rows, curves;
};
void operations_add(struct operations *operations, const struct span *span,
                    const double parts[PARTS], double late);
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
    double all, hidden;
};
/* Takes a trace's requests, and the spans in which its threads could not compute. */
void overlap_add(struct overlap *overlap, const struct span *span);
/* After each trace: adds to the times of its ranks, and frees. */
void overlap_finish(struct overlap *overlap, struct flight_time *ranks);

/* samples.c: each node's curves, thinned to what a chart can show. */
void samples_add(struct map *series, const struct run *run, const struct span *span);
/* Adds "monitor", and frees. */
void samples_finish(struct map *series, const struct run *run, json_t *report);

#endif
