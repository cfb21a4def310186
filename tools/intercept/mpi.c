/*
 * intercept_mpi.so. The first call finds the program's MPI and loads the router for its ABI. What
 * we do not run goes to the next MPI_ function, so that the user's own PMPI tool still sees it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/util/log.h"
#include "common/util/module.h"
#include "tools/intercept/router.h"

#define FAILED 1 /* MPI_SUCCESS is 0 everywhere */

/* What has a function's name after us, and what has its PMPI_ name. */
struct binding {
    const char *name, *profiling_name;
    void *next, *real;
    void *narrow; /* the form with int counts, if MPI lacks this one */
};

/* The linker gathers each function's binding between these. */
extern struct binding first_binding[] __asm__("__start_iccl_bindings"), end_of_bindings[] __asm__(
                                                                            "__stop_iccl_bindings");

static const struct iccl_router *router; /* NULL if we only forward */
static struct iccl_shim_span fortran;
static bool traces;
static atomic_bool bound;

static void find_fortran_bindings(void)
{
    void *library = iccl_shim_locate("pmpi_init_", 0);
    if (library)
        fortran = iccl_shim_span_of(dlsym(library, "pmpi_init_"));
}

static void load_router(void *mpi)
{
    /* Each mpi.h names one of these, so they are part of the ABIs. */
    const char *abi = dlsym(mpi, "ompi_mpi_comm_world") ? "ompi"
                      : dlsym(mpi, "MPIR_Dup_fn")       ? "mpich"
                                                        : NULL;
    if (!abi)
        iccl_log(ICCL_LOG_WARN, "not intercepting: this MPI has the ABI of neither Open MPI nor "
                                "MPICH");
    else if (!iccl_shim_load() || !(router = iccl_module_load("route", abi, ICCL_ROUTER)))
        iccl_log(ICCL_LOG_WARN,
                 "not intercepting: %s; install InfiniCCL on this node or in the task's container, "
                 "configured --with-%s",
                 dlerror(), abi);
}

/* Open MPI 4 has the persistent forms as an extension. `length` is of the name. */
static void *find_next(void *mpi, const char *name, size_t length)
{
    char wanted[64];
    snprintf(wanted, sizeof wanted, "%.*s", (int)length, name);
    void *next = iccl_shim_next(mpi, wanted);
    snprintf(wanted, sizeof wanted, "MPIX%.*s", (int)(length - strlen("MPI")),
             name + strlen("MPI"));
    return next || !strstr(name, "_init") ? next : iccl_shim_next(mpi, wanted);
}

static void bind_all(void)
{
    /* The router links no MPI, so that it serves any of its ABI, and needs this one in scope. */
    void *mpi = iccl_shim_locate("PMPI_Finalize", RTLD_GLOBAL);
    if (mpi)
        load_router(mpi);
    else
        mpi = iccl_shim_locate("MPI_Finalize", 0); /* a stub for serial builds */
    for (struct binding *binding = first_binding; binding != end_of_bindings; binding++) {
        const size_t length = strlen(binding->name);
        binding->next = find_next(mpi, binding->name, length);
        if (!binding->next && strcmp(binding->name + length - 2, "_c") == 0)
            binding->narrow = find_next(mpi, binding->name, length - 2);
        binding->real = iccl_shim_next(mpi, binding->profiling_name);
    }
    traces = router && router->traces();
    find_fortran_bindings();
    dlerror(); /* the program must not find ours */
    atomic_store_explicit(&bound, true, memory_order_release);
}

static inline void bind_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (ICCL_UNLIKELY(!atomic_load_explicit(&bound, memory_order_acquire)))
        pthread_once(&once, bind_all);
}

static int fail_missing(const char *name)
{
    iccl_log(ICCL_LOG_ERROR, "the program calls %s, but has loaded no MPI that has it", name);
    return FAILED;
}

static inline bool is_fortran(const void *caller)
{
    return iccl_shim_span_has(fortran, caller);
}

static inline int end_range(bool traced, int result)
{
    if (ICCL_UNLIKELY(traced))
        iccl_shim_end();
    return result;
}

static bool begin_passing(const char *reason)
{
    char name[96];
    snprintf(name, sizeof name, ICCL_LEFT_TO_MPI "%s", reason);
    iccl_shim_begin(name, 0);
    return true;
}

/* In the body of a function that has a `target` to pass on to. */
#define PASS(count) (target ? ICCL_FORWARD(target, count) : fail_missing(function))

#define BYTES(count, type) router->bytes(large ? (int64_t)(count) : (int)(count), type)
#define OWN(buffer, bytes, in_place_bytes) \
    ((buffer) == (iccl_word)router->in_place ? (in_place_bytes) : (bytes))
#define ROOTED(root, bytes) ((int)(root) < 0 ? 0 : (bytes))

/* What a function does beside tracing: QUIET leaves that out, and ALWAYS is explained below. */
enum { QUIET = 1, ALWAYS = 2, LARGE = 4 };

/*
 * Open MPI's Fortran bindings, and MPICH's mpi_f08, call the PMPI_ names. So we have those too, and
 * take a call of one for the program's own if it comes from those bindings. Some we ALWAYS see: a
 * tool that is linked into the program may stand before our MPI_Wait, but not our MPI_Ibarrier.
 */
