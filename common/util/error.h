/*
 * The place that finds a failure records its cause and remedy here, and callers pass the code up.
 * The API adds the rank, the node and the function on the way out, and prints the message once.
 */
#ifndef ICCL_UTIL_ERROR_H
#define ICCL_UTIL_ERROR_H

#include "common/util/macros.h"
#include "infiniccl/return_status.h"

#define ICCL_MESSAGE_MAX 768

/*
 * Replaces this thread's message. The arguments may include iccl_error_message(). A format that
 * ends in %m gets the remedy added if errno says that the process is out of descriptors.
 */
void iccl_error_record(const char *format, ...) ICCL_PRINTF(1) __attribute__((cold));
const char *iccl_error_message(void);

/* Records a message and yields `code`. glibc's %m gives the text of errno. */
#define iccl_fail(code, ...) (iccl_error_record(__VA_ARGS__), (code))
#define iccl_fail_memory() iccl_fail(infinicclSystemError, "out of memory")

/* Returns from the calling function if `call` fails. */
#define ICCL_TRY(call)                                    \
    do {                                                  \
        infinicclResult_t iccl_try_ = (call);             \
        if (ICCL_UNLIKELY(iccl_try_ != infinicclSuccess)) \
            return iccl_try_;                             \
    } while (0)

#endif
