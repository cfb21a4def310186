/* A sweep's document as text: a table that grows as the rows are timed, or CSV. */
#ifndef ICCL_BENCH_TABLE_H
#define ICCL_BENCH_TABLE_H

#include <jansson.h>
#include <stdio.h>

/* With none of these the table is that of nccl-tests. With any, each result has its own line. */
enum iccl_table_extras {
    ICCL_TABLE_VARIED = 1,
    ICCL_TABLE_STATS = 2,
    ICCL_TABLE_OVERLAP = 4,
    ICCL_TABLE_ERRORS = 8,
};

void iccl_table_head(const json_t *document, unsigned extras);
void iccl_table_row(const json_t *document, const json_t *row, unsigned extras);
void iccl_table_foot(const json_t *document);

void iccl_table_csv(FILE *out, const json_t *document);

#endif
