/*
 * What intercept_nccl.so exports. It traces a program's calls of NCCL or RCCL, and gives them to
 * the router if the settings ask for something that NCCL lacks.
 */
#include <pthread.h>

#include "backends/vendor/library.h"
#include "tools/intercept/nccl/errors.h"
#include "tools/intercept/nccl/policy.h"
#include "tools/intercept/nccl/router.h"

static bool routes;

static void start(void)
{
    routes = iccl_nccl_policy_start();
    iccl_nccl_bind();
}

static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

static int end_range(int result)
{
    iccl_shim_end();
    return result;
}

static int transfer(struct iccl_nccl_call *call, const char *pattern, const void *caller)
{
    start_once();
    if (iccl_nccl_is_caller(caller))
        return iccl_nccl_forward(call->function, call->words);
    iccl_nccl_call_read(call, pattern);
    iccl_shim_begin(call->function->name, iccl_nccl_call_bytes(call));
    return end_range(routes && call->function->address
                         ? iccl_nccl_route_transfer(call)
                         : iccl_nccl_forward(call->function, call->words));
}

/* `route` is NULL for a call that is only traced. */
static int other(const struct iccl_nccl_function *function, const iccl_word *words,
                 iccl_nccl_route *route, const void *caller)
{
    start_once();
    if (iccl_nccl_is_caller(caller))
        return iccl_nccl_forward(function, words);
    /* Programs poll that one. */
    const bool traced = function != &iccl_nccl.CommGetAsyncError;
    if (traced)
        iccl_shim_begin(function->name, 0);
    const int result =
        routes && route && function->address ? route(words) : iccl_nccl_forward(function, words);
    return traced ? end_range(result) : result;
}

#define DEFINE(name, parameters)             \
    ICCL_EXPORTED int nccl##name parameters; \
    int nccl##name parameters

#define TRANSFER(name, count, which, pattern)                                               \
    _Static_assert(sizeof(pattern) == (count) + 1, #name);                                  \
    DEFINE(name, (ICCL_PARAMETERS(count)))                                                  \
    {                                                                                       \
        struct iccl_nccl_call call = {                                                      \
            .function = &iccl_nccl.name, .words = {ICCL_WORDS_##count()}, .kind = (which)}; \
        return transfer(&call, pattern, __builtin_return_address(0));                       \
    }
ICCL_NCCL_ALL_TRANSFERS(TRANSFER)

#define OTHER(name, count, route)                                                 \
    DEFINE(name, (ICCL_PARAMETERS(count)))                                        \
    {                                                                             \
        const iccl_word words[ICCL_NCCL_MOST_WORDS] = {ICCL_WORDS_##count()};     \
        return other(&iccl_nccl.name, words, route, __builtin_return_address(0)); \
    }
#define ROUTED(name, count) OTHER(name, count, iccl_nccl_route_##name)
ROUTED(GroupStart, 1) /* these two have no argument, and ignore this one */
ROUTED(GroupEnd, 1)
ROUTED(GroupSimulateEnd, 1)
ROUTED(CommGetAsyncError, 2)
ROUTED(CommDestroy, 1)
ROUTED(CommAbort, 1)
ROUTED(CommRevoke, 2)
ROUTED(CommShrink, 6)
OTHER(CommInitAll, 3, NULL)
OTHER(CommSplit, 5, NULL)
OTHER(CommFinalize, 1, NULL)

/* An id does not fit in words, so those serve only to say that the function is missing. */
#define INIT(name, parameters, ...)                                      \
    DEFINE(name, parameters)                                             \
    {                                                                    \
        start_once();                                                    \
        __typeof__(nccl##name) *next = iccl_nccl.name.address;           \
        iccl_shim_begin("nccl" #name, 0);                                \
        return end_range(next ? next(__VA_ARGS__) : ICCL_NCCL(name, 0)); \
    }
INIT(CommInitRank, (void **comm, int size, struct iccl_nccl_id id, int rank), comm, size, id, rank)
INIT(CommInitRankConfig, (void **comm, int size, struct iccl_nccl_id id, int rank, void *config),
     comm, size, id, rank, config)

ICCL_EXPORTED const char *ncclGetLastError(void *comm);
const char *ncclGetLastError(void *comm)
{
    start_once();
    return iccl_nccl_error_last(comm);
}
