#include "config.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/bench/command_line.h"
#include "tools/bench/modes.h"

static int run(const struct iccl_bench_options *options)
{
    switch (options->mode) {
    case ICCL_BENCH_SWEEP:
        return iccl_sweep_run(options);
    case ICCL_BENCH_GRID:
        return iccl_grid_run(options);
    case ICCL_BENCH_COMPARE:
        return iccl_compare_run(options);
    case ICCL_BENCH_CODECS:
        return iccl_codecs_run(options);
    case ICCL_BENCH_PAIRS:
        return iccl_pairs_run(options);
    case ICCL_BENCH_TUNE:
        return iccl_tune_run(options);
    default:
#ifdef HAVE_YAML
        return iccl_campaign_run(options);
#else
        errx(EXIT_FAILURE,
             "this build has no libyaml; install its headers, then configure and build again");
#endif
    }
}

int main(int argc, char **argv)
{
    /* Whole lines, so that the messages of ranks do not mix and rows appear as they are timed. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    setvbuf(stderr, NULL, _IOLBF, 0);

    int status = run(iccl_bench_options_parse(argc, argv));
    if (fflush(stdout) != 0 || ferror(stdout))
        errx(EXIT_FAILURE, "the results could not be written to standard output");
    return status;
}
