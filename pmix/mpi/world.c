/* MPI_COMM_WORLD as the job: that of a running MPI, or of MPICH under a launcher that speaks PMI.
 */
#include <stdlib.h>
#include <string.h>

#include "common/util/log.h"
#include "common/util/timer.h"
#include "pmix/common.h"
#include "pmix/mpi/transfers.h"

#define PAUSE (50 * ICCL_MICROSECOND)

static struct {
    struct iccl_boot boot;
    struct iccl_transfers transfers;
    bool failed;
} job;

static bool is_set(const void *flags, int rank)
{
    return ((const bool *)flags)[rank];
}

static infinicclResult_t fail_late(uint64_t timeout)
{
    char list[ICCL_RANK_LIST_MAX];
    bool *late = calloc(job.boot.size, sizeof *late);
    if (!late)
        return iccl_fail_memory();
    iccl_transfers_awaited(&job.transfers, late);
    iccl_ranks_list(job.boot.size, is_set, late, list);
    free(late);
    return iccl_boot_fail_late(list, timeout);
}

/* Unlike MPI_Iallgather, single messages tell who is late. */
static infinicclResult_t swap(struct iccl_blob mine, const struct iccl_blob *places,
                              uint64_t timeout)
{
    for (int rank = 0; rank < job.boot.size; rank++) {
        ICCL_TRY(iccl_transfers_receive(&job.transfers, (void *)places[rank].data,
                                        places[rank].bytes, rank, 0));
        ICCL_TRY(iccl_transfers_send(&job.transfers, mine.data, mine.bytes, rank, 0));
    }
    for (struct iccl_timer timer = iccl_timer_start(timeout);; iccl_sleep(PAUSE)) {
        bool moved;
        infinicclResult_t result = iccl_transfers_poll(&job.transfers, &moved);
        if (result != infinicclInProgress)
            return result;
        if (iccl_timer_expired(&timer))
            return fail_late(timeout);
    }
}

static infinicclResult_t gather(struct iccl_blob mine, uint64_t timeout, struct iccl_blob *blobs,
                                size_t *sizes, char **data)
{
    size_t total = 0;
    for (int rank = 0; rank < job.boot.size; rank++)
        blobs[rank] = (struct iccl_blob){&sizes[rank], sizeof *sizes};
    ICCL_TRY(swap((struct iccl_blob){&mine.bytes, sizeof mine.bytes}, blobs, timeout));
    for (int rank = 0; rank < job.boot.size; rank++)
        total += sizes[rank];
    char *next = *data = malloc(total + 1);
    if (!next)
        return iccl_fail_memory();
    for (int rank = 0; rank < job.boot.size; next += sizes[rank++])
        blobs[rank] = (struct iccl_blob){next, sizes[rank]};
    return swap((struct iccl_blob){mine.bytes ? mine.data : "", mine.bytes}, blobs, timeout);
}

static infinicclResult_t allgather(struct iccl_boot *boot, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all)
{
    *all = NULL;
    ICCL_TRY(iccl_blob_check(mine, ICCL_BLOB_LIMIT));
    if (job.failed || job.transfers.mpi->state() != ICCL_MPI_RUNNING)
        return iccl_fail(infinicclInvalidUsage, "the ranks meet through MPI, which %s",
                         job.failed ? "has failed before" : "the program has finalized");
    struct iccl_blob *blobs = calloc(boot->size, sizeof *blobs);
    size_t *sizes = calloc(boot->size, sizeof *sizes);
    char *data = NULL;
    infinicclResult_t result =
        blobs && sizes ? gather(mine, timeout, blobs, sizes, &data) : iccl_fail_memory();
    job.failed = result != infinicclSuccess;
    if (job.failed) {
        iccl_transfers_drop(&job.transfers);
        iccl_mpi_abandon();
    } else {
        result = iccl_blobs_copy(blobs, boot->size, all);
    }
    free(data);
    free(sizes);
    free(blobs);
    return result;
}

static void close_nothing(struct iccl_boot *boot)
{
    (void)boot;
}

static infinicclResult_t join_world(const struct iccl_mpi_module *mpi, uint64_t timeout)
{
    struct iccl_mpi_world world = mpi->world();
    int *ranks = calloc(world.size, sizeof *ranks);
    if (!ranks)
        return iccl_fail_memory();
    for (int rank = 0; rank < world.size; rank++)
        ranks[rank] = rank;
    job.transfers.mpi = mpi;
    int error = mpi->join(ranks, world.size, 0, &job.transfers.comm);
    free(ranks);
    ICCL_TRY(iccl_mpi_check(error));

    job.boot = (struct iccl_boot){.method = "MPI",
                                  .rank = world.rank,
                                  .size = world.size,
                                  .allgather = allgather,
                                  .close = close_nothing};
    iccl_boot_node_name(job.boot.node);
    struct iccl_blob node = {job.boot.node, strlen(job.boot.node) + 1}, *nodes;
    ICCL_TRY(allgather(&job.boot, node, timeout, &nodes));
    for (int rank = 0; rank < world.rank; rank++)
        job.boot.local_rank += strcmp(nodes[rank].data, job.boot.node) == 0;
    free(nodes);
    return infinicclSuccess;
}

infinicclResult_t iccl_boot_open_mpi(const struct iccl_settings *settings, struct iccl_boot **boot)
{
    *boot = NULL;
    const struct iccl_mpi_module *mpi;
    const char *size = iccl_boot_variable("PMI_SIZE");
    bool pmi = size && strcmp(size, "1") != 0 &&
               (iccl_boot_variable("PMI_FD") || iccl_boot_variable("PMI_PORT"));
    enum iccl_backend_id id = iccl_mpi_present();
    if (!id && pmi)
        id = ICCL_BACKEND_MPICH;
    if (!id || iccl_mpi_load(id, &mpi) != infinicclSuccess) {
        iccl_log(ICCL_LOG_DEBUG, "no MPI: %s", id ? iccl_error_message() : "none is loaded");
        return infinicclSuccess;
    }
    if (mpi->state() != ICCL_MPI_RUNNING && !(pmi && id == ICCL_BACKEND_MPICH)) {
        iccl_log(ICCL_LOG_DEBUG, "no MPI: it is not running");
        return infinicclSuccess;
    }
    ICCL_TRY(iccl_mpi_check_start(id, 0));
    ICCL_TRY(iccl_mpi_start(settings->timeout));
    /* MPI under a launcher that it does not understand takes each process for a whole job. */
    if (mpi->world().size == 1)
        return infinicclSuccess;
    ICCL_TRY(join_world(mpi, settings->timeout));
    *boot = &job.boot;
    return infinicclSuccess;
}
