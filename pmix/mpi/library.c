#include "pmix/mpi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/module.h"
#include "common/util/text.h"
#include "common/util/thread.h"
#include "pmix/common.h"
#include "pmix/mpi/program.h"

#define SETTLED_TIMEOUT (4 * ICCL_SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct iccl_mpi_module *_Atomic module;
static _Atomic pid_t starter;
static atomic_bool abandoned, finalize_may_hang;
static uint64_t exit_timeout;

static const char *title(enum iccl_backend_id id)
{
    return id == ICCL_BACKEND_OMPI ? "Open MPI" : "MPICH";
}

enum iccl_backend_id iccl_mpi_present(void)
{
    /* Each mpi.h names one of these, so they are part of the ABIs. */
    if (iccl_program_mpi_symbol("ompi_mpi_comm_world"))
        return ICCL_BACKEND_OMPI;
    return iccl_program_mpi_symbol("MPIR_Dup_fn") ? ICCL_BACKEND_MPICH : ICCL_BACKEND_AUTO;
}

static infinicclResult_t open_module(enum iccl_backend_id id, const struct iccl_mpi_module **mpi)
{
    *mpi = iccl_module_load("mpi", iccl_backend_names[id], ICCL_MPI_MODULE);
    if (!*mpi)
        return iccl_fail(infinicclNotSupported,
                         "cannot load %s (%s); install it on this node, and configure InfiniCCL "
                         "with --with-%s",
                         title(id), dlerror(), iccl_backend_names[id]);
    return infinicclSuccess;
}

infinicclResult_t iccl_mpi_probe(enum iccl_backend_id id, char version[ICCL_MESSAGE_MAX])
{
    const struct iccl_mpi_module *mpi;
    ICCL_TRY(open_module(id, &mpi));
    snprintf(version, ICCL_MESSAGE_MAX, "built for %s %s", title(id), mpi->version);
    iccl_module_unload(mpi);
    return infinicclSuccess;
}

static infinicclResult_t load(enum iccl_backend_id id)
{
    enum iccl_backend_id present = iccl_mpi_present();
    if (present != id && iccl_program_mpi_symbol("PMPI_Query_thread"))
        return iccl_fail(infinicclInvalidUsage,
                         "this process has loaded %s, so it cannot use %s too; choose the %s "
                         "backend",
                         present ? title(present) : "another MPI", title(id),
                         iccl_backend_names[present ? present : ICCL_BACKEND_NATIVE]);
    const struct iccl_mpi_module *mpi = module;
    if (!mpi)
        ICCL_TRY(open_module(id, &mpi));
    module = mpi;
    return infinicclSuccess;
}

infinicclResult_t iccl_mpi_load(enum iccl_backend_id id, const struct iccl_mpi_module **mpi)
{
    pthread_mutex_lock(&lock);
    infinicclResult_t result = load(id);
    pthread_mutex_unlock(&lock);
    *mpi = module;
    return result;
}

/* 0 if no launcher says. mpirun may run inside a step, so Slurm comes last. */
static int launched_processes(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int count = 0;
    for (size_t i = 0; i < ICCL_LENGTH(names) && !count; i++)
        iccl_text_to_int(getenv(names[i]), 1, INT_MAX, &count);
    return count;
}

