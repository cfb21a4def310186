/* For a file that sees a library's own header: stops the build if a count of arguments is wrong. */
#ifndef ICCL_INTERCEPT_ARITY_H
#define ICCL_INTERCEPT_ARITY_H

#include "tools/intercept/shim.h"

/* A zero converts to any integer, handle or pointer. */
enum { a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11 };
#define ICCL_ZERO 0 *
#define ICCL_NO_ICCL_ZERO
#define ICCL_CHECK_ARITY(function, count) \
    _Static_assert(sizeof function(ICCL_WORDS_##count(ICCL_ZERO)) == sizeof(int), #function);

#endif