#define DEFINE(name, count, bytes, flags, run)                                                    \
    ICCL_EXPORTED int name(ICCL_PARAMETERS(count));                                               \
    ICCL_EXPORTED int P##name(ICCL_PARAMETERS(count));                                            \
    __attribute__((section("iccl_bindings"), used,                                                \
                   aligned(_Alignof(struct binding)))) static struct binding of_##name = {        \
        #name, "P" #name, NULL, NULL, NULL};                                                      \
    static inline int on_##name(void *target, bool is_own, ICCL_PARAMETERS(count))                \
    {                                                                                             \
        const char *const function = #name;                                                       \
        __attribute__((unused)) const bool large = (flags)&LARGE;                                 \
        if (!router || !(is_own || (flags)&ALWAYS))                                               \
            return PASS(count);                                                                   \
        const bool traced = !((flags)&QUIET) && is_own && traces;                                 \
        if (ICCL_UNLIKELY(traced))                                                                \
            iccl_shim_begin(function, bytes);                                                     \
        int result;                                                                               \
        run;                                                                                      \
        return end_range(traced, result);                                                         \
    }                                                                                             \
    int name(ICCL_PARAMETERS(count))                                                              \
    {                                                                                             \
        bind_once();                                                                              \
        return on_##name(of_##name.next, true, ICCL_WORDS_##count());                             \
    }                                                                                             \
    int P##name(ICCL_PARAMETERS(count))                                                           \
    {                                                                                             \
        bind_once();                                                                              \
        const bool is_own = is_fortran(__builtin_return_address(0));                              \
        return on_##name(is_own ? of_##name.next : of_##name.real, is_own, ICCL_WORDS_##count()); \
    }

#define START(name, count, bytes)       \
    DEFINE(MPI_##name, count, bytes, 0, \
           if (!(result = PASS(count))) result = router->start(fortran.length))
#define CONSTRUCT(name, count, bytes)   \
    DEFINE(MPI_##name, count, bytes, 0, \
           if (!(result = PASS(count))) router->adopt(a0, ICCL_LAST(count)))
#define TRACE(name, count, bytes) DEFINE(MPI_##name, count, bytes, 0, result = PASS(count))

#define HOOK(name, count, flags, instead)                              \
    DEFINE(MPI_##name, count, 0, ALWAYS | (flags), {                   \
        target = target ? target : (instead);                          \
        if ((result = ICCL_FORWARD(router->name, count)) == ICCL_PASS) \
            result = PASS(count);                                      \
    })
#define TRACED_HOOK(name, count, bytes) HOOK(name, count, 0, NULL)
#define QUIET_HOOK(name, count, bytes) HOOK(name, count, QUIET, NULL)
#define NEW_HOOK(name, count, bytes) HOOK(name, count, QUIET, router->instead_of_##name)

/* One form of the collective `name`, with `count` arguments. The blocking form has `shared`. */
#define FORM(...) EXPANDED_FORM(__VA_ARGS__)
#define EXPANDED_FORM(symbol, count, which, flags, name, shared, pattern, bytes)              \
    DEFINE(symbol, count, bytes, flags, {                                                     \
        struct iccl_route_entry entry;                                                        \
        entry.form = which;                                                                   \
        entry.is_large = large;                                                               \
        entry.request = ICCL_LAST(count);                                                     \
        result = ((int (*)(struct iccl_route_entry *, ICCL_PARAMETERS(shared)))router->name)( \
            &entry, ICCL_WORDS_##shared());                                                   \
        if (ICCL_UNLIKELY(result == ICCL_PASS)) {                                             \
            const bool explained = traced && begin_passing(entry.reason);                     \
            result = large && of_##symbol.narrow                                              \
                         ? router->narrow(&entry, pattern, WORDS(count), of_##symbol.narrow)  \
                         : PASS(count);                                                       \
            end_range(explained, result);                                                     \
        }                                                                                     \
    })
#define WORDS(count) ((iccl_word[ICCL_MOST_WORDS]){ICCL_WORDS_##count()})
#define NEXT(count) NEXT_AFTER(count)
#define NEXT_AFTER(count) AFTER_##count
#define AFTER_1 2
#define AFTER_2 3
#define AFTER_5 6
#define AFTER_6 7
#define AFTER_7 8
#define AFTER_8 9
#define AFTER_9 10
#define AFTER_10 11
#define FORMS(suffix, flags, name, immediate, count, ...)                                       \
    FORM(MPI_##name##suffix, count, ICCL_MPI_BLOCKING, flags, name, count, __VA_ARGS__)         \
    FORM(MPI_##immediate##suffix, NEXT(count), ICCL_MPI_IMMEDIATE, flags, name, count,          \
         __VA_ARGS__)                                                                           \
    FORM(MPI_##name##_init##suffix, NEXT(NEXT(count)), ICCL_MPI_PERSISTENT, flags, name, count, \
         __VA_ARGS__)
#define WITH_INT_COUNTS(name, immediate, count, ...) \
    FORMS(, 0, name, immediate, count, __VA_ARGS__)  \
    FORM(MPIX_##name##_init, NEXT(NEXT(count)), ICCL_MPI_PERSISTENT, 0, name, count, __VA_ARGS__)
#define WITH_LARGE_COUNTS(...) FORMS(_c, LARGE, __VA_ARGS__)

ICCL_MPI_STARTS(START)
ICCL_MPI_CONSTRUCTORS(CONSTRUCT)
ICCL_MPI_TRACED(TRACE)
TRACE(Finalize, 1, 0) /* it has no argument, and ignores this one */
ICCL_MPI_TRACED_HOOKS(TRACED_HOOK)
ICCL_MPI_QUIET_HOOKS(QUIET_HOOK)
ICCL_MPI_NEW_HOOKS(NEW_HOOK)
ICCL_MPI_COLLECTIVES(WITH_INT_COUNTS)
ICCL_MPI_WITH_COUNTS(WITH_LARGE_COUNTS)
