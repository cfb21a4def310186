/* The way out of the API for an error. */
#ifndef ICCL_REPORT_H
#define ICCL_REPORT_H

#include "backends/team.h"

/*
 * Puts the function, the node and the rank (unless it is negative) before this thread's message,
 * and prints it.
 */
void iccl_report_error(const char *function, int rank) __attribute__((cold));

static inline infinicclResult_t iccl_report(infinicclResult_t result, const char *function,
                                            int rank)
{
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_report_error(function, rank);
    return result;
}

/* The same for a call on a communicator. */
void iccl_report_error_in(const char *function, const struct iccl_team *team) __attribute__((cold));

static inline infinicclResult_t iccl_report_in(infinicclResult_t result, const char *function,
                                               const struct iccl_team *team)
{
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_report_error_in(function, team);
    return result;
}

/* While it is set, this thread prints none. */
void iccl_report_mute(bool mute);

/* For a function's own check: records, prints and yields `code`. */
#define iccl_refuse(code, ...) \
    (iccl_error_record(__VA_ARGS__), iccl_report_error(__func__, -1), (code))

/* Returns InvalidArgument from an API function if a pointer is NULL. */
#define ICCL_REQUIRE(pointer)                                                       \
    do {                                                                            \
        if (!(pointer))                                                             \
            return iccl_refuse(infinicclInvalidArgument, "`" #pointer "` is NULL"); \
    } while (0)

#endif
