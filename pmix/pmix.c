/* The job as the launcher's PMIx server knows it. */
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/thread.h"
#include "pmix/common.h"

/*
 * One per process, never torn down before exit: PMIx can hang if it is initialised again, and it
 * may call back long after we stopped waiting.
 */
static struct {
    struct iccl_boot boot;
    pmix_proc_t self;
    pid_t pid;
    bool tried;
    unsigned round;
    infinicclResult_t failure; /* sticky: fences have no tag, so a later one would pair wrongly */
    char message[ICCL_MESSAGE_MAX];

    /* Shared with PMIx's thread. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int fences, lookups; /* pending */
    pmix_status_t fence_status;
    bool *arrived; /* by rank; only after a failure */
} job = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static infinicclResult_t check(pmix_status_t status, const char *call)
{
    if (status == PMIX_SUCCESS)
        return infinicclSuccess;
    return iccl_fail(infinicclSystemError, "%s failed: %s", call, PMIx_Error_string(status));
}

static pmix_proc_t process_of(pmix_rank_t rank)
{
    pmix_proc_t process = job.self;
    process.rank = rank;
    return process;
}

static void release(pmix_value_t *value)
{
    if (value)
        PMIX_VALUE_RELEASE(value);
}

/* Call with the mutex held. False after the time-out. */
static bool await_zero(const int *pending, uint64_t timeout)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    while (*pending && !iccl_timer_expired(&timer)) {
        struct timespec until = iccl_timespec(iccl_now() + iccl_timer_nap(&timer));
        pthread_cond_clockwait(&job.changed, &job.mutex, CLOCK_MONOTONIC, &until);
    }
    return !*pending;
}

static void fence_done(pmix_status_t status, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&job.mutex);
    job.fence_status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    job.fences--;
    pthread_cond_signal(&job.changed);
    pthread_mutex_unlock(&job.mutex);
}

