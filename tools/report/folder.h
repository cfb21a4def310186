/* From a folder to the report: one JSON object, which docs/profiling.md describes, and its page. */
#ifndef ICCL_REPORT_FOLDER_H
#define ICCL_REPORT_FOLDER_H

#include <stdio.h>

#include "tools/common/fields.h"
#include "tools/common/replacement.h"

#define PERFETTO_SUFFIX ".perfetto.json"

struct report_request {
    const char *folder, *output; /* folders without a slash at the end */
    double from, to;             /* seconds */
};

/* Writes a Perfetto file for each run on the way. After NULL it has printed why. */
json_t *folder_read(const struct report_request *request);

/* output.c. A file that replaces `name` once it is complete. Both print why they fail. */
bool output_begin(struct replacement *output, const char *folder, const char *name);
bool output_end(struct replacement *output);

/* page.c */
void page_write(FILE *out, const json_t *report);

#endif
