#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/bench/modes.h"

int main(int argc, char **argv)
{
    /* Whole lines, so that the messages of ranks do not mix and rows appear as they are timed. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    setvbuf(stderr, NULL, _IOLBF, 0);

    const struct iccl_bench_options *options = iccl_bench_options_parse(argc, argv);
    int status = options->mode == ICCL_BENCH_SWEEP  ? iccl_sweep_run(options)
                 : options->mode == ICCL_BENCH_GRID ? iccl_grid_run(options)
                                                    : iccl_compare_run(options);
    if (fflush(stdout) != 0 || ferror(stdout))
        errx(EXIT_FAILURE, "the results could not be written to standard output");
    return status;
}
