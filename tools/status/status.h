/* The parts of iccl-status: a probe on each node, the query that starts them, verdict, report. */
#ifndef ICCL_STATUS_H
#define ICCL_STATUS_H

#include "tools/status/view.h"

#define PROBE_FLAG "--probe-node"

/* Prints the views of this node's processes of the given jobs. It only reads /proc. */
void probe_node(char *const *jobs);

struct survey {
    struct views views;
    int nodes, silent_nodes;
};

/* Runs the probes in an extra step of the job. Says why on standard error if it returns false. */
bool survey_job(const char *job, struct survey *survey);

/* From the mildest. */
enum verdict_kind {
    HEALTHY,
    SLOW,
    DEADLOCKED,
    NEVER_ENTERED,
    FAILED,
    UNREACHABLE,
    DEAD,
    STOPPED,
    MISMATCHED,
    VERDICTS
};

struct verdict {
    enum verdict_kind kind;
    int rank;                        /* at fault, or -1 */
    const struct view *communicator; /* the first view of the one in question, or NULL */
    char node[ICCL_RECORD_NODE_MAX], text[640];
};

/* Sorts the views: ranks last, by communicator and rank. A `step` of -1 means all. */
struct verdict judge(struct survey *survey, int step);

/* After judge: how many views from `first` on are of its communicator. */
size_t communicator_length(const struct views *views, const struct view *first);
bool communicator_is_in_step(const struct view *first, size_t length, int step);

void report_text(const struct survey *survey, const struct verdict *verdict, int step);
void report_json(const struct survey *survey, const struct verdict *verdict, int step);

#endif
