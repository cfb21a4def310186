/* Which of a program's MPI collectives libinfiniccl ran, and why MPI ran the others. */
#ifndef ICCL_REPORT_INTERCEPTION_H
#define ICCL_REPORT_INTERCEPTION_H

#include "tools/report/run.h"

struct interception {
    struct map names; /* of all collectives */
    struct map left;  /* by function and reason */
    uint64_t calls, taken;
};

void interception_add(struct interception *interception, const struct span *span);
/* Adds "mpi_collectives" if there were any, and frees. */
void interception_finish(struct interception *interception, const struct run *run, json_t *report);

/* As text and as HTML, from a run's object of the report. Nothing for a run without any. */
void interception_print(FILE *out, const json_t *run);
void interception_page(FILE *out, const json_t *run);

#endif
