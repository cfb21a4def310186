/*
 * intercept_mpi.so. The first call finds the program's MPI and loads the router for its ABI. What
 * we do not run goes to the next MPI_ function, so that the user's own PMPI tool still sees it.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/util/log.h"
#include "common/util/module.h"
#include "tools/intercept/router.h"

#define FAILED 1 /* MPI_SUCCESS is 0 everywhere */

static struct {
#define X(name, count, bytes) void *name;
    ICCL_MPI_CALLS(X)
#undef X
} next, real;

static const struct iccl_router *router; /* NULL if we only forward */
static struct call_span {
    uintptr_t start, length;
} fortran;
static atomic_bool bound;

/* From one address in the span to all of the segment that holds it. */
static int widen(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct call_span *span = argument;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && span->start - start < segment->p_memsz) {
            *span = (struct call_span){start, segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

static void find_fortran_bindings(void)
{
    void *library = iccl_shim_locate("pmpi_init_", 0);
    if (library && (fortran.start = (uintptr_t)dlsym(library, "pmpi_init_")))
        dl_iterate_phdr(widen, &fortran);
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

static void bind_all(void)
{
    /* The router links no MPI, so that it serves any of its ABI, and needs this one in scope. */
    void *mpi = iccl_shim_locate("PMPI_Finalize", RTLD_GLOBAL);
    if (mpi)
        load_router(mpi);
    else
        mpi = iccl_shim_locate("MPI_Finalize", 0); /* a stub for serial builds */
#define X(name, count, bytes)                      \
    next.name = iccl_shim_next(mpi, "MPI_" #name); \
    real.name = iccl_shim_next(mpi, "PMPI_" #name);
    ICCL_MPI_CALLS(X)
#undef X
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
    iccl_log(ICCL_LOG_ERROR, "the program calls MPI_%s, but has loaded no MPI that has it", name);
    return FAILED;
}

#define CALL(table, name, count) \
    (table.name ? ICCL_FORWARD(table.name, count) : fail_missing(#name))

#define BYTES(count, type) router->bytes((int)(count), type)
#define OWN(buffer, bytes, in_place_bytes) \
    ((buffer) == (iccl_word)router->in_place ? (in_place_bytes) : (bytes))
#define ROOTED(root, bytes) ((int)(root) < 0 ? 0 : (bytes))

/*
 * Open MPI's Fortran bindings, and MPICH's mpi_f08, call the PMPI_ names. So we have those too, and
 * take a call of one for the program's own if it comes from those bindings.
 */
#define DEFINE(name, count, bytes, run)                                              \
    ICCL_EXPORTED int MPI_##name(ICCL_PARAMETERS(count));                            \
    ICCL_EXPORTED int PMPI_##name(ICCL_PARAMETERS(count));                           \
    static int on_##name(ICCL_PARAMETERS(count))                                     \
    {                                                                                \
        if (!router)                                                                 \
            return CALL(next, name, count);                                          \
        iccl_shim_begin("MPI_" #name, bytes);                                        \
        int result;                                                                  \
        run;                                                                         \
        iccl_shim_end();                                                             \
        return result;                                                               \
    }                                                                                \
    int MPI_##name(ICCL_PARAMETERS(count))                                           \
    {                                                                                \
        bind_once();                                                                 \
        return on_##name(ICCL_WORDS_##count());                                      \
    }                                                                                \
    int PMPI_##name(ICCL_PARAMETERS(count))                                          \
    {                                                                                \
        bind_once();                                                                 \
        if ((uintptr_t)__builtin_return_address(0) - fortran.start < fortran.length) \
            return on_##name(ICCL_WORDS_##count());                                  \
        return CALL(real, name, count);                                              \
    }

#define START(name, count, bytes) \
    DEFINE(name, count, bytes, if (!(result = CALL(next, name, count))) result = router->start())
#define ROUTE(name, count, bytes)                                                  \
    DEFINE(name, count, bytes,                                                     \
           if ((result = ICCL_FORWARD(router->name, count)) == ICCL_PASS) result = \
               CALL(next, name, count))
#define TRACE(name, count, bytes) DEFINE(name, count, bytes, result = CALL(next, name, count))

ICCL_MPI_STARTS(START)
ICCL_MPI_ROUTED(ROUTE)
ICCL_MPI_TRACED(TRACE)
