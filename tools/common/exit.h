/*
 * How a command ends. It reports with err(3) and warn(3), which write a message in pieces, so one
 * that runs as several ranks makes standard error line-buffered first.
 */
#ifndef ICCL_TOOLS_EXIT_H
#define ICCL_TOOLS_EXIT_H

#include <err.h>
#include <stdlib.h>

#include "common/util/error.h"

/* The last three are the shell's. */
enum { EXIT_USAGE = 2, EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

/* Ends the program with the recorded message, unless `result` is Success. */
static inline void must(infinicclResult_t result)
{
    if (result != infinicclSuccess)
        errx(EXIT_FAILURE, "%s", iccl_error_message());
}

#endif
