#include "pmix/modex.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "pmix/connection.h"
#include "pmix/socket.h"

static struct {
    pmix_proc_t self;
    int size;
    unsigned rounds;
    pmix_key_t key;
    bool fenced; /* in this round */
    /*
     * A Get brings all of a rank's keys into a cache, those of the task's earlier programs too. So
     * each blob ends with a stamp of its process, and later keys have a hash of the first stamps.
     */
    uint64_t salt;

    /* Shared with PMIx's thread. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int fences, lookups; /* pending */
    pmix_status_t fence_status;
    bool *arrived; /* by rank; only after a failure */
} modex = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static infinicclResult_t check(pmix_status_t status, const char *call)
{
    if (status == PMIX_SUCCESS)
        return infinicclSuccess;
    return iccl_fail(infinicclSystemError, "%s failed: %s", call, PMIx_Error_string(status));
}

static pmix_proc_t process_of(pmix_rank_t rank)
{
    pmix_proc_t process = modex.self;
    process.rank = rank;
    return process;
}

infinicclResult_t iccl_modex_publish(const pmix_proc_t *self, int size, struct iccl_blob mine)
{
    if (!modex.rounds) {
        modex.self = *self;
        modex.size = size;
    }
    modex.fenced = false;
    snprintf(modex.key, sizeof modex.key, "iccl.%" PRIx64 ".%u", modex.salt, modex.rounds++);
    const uint64_t stamp = iccl_socket_process();
    char *stamped = malloc(mine.bytes + sizeof stamp);
    if (!stamped)
        return iccl_fail_memory();
    if (mine.bytes)
        memcpy(stamped, mine.data, mine.bytes);
    memcpy(stamped + mine.bytes, &stamp, sizeof stamp);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT,
                          .data.bo = {stamped, mine.bytes + sizeof stamp}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, modex.key, &value);
    free(stamped);
    ICCL_TRY(check(status, "PMIx_Put"));
    return check(PMIx_Commit(), "PMIx_Commit");
}

/* Call with the mutex held. */
static bool await_zero(const int *pending, uint64_t patience)
{
    struct timespec until = iccl_timespec(iccl_now() + patience);
    while (*pending &&
           pthread_cond_clockwait(&modex.changed, &modex.mutex, CLOCK_MONOTONIC, &until) == 0)
        continue;
    return !*pending;
}

static void lookup_done(pmix_status_t status, pmix_value_t *value, void *arrived)
{
    (void)value;
    pthread_mutex_lock(&modex.mutex);
    *(bool *)arrived = status == PMIX_SUCCESS;
    modex.lookups--;
    pthread_cond_signal(&modex.changed);
    pthread_mutex_unlock(&modex.mutex);
}

static bool is_missing(const void *unused, int rank)
{
    (void)unused;
    return rank != (int)modex.self.rank && !modex.arrived[rank];
}

/* A fence does not say whom it lacks, but a rank that has come has published this round's key. */
static const char *list_missing(char list[ICCL_RANK_LIST_MAX])
{
    static const char unknown[] = "a rank that PMIx cannot name";
    modex.arrived = calloc((size_t)modex.size, sizeof *modex.arrived);
    if (!modex.arrived)
        return unknown;
    modex.lookups = modex.size;
    for (int rank = 0; rank < modex.size; rank++) {
        pmix_proc_t process = process_of((pmix_rank_t)rank);
        pmix_status_t status =
            PMIx_Get_nb(&process, modex.key, NULL, 0, lookup_done, &modex.arrived[rank]);
        if (status != PMIX_SUCCESS)
            lookup_done(status, NULL, &modex.arrived[rank]);
    }
    pthread_mutex_lock(&modex.mutex);
    await_zero(&modex.lookups, ICCL_BOOT_INQUIRY);
    int count = iccl_ranks_list(modex.size, is_missing, NULL, list);
    pthread_mutex_unlock(&modex.mutex);
    return count ? list : unknown;
}

