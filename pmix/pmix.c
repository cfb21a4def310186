/*
 * The job of a launcher with a PMIx server. We are connected only from an exchange to the next
 * release: Open MPI 5 aborts if PMIx runs already, and Slurm kills a step whose client dies.
 *
 * When a client disconnects, the server drops its rank from the fence that the node's others may
 * have entered, whether ours, MPI's or the next program's. So they pass a barrier before our first
 * fence, and another once all have disconnected.
 */
#include <stdio.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/timer.h"
#include "pmix/barrier.h"
#include "pmix/connection.h"
#include "pmix/environment.h"
#include "pmix/modex.h"

/* All ranks have just ended the same exchange. */
#define LEAVING_TIMEOUT (30 * ICCL_SECOND)

static struct {
    struct iccl_boot boot;
    struct iccl_settings settings;
    pid_t pid;
    pmix_proc_t self;
    struct iccl_barrier barrier;
    bool entered; /* the barrier */
    bool proven;  /* a fence has ended, so every rank has PMIx */
    struct iccl_standby *standby;
    struct iccl_boot *fallback;
    infinicclResult_t failure; /* sticky: fences have no tag, so a later one would pair wrongly */
    char message[ICCL_MESSAGE_MAX];
} job;

static infinicclResult_t enter_barrier(uint64_t nap)
{
    infinicclResult_t result = iccl_barrier_enter(&job.barrier, nap);
    job.entered = result == infinicclSuccess;
    return result;
}

/* InProgress if a rank without PMIx waits at the rendezvous, so that `step` can never end. */
static infinicclResult_t await(infinicclResult_t (*step)(uint64_t nap), struct iccl_timer *timer,
                               uint64_t timeout)
{
    infinicclResult_t result;
    while ((result = step(iccl_timer_nap(timer))) == infinicclInProgress) {
        if (iccl_timer_expired(timer))
            return iccl_modex_fail_late(timeout);
        if (job.standby && iccl_standby_is_needed(job.standby))
            break;
    }
    return result;
}

/* A Get may cost a request to the server, so one rank of the node makes them for all. */
static infinicclResult_t collect(uint64_t timeout, struct iccl_blob **all)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    if (job.barrier.is_first || !iccl_barrier_receive(&job.barrier, job.boot.size, &timer, all))
        ICCL_TRY(iccl_modex_fetch(all));
    if (job.barrier.is_first)
        iccl_barrier_send(&job.barrier, *all, job.boot.size, &timer);
    iccl_modex_unstamp(*all);
    return infinicclSuccess;
}

/* InProgress if the ranks are to meet at the rendezvous instead. */
static infinicclResult_t exchange(struct iccl_blob mine, uint64_t timeout, struct iccl_blob **all)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    if (!job.entered) {
        /* A refusal can corrupt the server, so it is not provoked where there is another way. */
        if (job.standby && iccl_pmix_would_refuse())
            return infinicclInProgress;
        int local_size;
        infinicclResult_t result = iccl_pmix_connect(&job.boot, &job.self, &local_size);
        if (result != infinicclSuccess)
            return job.standby ? infinicclInProgress : result;
        ICCL_TRY(iccl_barrier_open(&job.barrier, iccl_pmix_server_key(), local_size));
    }
    ICCL_TRY(iccl_modex_publish(&job.self, job.boot.size, mine));
    if (!job.entered)
        ICCL_TRY(await(enter_barrier, &timer, timeout));
    ICCL_TRY(await(iccl_modex_fence, &timer, timeout));
    job.proven = true;
    return collect(timeout, all);
}

static void leave_pmix(void)
{
    iccl_pmix_disconnect();
    if (job.entered)
        iccl_barrier_leave(&job.barrier, LEAVING_TIMEOUT);
    iccl_barrier_close(&job.barrier);
    job.entered = false;
}

static infinicclResult_t fall_back(uint64_t timeout)
{
    iccl_log(job.boot.rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             "not every rank can use PMIx, so all meet at MASTER_ADDR");
    leave_pmix();
    ICCL_TRY(iccl_standby_join(job.standby, timeout, &job.fallback));
    job.boot.method = job.fallback->method;
    return infinicclSuccess;
}

static infinicclResult_t remember(infinicclResult_t result)
{
    job.failure = result;
    if (result != infinicclSuccess) {
        snprintf(job.message, sizeof job.message, "%s", iccl_error_message());
        iccl_barrier_close(&job.barrier);
    }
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
    if (!job.fallback) {
        if (!job.proven)
            job.standby = iccl_standby_open(&job.settings, boot);
        infinicclResult_t result = exchange(mine, timeout, all);
        if (result == infinicclInProgress)
            result = fall_back(timeout);
        iccl_standby_close(job.standby);
        job.standby = NULL;
        ICCL_TRY(remember(result));
    }
    return job.fallback ? job.fallback->allgather(job.fallback, mine, timeout, all)
                        : infinicclSuccess;
}

/* After a failure we stay until exit, so that the others can still learn who had come. */
static void release(struct iccl_boot *boot)
{
    if ((job.entered || boot->size == 1) && job.pid == getpid() && job.failure == infinicclSuccess)
        leave_pmix();
}

static void close_nothing(struct iccl_boot *boot)
{
    (void)boot;
}

infinicclResult_t iccl_boot_open_pmix(const struct iccl_settings *settings, struct iccl_boot **boot)
{
    *boot = NULL;
    if (!iccl_boot_pmix_job()) {
        iccl_log(ICCL_LOG_DEBUG, "no PMIx: PMIX_NAMESPACE is not set, or is another step's");
        return infinicclSuccess;
    }
    struct iccl_boot found = {
        .method = "PMIx", .allgather = allgather, .release = release, .close = close_nothing};
    bool known = iccl_pmix_read_variables(&found);
    if (iccl_boot_variable("TORCHELASTIC_RUN_ID") || (known && iccl_boot_is_outer(found.size))) {
        iccl_log(ICCL_LOG_DEBUG, "no PMIx: its ranks are the launchers that have started us");
        return infinicclSuccess;
    }
    if (!job.pid) {
        job.pid = getpid();
        job.boot = found;
        job.settings = *settings;
        /* Only the server can tell, and no barrier is at hand: this stays to the first release. */
        if (!known)
            remember(iccl_pmix_connect(&job.boot, &job.self, &(int){0}));
    }
    ICCL_TRY(check_usable());
    *boot = &job.boot;
    return infinicclSuccess;
}
