/* The memory helpers. */
#include <stdlib.h>
#include <string.h>

#include "infiniccl/infiniccl.h"
#include "lib/report.h"

infinicclResult_t infinicclMemAlloc(void **pointer, size_t bytes)
{
    ICCL_REQUIRE(pointer);
    *pointer = NULL;
    if (bytes && (bytes > (size_t)__PTRDIFF_MAX__ || posix_memalign(pointer, 256, bytes) != 0))
        return iccl_refuse(infinicclSystemError, "cannot allocate %zu bytes", bytes);
    return infinicclSuccess;
}

infinicclResult_t infinicclMemFree(void *pointer)
{
    free(pointer);
    return infinicclSuccess;
}

infinicclResult_t infinicclMemcpy(void *dst, const void *src, size_t bytes)
{
    if (!bytes)
        return infinicclSuccess;
    ICCL_REQUIRE(dst);
    ICCL_REQUIRE(src);
    memmove(dst, src, bytes);
    return infinicclSuccess;
}

infinicclResult_t infinicclStreamSynchronize(void *stream)
{
    (void)stream; /* on host memory, a call has ended when it returns */
    return infinicclSuccess;
}
