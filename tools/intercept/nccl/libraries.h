/* The three libraries that we call and do not link: NCCL, the GPU's runtime, and libinfiniccl. */
#ifndef ICCL_INTERCEPT_NCCL_LIBRARIES_H
#define ICCL_INTERCEPT_NCCL_LIBRARIES_H

#include "lib/foreign.h"
#include "tools/intercept/nccl/calls.h"
#include "tools/intercept/shim.h"

#define ICCL_NCCL_MOST_WORDS 9

struct iccl_nccl_function {
    const char *name;
    void *address; /* NULL if the library lacks it */
};

extern struct iccl_nccl_functions {
#define X(name, ...) struct iccl_nccl_function name;
    ICCL_NCCL_ALL_CALLS(X)
#undef X
} iccl_nccl;

/* Finds the program's NCCL, and loads libinfiniccl. Once, before all else here. */
void iccl_nccl_bind(void);
bool iccl_nccl_is_rccl(void);

/* Calls NCCL. Its results up to InProgress are numbered as ours. */
int iccl_nccl_forward(const struct iccl_nccl_function *function,
                      const iccl_word words[ICCL_NCCL_MOST_WORDS]);
#define ICCL_NCCL(name, ...) \
    iccl_nccl_forward(&iccl_nccl.name, (const iccl_word[ICCL_NCCL_MOST_WORDS]){__VA_ARGS__})

/* NCCL calls some of its own functions by their public names, and so through us. */
bool iccl_nccl_is_caller(const void *return_address);

/* Whether it has done so in a call that came neither through us nor from the program's
 * libinfiniccl. */
bool iccl_nccl_was_bypassed(void);

/* clang-format off */
#define ICCL_NCCL_OUR_CALLS(X) \
    X(infinicclGetUniqueId) X(infinicclCommInitRank) X(infinicclCommDevice) \
    X(iccl_foreign_error) X(infinicclGetLastError) X(infinicclCommDestroy) \
    X(infinicclCommAbort) X(infinicclGroupStart) X(infinicclGroupEnd) X(infinicclAllReduce) \
    X(infinicclReduce) X(infinicclReduceScatter) X(infinicclBroadcast) X(infinicclAllGather) \
    X(infinicclAllToAll) X(infinicclGather) X(infinicclScatter) \
    X(iccl_foreign_load_runtime) X(iccl_foreign_follow_stream) X(iccl_foreign_mute)

#define ICCL_NCCL_RUNTIME_CALLS(X) \
    X(SetDevice, (int)) \
    X(Malloc, (void **, size_t)) \
    X(Free, (void *)) \
    X(MemcpyAsync, (void *, const void *, size_t, int, void *)) \
    X(StreamCreateWithFlags, (void **, unsigned)) \
    X(StreamSynchronize, (void *)) \
    X(StreamDestroy, (void *)) \
    X(StreamIsCapturing, (void *, int *)) \
    X(ThreadExchangeStreamCaptureMode, (int *))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
extern struct iccl_nccl_ours {
#define X(name) __typeof__(name) *name;
    ICCL_NCCL_OUR_CALLS(X)
#undef X
} iccl_ours;

/* Not libinfiniccl's, as a rank that lacks that needs device memory to tell the others so. */
extern struct iccl_nccl_runtime {
#define X(name, parameters) int(*name) parameters;
    ICCL_NCCL_RUNTIME_CALLS(X)
#undef X
} iccl_runtime;
/* NOLINTEND(bugprone-macro-parentheses) */

/* Whether `iccl_ours` is complete. A failure has its message. */
infinicclResult_t iccl_nccl_check_ours(void);
/* The same for `iccl_runtime`, which the first call fills. */
infinicclResult_t iccl_nccl_check_runtime(void);

/* For a thread of ours: selects the device, and keeps it from ruining the program's captures. */
infinicclResult_t iccl_nccl_take_device(int device);

#endif
