/* A result that iccl-bench has saved. docs/benchmark.md has the format. */
#ifndef ICCL_TOOLS_RESULT_FILE_H
#define ICCL_TOOLS_RESULT_FILE_H

#include <jansson.h>

/*
 * Like json_load_file. Numbers that another program has put in quotes become numbers again, and a
 * size such as 64.0 an integer.
 */
json_t *result_file_load(const char *path, json_error_t *error);

#endif