infinicclResult_t iccl_modex_fail_late(uint64_t timeout)
{
    char list[ICCL_RANK_LIST_MAX];
    return iccl_boot_fail_late(list_missing(list), timeout);
}

static void end_fence(pmix_status_t status)
{
    pthread_mutex_lock(&modex.mutex);
    modex.fence_status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    modex.fences--;
    pthread_cond_signal(&modex.changed);
    pthread_mutex_unlock(&modex.mutex);
}

static void fence_done(pmix_status_t status, void *unused)
{
    (void)unused;
    iccl_pmix_prepare_to_leave();
    end_fence(status);
}

/* It has no PMIX_TIMEOUT: Slurm ignores that between nodes. */
static void start_fence(void)
{
    static pmix_info_t collect;
    static pmix_proc_t everyone;
    bool yes = true;
    PMIX_INFO_LOAD(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    everyone = process_of(PMIX_RANK_WILDCARD);
    modex.fenced = true;
    pthread_mutex_lock(&modex.mutex);
    modex.fences++;
    pthread_mutex_unlock(&modex.mutex);
    pmix_status_t started = PMIx_Fence_nb(&everyone, 1, &collect, 1, fence_done, NULL);
    if (started != PMIX_SUCCESS)
        end_fence(started);
}

infinicclResult_t iccl_modex_fence(uint64_t nap)
{
    if (!modex.fenced)
        start_fence();
    pthread_mutex_lock(&modex.mutex);
    bool done = await_zero(&modex.fences, nap);
    pmix_status_t status = modex.fence_status;
    pthread_mutex_unlock(&modex.mutex);
    if (!done || status == PMIX_SUCCESS)
        return done ? infinicclSuccess : infinicclInProgress;
    char list[ICCL_RANK_LIST_MAX];
    return iccl_fail(infinicclRemoteError,
                     "PMIx stopped waiting for %s (%s); see the output there, or under Slurm "
                     "raise SLURM_PMIX_TIMEOUT",
                     list_missing(list), PMIx_Error_string(status));
}

static infinicclResult_t fetch(int rank, pmix_value_t **value, struct iccl_blob *blob)
{
    pmix_proc_t process = process_of((pmix_rank_t)rank);
    pmix_status_t status = PMIx_Get(&process, modex.key, NULL, 0, value);
    if (status != PMIX_SUCCESS || (*value)->type != PMIX_BYTE_OBJECT ||
        (*value)->data.bo.size < sizeof(uint64_t))
        return iccl_fail(infinicclRemoteError,
                         "PMIx has no data from rank %d (%s); it may have left, or the ranks call "
                         "MPI and this library in different orders",
                         rank, PMIx_Error_string(status));
    *blob = (struct iccl_blob){(*value)->data.bo.bytes, (*value)->data.bo.size};
    return infinicclSuccess;
}

infinicclResult_t iccl_modex_fetch(struct iccl_blob **all)
{
    pmix_value_t **values = calloc((size_t)modex.size, sizeof *values);
    struct iccl_blob *blobs = calloc((size_t)modex.size, sizeof *blobs);
    infinicclResult_t result = values && blobs ? infinicclSuccess : iccl_fail_memory();
    for (int rank = 0; result == infinicclSuccess && rank < modex.size; rank++)
        result = fetch(rank, &values[rank], &blobs[rank]);
    if (result == infinicclSuccess)
        result = iccl_blobs_copy(blobs, modex.size, all);
    for (int rank = 0; values && rank < modex.size; rank++)
        if (values[rank])
            PMIX_VALUE_RELEASE(values[rank]);
    free(values);
    free(blobs);
    return result;
}

void iccl_modex_unstamp(struct iccl_blob *all)
{
    for (struct iccl_blob *blob = all; blob < all + modex.size; blob++) {
        blob->bytes -= sizeof(uint64_t);
        if (modex.rounds == 1)
            modex.salt =
                iccl_hash(modex.salt, (const char *)blob->data + blob->bytes, sizeof(uint64_t));
    }
}
