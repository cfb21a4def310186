/* A run: the traces of one launch, on one time line. Times are nanoseconds from its start. */
#ifndef ICCL_REPORT_RUN_H
#define ICCL_REPORT_RUN_H

#include <stdio.h>

#include "tools/report/histogram.h"
#include "tools/report/map.h"
#include "tools/report/trace.h"

struct node {
    const char *name;
    struct polyline correction; /* what its wall clock lacks */
    double uncertainty;         /* that remains; negative if nothing ties it to the first node */
};

/* The collectives of MPI that no rank leaves before all have entered. */
#define MPI_MEETINGS 5

struct run {
    struct trace *traces; /* by rank */
    size_t trace_count;
    struct node *nodes;
    size_t node_count;
    int size;
    size_t *rank_nodes; /* SIZE_MAX for a rank without a trace */
    uint64_t wall;      /* of its start */
    double length;
    double from, to;            /* the part that the time line and the Perfetto file show */
    struct histogram durations; /* of all calls and ranges */
    bool mpi_matches[MPI_MEETINGS];
    struct map arrivals, communicators, member_nodes;
    struct steady_state *steady; /* by rank; the caller's to set, from steps_find */
};

/* run.c. Sorts the traces, and returns how many of the first belong to one run. */
void runs_sort(struct trace *traces, size_t count);
size_t run_extent(const struct trace *traces, size_t count);
/* Surveys the traces, aligns their clocks, and matches their calls. */
void run_open(struct run *run, struct trace *traces, size_t count);
void run_close(struct run *run);

/* meetings.c. A meeting is a call that several ranks take part in; its key is the same on all. */
struct meeting {
    uint64_t key;
    bool ties_clocks; /* no rank leaves before all have entered */
    bool guessed;     /* a range names no communicator, so it is matched by its number alone */
};
typedef void meeting_visitor(const struct span *span, const struct meeting *meetings, size_t count,
                             void *context);
/* Like trace_walk, with each span's meetings, of which it may have none. */
void meetings_walk(const struct run *run, struct trace *trace, meeting_visitor *visit,
                   void *context);
/* The index of a range among the MPI_MEETINGS, or -1. */
int meetings_mpi_index(const struct span *span);
void meetings_find_arrivals(struct run *run);

struct delay {
    double time; /* from the span's begin until the last rank came; 0 if it did not wait */
    int rank;
    bool was_last; /* this rank was the last of a meeting */
};
struct delay meetings_delay(const struct run *run, const struct span *span,
                            const struct meeting *meetings, size_t count);

/* communicators.c */
struct communicator {
    const char *name; /* empty if no rank gave one */
    int namer;        /* the lowest rank that did */
    int nodes;
};
void communicators_find(struct run *run);
const struct communicator *communicators_get(const struct run *run,
                                             const struct iccl_trace_comm *comm);
/* Whether the call has ranks on different nodes. */
bool communicators_cross(const struct run *run, const struct member *member);

/* clocks.c */
void clocks_align(struct run *run);

/* tally.c: adds the run's figures to its object in the report. */
void tally_run(const struct run *run, json_t *report);

/* verdict.c: adds "late_ranks", "late_posting_ranks", "hidden_pct" and "summary", from those. */
void verdict_add(json_t *report);
/* A new array of the ranks, with the figures of the steady state in place of the whole run's. */
json_t *verdict_steady_ranks(const json_t *report);
/* Whether the program may be held up by requests although the trace shows no wait for them. */
bool verdict_may_wait_unseen(const json_t *report);
/* For how long the requests of each other rank were in flight before the one with this "steady"
 * had posted its own. */
double verdict_posting_cost(const json_t *report, const json_t *steady);

/* advice.c: adds "advice", after the verdict. */
void advice_add(json_t *report);
/* A new array of its texts. */
json_t *advice_sentences(const json_t *report);

/* perfetto.c. Returns the length below which spans were left out, or 0. */
double perfetto_write(const struct run *run, FILE *out);

#endif
