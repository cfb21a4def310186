#include "tools/intercept/nccl/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/util/error.h"
#include "common/util/log.h"

enum { CAPTURE_RELAXED = 2 };

struct iccl_nccl_functions iccl_nccl;
struct iccl_nccl_ours iccl_ours;
struct iccl_nccl_runtime iccl_runtime;

static void *nccl;
static struct iccl_shim_span nccl_code;
static bool is_rccl, has_runtime, program_has_ours;
static _Atomic pid_t bypassed_in;
static char load_error[ICCL_MESSAGE_MAX / 2];
/* A tail call leaves no return address in NCCL. */
static _Thread_local bool is_forwarding;

static bool bind_ours(void *library)
{
#define X(name)                                    \
    if (!(iccl_ours.name = dlsym(library, #name))) \
        return false;
    ICCL_NCCL_OUR_CALLS(X)
#undef X
    return true;
}

void iccl_nccl_bind(void)
{
    nccl = iccl_shim_locate("ncclAllReduce", 0);
#define X(name, ...)                                                                      \
    iccl_nccl.name = (struct iccl_nccl_function){"nccl" #name, iccl_shim_next(nccl, "ncc" \
                                                                                    "l" #name)};
    ICCL_NCCL_ALL_CALLS(X)
#undef X
    if (nccl) {
        nccl_code = iccl_shim_span_of(dlsym(nccl, "ncclAllReduce"));
        is_rccl = dlsym(nccl, "hipMalloc");
    }
    program_has_ours = iccl_shim_locate("infinicclAllReduce", 0);
    void *library = iccl_shim_load();
    if (!library || !bind_ours(library))
        snprintf(load_error, sizeof load_error, "%s", dlerror());
    if (!library)
        iccl_log(ICCL_LOG_WARN,
                 "not tracing: %s; install InfiniCCL on this node or in the task's container",
                 load_error);
    dlerror(); /* the program must not find ours */
}

bool iccl_nccl_is_rccl(void)
{
    return is_rccl;
}

int iccl_nccl_forward(const struct iccl_nccl_function *function,
                      const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    if (!function->address) {
        iccl_log(ICCL_LOG_ERROR, "the program calls %s, but has loaded no library that has it",
                 function->name);
        return infinicclInvalidUsage;
    }
    const bool before = is_forwarding;
    is_forwarding = true;
    /* Words beyond a function's own do no harm. */
    const int result = ((int (*)(ICCL_PARAMETERS(9)))function->address)(
        words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8]);
    is_forwarding = before;
    return result;
}

bool iccl_nccl_is_caller(const void *return_address)
{
    if (is_forwarding || !iccl_shim_span_has(nccl_code, return_address))
        return is_forwarding;
    if (!bypassed_in)
        bypassed_in = getpid();
    return true;
}

bool iccl_nccl_was_bypassed(void)
{
    return bypassed_in && bypassed_in == getpid() && !program_has_ours;
}

infinicclResult_t iccl_nccl_check_ours(void)
{
    return *load_error ? iccl_fail(infinicclSystemError,
                                   "%s; install this release of InfiniCCL on the node, or in the "
                                   "task's container",
                                   load_error)
                       : infinicclSuccess;
}

static void bind_runtime(void)
{
    void *library = is_rccl ? nccl : iccl_shim_locate("cudaMalloc", 0);
    /* NCCL has a static one, and so may the program. */
    if (!library && !*load_error) {
        iccl_ours.iccl_foreign_load_runtime();
        library = iccl_shim_locate("cudaMalloc", 0);
    }
    has_runtime = library;
#define X(name, parameters) \
    has_runtime =           \
        has_runtime && (iccl_runtime.name = dlsym(library, is_rccl ? "hip" #name : "cuda" #name));
    ICCL_NCCL_RUNTIME_CALLS(X)
#undef X
    dlerror();
}

infinicclResult_t iccl_nccl_check_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_runtime);
    return has_runtime
               ? infinicclSuccess
               : iccl_fail(infinicclSystemError,
                           "no shared library of the GPU's runtime is loaded; set %s to the "
                           "SDK's folder, and see what iccl-info finds on this node",
                           is_rccl ? "ROCM_PATH" : "CUDA_HOME");
}

infinicclResult_t iccl_nccl_take_device(int device)
{
    int status = iccl_runtime.ThreadExchangeStreamCaptureMode(&(int){CAPTURE_RELAXED});
    if (status || (status = iccl_runtime.SetDevice(device)))
        return iccl_fail(infinicclUnhandledError, "the runtime's error %d in selecting device %d",
                         status, device);
    return infinicclSuccess;
}
