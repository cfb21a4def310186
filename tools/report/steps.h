/* Where each rank's start-up ends, and the steps that follow it. */
#ifndef ICCL_REPORT_STEPS_H
#define ICCL_REPORT_STEPS_H

#include <math.h>

#include "tools/report/run.h"

/* A rank's steady state: the part of its time that percentages and advice are about. */
struct steady_state {
    double from, to; /* either may be infinite */
    double *marks;   /* the ends of its steps, rising */
    size_t mark_count;
};

/*
 * One for each rank, for a run that is open. It reaches from the end of the first step to the end
 * of the last. Without steps it begins when the last rank has come to the rank's first call.
 */
struct steady_state *steps_find(const struct run *run);
void steps_free(struct steady_state *ranks, int count);

/* How many of the rank's steps have ended by then. */
size_t steps_before(const struct steady_state *steady, double time);

/* The report's "steps", or null. */
json_t *steps_describe(const struct steady_state *ranks, int count);

/* How much of that time lies in it. */
static inline double steady_overlap(const struct steady_state *steady, double begin, double end)
{
    return fmax(0, fmin(end, steady->to) - fmax(begin, steady->from));
}

/* What cannot be divided, as a count cannot, belongs to the time at which its span ends. */
static inline bool steady_counts(const struct steady_state *steady, const struct span *span)
{
    return span->end >= steady->from && span->end <= steady->to;
}

#endif
