/* Holds no code: it stops the build if our list of calls differs from the installed header. */
#include <nccl.h>

#include "tools/intercept/arity.h"
#include "tools/intercept/nccl/calls.h"

#define X(name, count, ...) ICCL_CHECK_ARITY(nccl##name, count)
ICCL_NCCL_TRANSFERS(X)
ICCL_NCCL_OTHERS(X)
#if NCCL_VERSION_CODE >= 22807
ICCL_NCCL_NEWER_TRANSFERS(X)
ICCL_NCCL_NEWER_OTHERS(X)
_Static_assert(ncclFloat8e4m3 == ncclBfloat16 + 1 && ncclFloat8e5m2 == ncclBfloat16 + 2, "types");
_Static_assert(NCCL_SHRINK_ABORT == ICCL_NCCL_SHRINK_ABORT, "NCCL_SHRINK_ABORT");
_Static_assert(__builtin_types_compatible_p(__typeof__(ncclCommInitRankConfig),
                                            ncclResult_t(ncclComm_t *, int, ncclUniqueId, int,
                                                         ncclConfig_t *)),
               "ncclCommInitRankConfig");
#endif
#if NCCL_VERSION_CODE >= 23200
ICCL_NCCL_CONFIG_TRANSFERS(X)
_Static_assert(offsetof(ncclCollConfig_t, launchCompletionEvent) ==
                   offsetof(struct iccl_nccl_call_config, launch_event),
               "ncclCollConfig_t");
#endif
