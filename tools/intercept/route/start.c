/* The router's start and its table. This folder is built once for each MPI's ABI. */
#include <sched.h>
#include <stdlib.h>

#include "common/settings/task.h"
#include "common/util/clock.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "tools/intercept/arity.h"
#include "tools/intercept/route/route.h"
#include "tools/intercept/route/types.h"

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
ICCL_MPI_CALLS(X)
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
    if (rank == 0)
        iccl_log(ICCL_LOG_INFO, "intercepting " TITLE ", whose collectives %s",
                 *routes ? "run through libinfiniccl" : "are only traced");
    return *routes ? call_the_roll(settings->timeout) : infinicclSuccess;
}

static int start(void)
{
    struct iccl_settings settings;
    bool routes;
    iccl_types_start();
    if (decide(&settings, &routes) == infinicclSuccess)
        return routes ? iccl_links_start(&settings) : MPI_SUCCESS;
    iccl_log(ICCL_LOG_ERROR, "MPI_Init: %s", iccl_error_message());
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
}

static size_t bytes_of(int count, iccl_word handle)
{
    MPI_Datatype type = (MPI_Datatype)handle; /* NOLINT(performance-no-int-to-ptr) */
    const struct iccl_named_type *named = iccl_type_find(type);
    MPI_Count size = named ? named->size : 0;
    if (count <= 0)
        return 0;
    if (!named && !iccl_type_is_null(type))
        PMPI_Type_size_x(type, &size);
    return (size_t)count * size;
}

#define X(name, count, bytes) .name = iccl_route_##name,
ICCL_EXPORTED const struct iccl_router iccl_router = {
    .start = start,
    .bytes = bytes_of,
    .in_place = MPI_IN_PLACE, /* NOLINT(performance-no-int-to-ptr) */
    ICCL_MPI_ROUTED(X)};
