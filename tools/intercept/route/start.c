/* The router's start and its table. This folder is built once for each MPI's ABI. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/settings/task.h"
#include "common/util/clock.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "tools/intercept/arity.h"
#include "tools/intercept/route/collectives.h"
#include "tools/intercept/route/fallback.h"
#include "tools/intercept/route/held.h"
#include "tools/intercept/route/request.h"

#ifdef OPEN_MPI
#define OWN_BACKEND ICCL_BACKEND_OMPI
#define TITLE "Open MPI"
#define SRUN_TYPE "pmix"
#else
#define OWN_BACKEND ICCL_BACKEND_MPICH
#define TITLE "MPICH"
#define SRUN_TYPE "pmi2"
#endif

/* Ranks leave MPI_Init at nearly the same time. */
#define LONGEST_ROLL_CALL (120 * ICCL_SECOND)

#define X(name, count, bytes) ICCL_CHECK_ARITY(PMPI_##name, count)
ICCL_MPI_STARTS(X)
ICCL_MPI_CONSTRUCTORS(X)
ICCL_MPI_TRACED_HOOKS(X)
ICCL_MPI_QUIET_HOOKS(X)
ICCL_MPI_TRACED(X)
#undef X
#define X(name, immediate, count, ...) ICCL_CHECK_ARITY(PMPI_##name, count)
ICCL_MPI_COLLECTIVES(X)
#undef X

/* Under a launcher that it does not understand, MPICH takes each task for a whole job. */
static void warn_if_alone(void)
{
    int tasks = iccl_task_count();
    if (iccl_text_to_int(getenv("SLURM_STEP_NUM_TASKS"), 2, INT32_MAX, &tasks) || tasks > 1)
        iccl_log(ICCL_LOG_WARN,
                 "the step has %d tasks, but " TITLE " runs this one as a job of its own; add "
                 "--mpi=" SRUN_TYPE
                 " to srun, and let a container keep the SLURM_ and PMI variables",
                 tasks);
}

/* Nonblocking, so that it can end, and cannot match a blocking call of a rank that runs without us.
 */
static infinicclResult_t call_the_roll(uint64_t timeout)
{
    uint64_t deadline =
        iccl_now() + (timeout && timeout < LONGEST_ROLL_CALL ? timeout : LONGEST_ROLL_CALL);
    MPI_Request request;
    int done = 0;
    PMPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (iccl_now() >= deadline)
            return iccl_fail(infinicclRemoteError,
                             "some ranks are not intercepted; every rank needs --iccl-intercept, "
                             "the same backend, and a dynamically linked MPI");
        sched_yield();
    }
    return infinicclSuccess;
}

static infinicclResult_t decide(struct iccl_settings *settings, bool *routes)
{
    ICCL_TRY(iccl_settings_load(settings));
    iccl_log_set_level(settings->log);
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size == 1)
        warn_if_alone();
    bool by_mpi = settings->backend == ICCL_BACKEND_OMPI || settings->backend == ICCL_BACKEND_MPICH;
    if (by_mpi && settings->backend != OWN_BACKEND)
        return iccl_fail(infinicclInvalidUsage,
                         "the program uses " TITLE ", so it cannot have --iccl-backend=%s; choose "
                         "native or %s",
                         iccl_backend_names[settings->backend], iccl_backend_names[OWN_BACKEND]);
    *routes = !by_mpi && size > 1;
    if (!*routes)
        iccl_links_refuse(by_mpi ? "--iccl-backend names the program's MPI" : "job of one rank");
    if (rank == 0)
        iccl_log(ICCL_LOG_INFO, "intercepting " TITLE ", whose collectives %s",
                 *routes ? "run through libinfiniccl" : "are only traced");
    return *routes ? call_the_roll(settings->timeout) : infinicclSuccess;
}

/*
 * From release 5, Open MPI's Fortran bindings take the request of a collective with arrays for one
 * of its own kind, and write into it.
 */
static bool fortran_edits_requests(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    PMPI_Get_library_version(version, &length);
    return OWN_BACKEND == ICCL_BACKEND_OMPI &&
           strtol(version + strcspn(version, "0123456789"), NULL, 10) >= 5;
}

static int start(bool has_fortran)
{
    struct iccl_settings settings;
    bool routes;
    iccl_types_start();
    if (decide(&settings, &routes) == infinicclSuccess)
        return routes ? iccl_links_start(&settings, has_fortran && fortran_edits_requests())
                      : MPI_SUCCESS;
    iccl_log(ICCL_LOG_ERROR, "MPI_Init: %s", iccl_error_message());
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
}

/* A bad setting is reported at the start. */
static bool traces(void)
{
    struct iccl_settings settings;
    return iccl_settings_load(&settings) == infinicclSuccess &&
           (strcmp(settings.profile, "none") != 0 || strcmp(settings.monitor, "none") != 0);
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static void adopt(iccl_word parent, iccl_word made)
{
    iccl_link_adopt((MPI_Comm)parent, *(MPI_Comm *)made);
}

static size_t bytes_of(int64_t count, iccl_word type)
{
    struct iccl_shape shape;
    return count > 0 && iccl_type_study((MPI_Datatype)type, &shape) ? count * shape.size : 0;
}

#define INSTEAD(name, ...) .instead_of_##name = iccl_fallback_##name,
#define X(name, ...) .name = iccl_route_##name,
ICCL_EXPORTED const struct iccl_router iccl_router = {.traces = traces,
                                                      .start = start,
                                                      .adopt = adopt,
                                                      .bytes = bytes_of,
                                                      .in_place = MPI_IN_PLACE,
                                                      .narrow = iccl_fallback_narrow,
                                                      ICCL_MPI_NEW_HOOKS(INSTEAD) ICCL_MPI_HOOKS(X)
                                                          ICCL_MPI_COLLECTIVES(X)};
/* NOLINTEND(performance-no-int-to-ptr) */
