#include "lib/job.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "lib/create.h"
#include "lib/handles.h"
#include "lib/loop.h"
#include "lib/progress.h"
#include "lib/registry.h"
#include "lib/report.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Kept after Finalize, since a rendezvous serves only once. Set before `depth` rises. */
static struct iccl_boot *job;
static atomic_int depth;

static infinicclResult_t check_started(void)
{
    return depth ? infinicclSuccess : iccl_fail(infinicclInvalidUsage, "call infinicclInit first");
}

infinicclResult_t iccl_job_lock(struct iccl_boot **boot)
{
    ICCL_TRY(check_started());
    pthread_mutex_lock(&lock);
    *boot = job;
    return infinicclSuccess;
}

void iccl_job_unlock(void)
{
    iccl_boot_release(job);
    pthread_mutex_unlock(&lock);
}

/* Only ranks that meet through the launcher's variables wait here. */
static infinicclResult_t open_job(const struct iccl_settings *settings)
{
    struct iccl_record *record = NULL;
    int rank, size;
    if (iccl_text_to_int(getenv("WORLD_SIZE"), 1, ICCL_RANKS_MAX, &size) &&
        iccl_text_to_int(getenv("RANK"), 0, size - 1, &rank))
        record = iccl_record_open(ICCL_RECORD_INIT, rank, size, NULL);
    infinicclResult_t result = iccl_registry_open_job(settings, &job);
    iccl_record_close(record);
    return result;
}

/* InfiniCCL 0.1's examples select the GPU by this after Init, under any launcher. */
static void offer_local_rank(int rank)
{
    static const char *const lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        "HIP_VISIBLE_DEVICES",  "MACA_VISIBLE_DEVICES",
                                        "MUSA_VISIBLE_DEVICES", "MLU_VISIBLE_DEVICES"};
    for (size_t i = 0; i < ICCL_LENGTH(lists); i++) {
        const char *list = getenv(lists[i]);
        int count = 1;
        for (const char *at = list; at && *at; at++)
            count += *at == ',';
        if (list && *list)
            rank %= count;
    }
    char text[16];
    snprintf(text, sizeof text, "%d", rank);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", text, 0);
}

infinicclResult_t infinicclInit(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct iccl_settings settings;
    pthread_mutex_lock(&lock);
    infinicclResult_t result = iccl_comm_settings(&settings);
    if (result == infinicclSuccess && !job && (result = open_job(&settings)) == infinicclSuccess)
        offer_local_rank(job->local_rank);
    depth += result == infinicclSuccess;
    pthread_mutex_unlock(&lock);
    return iccl_report(result, __func__, -1);
}

/* The handle stays, so that a later call on it can say what went wrong. */
static void end_with_job(infinicclComm_t handle)
{
    struct iccl_comm *comm = iccl_handle_pin(handle);
    if (!comm)
        return;
    bool ends = comm->ends_with_job;
    iccl_handle_unpin();
    if (!ends || !(comm = iccl_handle_enter(handle)))
        return;
    iccl_loop_drain(comm);
    iccl_handle_pin(handle);
    struct iccl_backend *backend = comm->backend;
    comm->backend = NULL;
    iccl_handle_unpin();
    iccl_comm_close(comm, backend);
    iccl_handle_leave(handle);
    /* From outside, as it may join the progress thread, where a callback may wait to enter. */
    if (backend)
        iccl_progress_remove_comm();
}

infinicclResult_t infinicclFinalize(void)
{
    pthread_mutex_lock(&lock);
    /* One too many is harmless, but not one before any Init. */
    infinicclResult_t result = job ? infinicclSuccess : check_started();
    if (depth && --depth == 0)
        for (infinicclComm_t it = iccl_handle_next(NULL); it; it = iccl_handle_next(it))
            end_with_job(it);
    pthread_mutex_unlock(&lock);
    return iccl_report(result, __func__, -1);
}

infinicclResult_t infinicclGetRank(int *rank)
{
    ICCL_REQUIRE(rank);
    ICCL_TRY(iccl_report(check_started(), __func__, -1));
    *rank = job->rank;
    return infinicclSuccess;
}

infinicclResult_t infinicclGetSize(int *size)
{
    ICCL_REQUIRE(size);
    ICCL_TRY(iccl_report(check_started(), __func__, -1));
    *size = job->size;
    return infinicclSuccess;
}

infinicclResult_t infinicclGetLocalRank(int *rank)
{
    ICCL_REQUIRE(rank);
    ICCL_TRY(iccl_report(check_started(), __func__, -1));
    *rank = job->local_rank;
    return infinicclSuccess;
}