/* PMIX_TIMEOUT will not do: Slurm ignores it between nodes. False after the time-out. */
static bool fence(uint64_t timeout, pmix_status_t *status)
{
    static pmix_info_t collect;
    static pmix_proc_t everyone;
    bool yes = true;
    PMIX_INFO_LOAD(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    everyone = process_of(PMIX_RANK_WILDCARD);
    pthread_mutex_lock(&job.mutex);
    job.fences++;
    pthread_mutex_unlock(&job.mutex);
    pmix_status_t started = PMIx_Fence_nb(&everyone, 1, &collect, 1, fence_done, NULL);
    if (started != PMIX_SUCCESS)
        fence_done(started, NULL);
    pthread_mutex_lock(&job.mutex);
    bool done = await_zero(&job.fences, timeout);
    *status = job.fence_status;
    pthread_mutex_unlock(&job.mutex);
    return done;
}

static void lookup_done(pmix_status_t status, pmix_value_t *value, void *arrived)
{
    (void)value;
    pthread_mutex_lock(&job.mutex);
    *(bool *)arrived = status == PMIX_SUCCESS;
    job.lookups--;
    pthread_cond_signal(&job.changed);
    pthread_mutex_unlock(&job.mutex);
}

static bool is_missing(const void *unused, int rank)
{
    (void)unused;
    return rank != job.boot.rank && !job.arrived[rank];
}

/* A fence does not say whom it lacks, but a rank that has come has published this round's key. */
static bool list_missing(const char *key, char list[ICCL_RANK_LIST_MAX])
{
    int size = job.boot.size;
    job.arrived = calloc((size_t)size, sizeof *job.arrived);
    if (!job.arrived)
        return false;
    job.lookups = size;
    for (int rank = 0; rank < size; rank++) {
        pmix_proc_t process = process_of((pmix_rank_t)rank);
        pmix_status_t status = PMIx_Get_nb(&process, key, NULL, 0, lookup_done, &job.arrived[rank]);
        if (status != PMIX_SUCCESS)
            lookup_done(status, NULL, &job.arrived[rank]);
    }
    pthread_mutex_lock(&job.mutex);
    await_zero(&job.lookups, ICCL_BOOT_INQUIRY);
    int count = iccl_ranks_list(size, is_missing, NULL, list);
    pthread_mutex_unlock(&job.mutex);
    return count > 0;
}

static infinicclResult_t await_all(const char *key, uint64_t timeout)
{
    pmix_status_t status;
    bool done = fence(timeout, &status);
    if (done && status == PMIX_SUCCESS)
        return infinicclSuccess;
    char list[ICCL_RANK_LIST_MAX];
    const char *missing = list_missing(key, list) ? list : "a rank that PMIx cannot name";
    if (!done)
        return iccl_boot_fail_late(missing, timeout);
    return iccl_fail(infinicclRemoteError,
                     "PMIx stopped waiting for %s (%s); see the output there, or under Slurm "
                     "raise SLURM_PMIX_TIMEOUT",
                     missing, PMIx_Error_string(status));
}

/* A byte is added because PMIx treats an empty object as no value. */
static infinicclResult_t publish(const char *key, struct iccl_blob mine)
{
    char *padded = calloc(1, mine.bytes + 1);
    if (!padded)
        return iccl_fail_memory();
    if (mine.bytes)
        memcpy(padded, mine.data, mine.bytes);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {padded, mine.bytes + 1}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    free(padded);
    ICCL_TRY(check(status, "PMIx_Put"));
    return check(PMIx_Commit(), "PMIx_Commit");
}

static infinicclResult_t fetch(const char *key, int rank, pmix_value_t **value,
                               struct iccl_blob *blob)
{
    pmix_proc_t process = process_of((pmix_rank_t)rank);
    pmix_status_t status = PMIx_Get(&process, key, NULL, 0, value);
    if (status != PMIX_SUCCESS || (*value)->type != PMIX_BYTE_OBJECT || !(*value)->data.bo.size)
        return iccl_fail(infinicclRemoteError,
                         "PMIx has no data from rank %d (%s); it may have left, or the ranks call "
                         "MPI and this library in different orders",
                         rank, PMIx_Error_string(status));
    *blob = (struct iccl_blob){(*value)->data.bo.bytes, (*value)->data.bo.size - 1};
    return infinicclSuccess;
}

static infinicclResult_t fetch_all(const char *key, struct iccl_blob **all)
{
    int size = job.boot.size;
    pmix_value_t **values = calloc((size_t)size, sizeof *values);
    struct iccl_blob *blobs = calloc((size_t)size, sizeof *blobs);
    infinicclResult_t result = values && blobs ? infinicclSuccess : iccl_fail_memory();
    for (int rank = 0; result == infinicclSuccess && rank < size; rank++)
        result = fetch(key, rank, &values[rank], &blobs[rank]);
    if (result == infinicclSuccess)
        result = iccl_blobs_copy(blobs, size, all);
    for (int rank = 0; values && rank < size; rank++)
        release(values[rank]);
    free(values);
    free(blobs);
    return result;
}

static infinicclResult_t run_round(struct iccl_blob mine, uint64_t timeout, struct iccl_blob **all)
{
    /* A key that was used before may be answered from a cache. */
    static pmix_key_t key;
    snprintf(key, sizeof key, "iccl.%u", job.round++);
    ICCL_TRY(publish(key, mine));
    ICCL_TRY(await_all(key, timeout));
    return fetch_all(key, all);
}

static infinicclResult_t remember(infinicclResult_t result)
{
    job.failure = result;
    if (result != infinicclSuccess)
        snprintf(job.message, sizeof job.message, "%s", iccl_error_message());
    return result;
}

static infinicclResult_t check_usable(void)
{
    if (job.pid != getpid())
        return iccl_fail(infinicclInvalidUsage, "a forked child cannot act for its parent's rank");
    if (job.failure != infinicclSuccess)
        return iccl_fail(job.failure, "%s", job.message);
    return infinicclSuccess;
}

static infinicclResult_t allgather(struct iccl_boot *boot, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all)
{
    *all = NULL;
    ICCL_TRY(check_usable());
    ICCL_TRY(iccl_blob_check(mine, ICCL_BLOB_LIMIT));
    if (boot->size == 1)
        return iccl_blobs_copy(&mine, 1, all);
    return remember(run_round(mine, timeout, all));
}

static void close_nothing(struct iccl_boot *boot)
{
    (void)boot;
}

/* Slurm kills the step if a client exits without this. */
static void finalize(void)
{
    if (job.pid == getpid())
        PMIx_Finalize(NULL, 0);
}

/* NULL unless the launcher gave a value of that type. */
static pmix_value_t *job_value(pmix_rank_t rank, const char *key, pmix_data_type_t type)
{
    pmix_proc_t process = process_of(rank);
    pmix_value_t *value = NULL;
    if (PMIx_Get(&process, key, NULL, 0, &value) == PMIX_SUCCESS && value->type == type)
        return value;
    release(value);
    return NULL;
}

static infinicclResult_t describe(struct iccl_boot *boot)
{
    pmix_value_t *size = job_value(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
    pmix_value_t *local = job_value(job.self.rank, PMIX_LOCAL_RANK, PMIX_UINT16);
    pmix_value_t *node = job_value(job.self.rank, PMIX_HOSTNAME, PMIX_STRING);
    infinicclResult_t result = infinicclSuccess;
    if (!size || !local || job.self.rank >= size->data.uint32) {
        result = iccl_fail(infinicclSystemError,
                           "the launcher's PMIx server gave no job size or no local rank");
    } else if (size->data.uint32 > ICCL_RANKS_MAX) {
        result = iccl_fail(infinicclNotSupported, "the job has %u ranks; the limit is %d",
                           size->data.uint32, ICCL_RANKS_MAX);
    } else {
        *boot = (struct iccl_boot){.method = "PMIx",
                                   .rank = (int)job.self.rank,
                                   .size = (int)size->data.uint32,
                                   .local_rank = local->data.uint16,
                                   .allgather = allgather,
                                   .close = close_nothing};
        if (node && node->data.string)
            snprintf(boot->node, sizeof boot->node, "%s", node->data.string);
        else
            iccl_boot_node_name(boot->node);
    }
    release(size);
    release(local);
    release(node);
    return result;
}

static infinicclResult_t connect_to_server(void)
{
    job.tried = true;
    job.pid = getpid();
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    pmix_status_t status = PMIx_Init(&job.self, NULL, 0);
    iccl_signals_restore(&guard);
    if (status != PMIX_SUCCESS)
        return iccl_fail(infinicclSystemError,
                         "PMIX_NAMESPACE is set, but the launcher's PMIx server cannot be reached "
                         "(%s); unset it if it is left from another job, and in a container mount "
                         "the server's folder",
                         PMIx_Error_string(status));
    atexit(finalize);
    return describe(&job.boot);
}

infinicclResult_t iccl_boot_open_pmix(const struct iccl_settings *settings, struct iccl_boot **boot)
{
    (void)settings;
    *boot = NULL;
    if (!iccl_boot_variable("PMIX_NAMESPACE")) {
        iccl_log(ICCL_LOG_DEBUG, "no PMIx: PMIX_NAMESPACE is not set");
        return infinicclSuccess;
    }
    if (iccl_boot_variable("TORCHELASTIC_RUN_ID")) {
        iccl_log(ICCL_LOG_DEBUG, "no PMIx: its ranks are torchrun's, and we are their children");
        return infinicclSuccess;
    }
    if (!job.tried)
        remember(connect_to_server());
    ICCL_TRY(check_usable());
    *boot = &job.boot;
    return infinicclSuccess;
}