static bool launcher_suits(enum iccl_backend_id id)
{
    bool pmix = iccl_boot_pmix_job();
    if (id == ICCL_BACKEND_OMPI)
        return pmix;
    if (iccl_boot_variable("PMI_FD") || iccl_boot_variable("PMI_PORT"))
        return true;
    /* Whether MPICH itself links PMIx; libinfiniccl's own does not count. */
    Dl_info mpich;
    void *library = pmix && dladdr(iccl_program_mpi_symbol("PMPI_Query_thread"), &mpich)
                        ? dlopen(mpich.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    bool speaks_pmix = library && dlsym(library, "PMIx_Init");
    if (library)
        dlclose(library);
    return speaks_pmix;
}

infinicclResult_t iccl_mpi_check_start(enum iccl_backend_id id, int ranks)
{
    enum iccl_mpi_state state = module->state();
    if (state == ICCL_MPI_RUNNING)
        return infinicclSuccess;
    if (state == ICCL_MPI_FINALIZED)
        return iccl_fail(infinicclInvalidUsage,
                         "the program has called MPI_Finalize, and MPI cannot start again");
    int launched = launched_processes();
    if ((ranks > 1 || launched) && !launcher_suits(id))
        return iccl_fail(infinicclInvalidUsage,
                         "%s cannot start under this launcher; use srun --mpi=%s or its own "
                         "mpiexec, or choose the native backend",
                         title(id), id == ICCL_BACKEND_OMPI ? "pmix" : "pmi2");
    if (ranks && launched && ranks != launched)
        return iccl_fail(infinicclInvalidUsage,
                         "all %d processes of the job must start MPI together, but this "
                         "communicator has %d; call infinicclCommInitAll or MPI_Init first",
                         launched, ranks);
    if (iccl_program_must_start_mpi())
        return iccl_fail(infinicclInvalidUsage,
                         "MPI is needed now, but the program's own MPI_Init would then fail; call "
                         "that first, or link with -linfiniccl before the MPI library");
    return infinicclSuccess;
}

static void *settle(void *unused)
{
    finalize_may_hang = module->settle();
    return unused;
}

static void *finalize(void *unused)
{
    module->finalize();
    return unused;
}

/* These steps wait for every process. Only on another thread can that wait have an end. */
static bool ends_within(void *(*step)(void *), uint64_t timeout)
{
    pthread_t thread;
    time_t seconds = timeout ? 1 + (time_t)iccl_divide_up(timeout, ICCL_SECOND) : 0;
    return iccl_thread_start(&thread, "iccl-mpi-exit", step, NULL) &&
           iccl_thread_join(thread, seconds);
}

static void finalize_at_exit(int status, void *unused)
{
    (void)unused;
    if (status || abandoned || starter != getpid() || module->state() != ICCL_MPI_RUNNING)
        return;
    bool settled = ends_within(settle, exit_timeout);
    if (!settled || !ends_within(finalize, finalize_may_hang ? SETTLED_TIMEOUT : exit_timeout))
        iccl_log(ICCL_LOG_WARN, "leaving without MPI_Finalize, which %s",
                 settled && finalize_may_hang ? "hangs now and then in MPICH before 4.2"
                                              : "other ranks have not reached");
}

static int initialize(void)
{
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    int error = module->init();
    iccl_signals_restore(&guard);
    return error;
}

infinicclResult_t iccl_mpi_start(uint64_t timeout)
{
    int error = 0;
    pthread_mutex_lock(&lock);
    if (module->state() == ICCL_MPI_UNSTARTED && !(error = initialize())) {
        starter = getpid();
        exit_timeout = timeout;
        on_exit(finalize_at_exit, NULL);
    }
    pthread_mutex_unlock(&lock);
    return error ? iccl_fail(infinicclSystemError, "MPI_Init failed with code %d", error)
                 : infinicclSuccess;
}

bool iccl_mpi_started_by_us(void)
{
    return starter;
}

void iccl_mpi_abandon(void)
{
    abandoned = true;
}

infinicclResult_t iccl_mpi_fail(int error)
{
    char text[ICCL_MESSAGE_MAX / 2];
    module->describe(error, text, sizeof text);
    return iccl_fail(infinicclSystemError, "MPI reports: %s", text);
}

infinicclResult_t iccl_mpi_serve_program(const struct iccl_settings *settings)
{
    enum iccl_backend_id id = iccl_program_expects_mpi() ? iccl_mpi_present() : ICCL_BACKEND_AUTO;
    const struct iccl_mpi_module *mpi;
    if (!id)
        return infinicclSuccess;
    /* The program may never come to its MPI calls, so this is no reason to stop it. */
    if (iccl_mpi_load(id, &mpi) != infinicclSuccess ||
        iccl_mpi_check_start(id, 0) != infinicclSuccess) {
        iccl_log(ICCL_LOG_WARN, "the program uses MPI, which is not running: %s",
                 iccl_error_message());
        return infinicclSuccess;
    }
    return iccl_mpi_start(settings->timeout);
}
