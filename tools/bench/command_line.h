/* From the command line to options. */
#ifndef ICCL_BENCH_COMMAND_LINE_H
#define ICCL_BENCH_COMMAND_LINE_H

#include "tools/bench/options.h"

/* Exits after --help, --version or a mistake. The result lasts as long as the process. */
const struct iccl_bench_options *iccl_bench_options_parse(int argc, char **argv);

/* Exits if a command line that was made from the file `path` has a mistake. */
void iccl_bench_options_check(const char *path, int argc, char **argv);

#endif
