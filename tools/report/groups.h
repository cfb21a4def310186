/* The steady state by group: the communicators of one name, or the unnamed ones of one size. */
#ifndef ICCL_REPORT_GROUPS_H
#define ICCL_REPORT_GROUPS_H

#include "tools/report/causes.h"

/* Starts as zeros. */
struct groups {
    struct map rows, callers;
};

/* Takes any span. */
void groups_add(struct groups *groups, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis);
/* Adds "groups", and frees. */
void groups_finish(struct groups *groups, json_t *report);

/* The table of a run's object, unless it would only have one row without a name. */
void groups_print(FILE *out, const json_t *run);
void groups_page(FILE *out, const json_t *run);

#endif
