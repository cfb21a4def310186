/* The ranks that CommShrink has left out of a run. */
#ifndef ICCL_REPORT_LOSSES_H
#define ICCL_REPORT_LOSSES_H

#include "tools/report/run.h"

/* Adds "lost" to the run's object, the earliest first, and a line for each to its summary. */
void losses_add(const struct run *run, json_t *report);
/* Whether that has this one of the report's "ranks". */
bool losses_have(const json_t *report, const json_t *rank);

#endif
