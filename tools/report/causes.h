/* Why calls and requests took their time, in the steady state. */
#ifndef ICCL_REPORT_CAUSES_H
#define ICCL_REPORT_CAUSES_H

#include "tools/report/steps.h"

/* The time before the last rank has come is CAUSE_LATE, and all after it has one other cause. */
enum cause { CAUSE_LINK, CAUSE_LOCAL, CAUSE_SMALL, CAUSE_LATE, CAUSE_BROKEN, CAUSES };

static const struct {
    const char *in_calls, *in_flight, *words;
} cause_names[CAUSES] = {{"link_s", "flight_link_s", "on the link between nodes"},
                         {"local_s", "flight_local_s", "inside a node"},
                         {"small_s", "flight_small_s", "in small calls"},
                         {"late_s", "flight_late_s", "waiting for a late rank"},
                         {"broken_s", "flight_broken_s", "in calls that failed or never ended"}};

/* A span, cut where the last rank came. */
struct diagnosis {
    double arrival;
    int last_rank;
    enum cause after;
    double late, rest; /* of the two parts, what lies in the steady state */
};

struct diagnosis causes_diagnose(const struct run *run, const struct span *span,
                                 struct delay delay);

/* A rank's sums. Starts as zeros. */
struct causes {
    double in_calls[CAUSES];
    double small_calls, link_bytes;
    double link_in_calls; /* without RequestWait, whose time is also time in flight */
    /* For collectives in flight: its time before the last rank posted, and theirs before it did. */
    double posted_early, posted_late;
};

/* Takes any span. `ranks` has all the run's. */
void causes_add(struct causes *ranks, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis);
void causes_store(const struct causes *causes, json_t *object);

/* The rate at which the busiest node sent in large calls, from the report's "ranks"; or null. */
json_t *causes_link_rate(const json_t *ranks);

#endif
