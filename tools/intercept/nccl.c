/* intercept_nccl.so: traces a program's calls of NCCL or RCCL, and changes none. */
#include <dlfcn.h>
#include <pthread.h>

#include "backends/vendor/library.h"
#include "common/util/log.h"
#include "tools/intercept/nccl_calls.h"
#include "tools/intercept/shim.h"

#define ALL_CALLS(X) ICCL_NCCL_CALLS(X) ICCL_NCCL_NEWER_CALLS(X) ICCL_RCCL_CALLS(X)

static struct {
#define X(name, count, bytes) void *name;
    ALL_CALLS(X)
#undef X
    int (*CommInitRank)(void **comm, int size, struct iccl_nccl_id id, int rank);
    int (*CommInitRankConfig)(void **comm, int size, struct iccl_nccl_id id, int rank,
                              void *config);
} next;

static void bind_all(void)
{
    void *library = iccl_shim_locate("ncclAllReduce", 0);
#define X(name, ...) next.name = iccl_shim_next(library, "nccl" #name);
    ALL_CALLS(X)
    X(CommInitRank, )
    X(CommInitRankConfig, )
#undef X
    if (!iccl_shim_load())
        iccl_log(ICCL_LOG_WARN,
                 "not tracing: %s; install InfiniCCL on this node or in the task's container",
                 dlerror());
    dlerror(); /* the program must not find ours */
}

static void begin(const char *name, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_all);
    iccl_shim_begin(name, bytes);
}

/* NCCL numbers this result as we do. */
static int fail_missing(const char *name)
{
    iccl_log(ICCL_LOG_ERROR, "the program calls %s, but has loaded no library that has it", name);
    return infinicclInvalidUsage;
}

static size_t type_size(unsigned type)
{
    /* The last two are the 8-bit floats. */
    static const unsigned char sizes[ICCL_NCCL_BFLOAT16 + 3] = {[ICCL_NCCL_INT8] = 1,
                                                                [ICCL_NCCL_UINT8] = 1,
                                                                [ICCL_NCCL_INT32] = 4,
                                                                [ICCL_NCCL_UINT32] = 4,
                                                                [ICCL_NCCL_INT64] = 8,
                                                                [ICCL_NCCL_UINT64] = 8,
                                                                [ICCL_NCCL_FLOAT16] = 2,
                                                                [ICCL_NCCL_FLOAT32] = 4,
                                                                [ICCL_NCCL_FLOAT64] = 8,
                                                                [ICCL_NCCL_BFLOAT16] = 2,
                                                                1,
                                                                1};
    return type < sizeof sizes ? sizes[type] : 0;
}

#define BYTES(count, type) ((count)*type_size((unsigned)(type)))

#define DEFINE(name, parameters, bytes, call)                         \
    ICCL_EXPORTED int nccl##name parameters;                          \
    int nccl##name parameters                                         \
    {                                                                 \
        begin("nccl" #name, bytes);                                   \
        int result = next.name ? (call) : fail_missing("nccl" #name); \
        iccl_shim_end();                                              \
        return result;                                                \
    }
#define TRACE(name, count, bytes) \
    DEFINE(name, (ICCL_PARAMETERS(count)), bytes, ICCL_FORWARD(next.name, count))

ALL_CALLS(TRACE)
DEFINE(CommInitRank, (void **comm, int size, struct iccl_nccl_id id, int rank), 0,
       next.CommInitRank(comm, size, id, rank))
DEFINE(CommInitRankConfig, (void **comm, int size, struct iccl_nccl_id id, int rank, void *config),
       0, next.CommInitRankConfig(comm, size, id, rank, config))
