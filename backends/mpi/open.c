/* From a team to an MPI communicator. MPI blocks or aborts where it cannot serve, so we ask first.
 */
#include "backends/mpi/open.h"

#include <stdlib.h>
#include <string.h>

#include "backends/compose/compose.h"
#include "backends/mpi/state.h"
#include "common/util/clock.h"
#include "common/util/text.h"
#include "pmix/common.h"
#include "pmix/socket.h"

#define PORTABLE_TAG_MAX 32767

struct mpi_info {
    uint64_t process, job; /* the same for threads; the same for the processes of one PMIx job */
    uint64_t random;
    int running;
    struct iccl_mpi_world world; /* once MPI runs */
};

static void fill_info(const struct iccl_mpi *mpi, struct mpi_info *info)
{
    const char *job = iccl_boot_pmix_job();
    info->job = job ? iccl_hash(ICCL_HASH_SEED, job, strlen(job)) : 0;
    info->process = iccl_socket_process();
    info->random = iccl_hash(info->process ^ iccl_now(), (const void *)&mpi, sizeof(void *));
    info->running = mpi->module->state() == ICCL_MPI_RUNNING;
    if (info->running)
        info->world = mpi->module->world();
}

/* `mpi` may be NULL only after a failure. */
static infinicclResult_t swap_infos(const struct iccl_team *team, const struct iccl_mpi *mpi,
                                    struct iccl_boot *boot, infinicclResult_t status,
                                    struct iccl_blob **infos)
{
    struct mpi_info info;
    memset(&info, 0, sizeof info);
    if (mpi && status == infinicclSuccess)
        fill_info(mpi, &info);
    return iccl_boot_exchange(boot, status, (struct iccl_blob){&info, sizeof info},
                              team->settings.timeout, infos);
}

/* Whether each rank can be in one MPI_COMM_WORLD with this one. */
static infinicclResult_t check_infos(const struct iccl_team *team, const struct iccl_blob *infos)
{
    const struct mpi_info *mine = infos[team->rank].data;
    for (int rank = 0; rank < team->size; rank++) {
        const struct mpi_info *info = infos[rank].data;
        if (rank == team->rank)
            continue;
        if (info->process == mine->process)
            return iccl_fail(infinicclInvalidUsage,
                             "ranks %d and %d are threads of one process, which has only one rank "
                             "in MPI; choose the native backend",
                             team->rank, rank);
        if (info->job != mine->job ||
            (info->running && mine->running &&
             (info->world.size != mine->world.size || info->world.rank == mine->world.rank)))
            return iccl_fail(
                infinicclInvalidUsage,
                ICCL_RANK_FORMAT
                " and " ICCL_RANK_FORMAT
                " are not in one MPI job; start all ranks with one mpiexec, or one srun "
                "with the --mpi that this MPI needs, or choose the native backend",
                ICCL_RANK(team, team->rank), ICCL_RANK(team, rank));
    }
    return infinicclSuccess;
}

static infinicclResult_t allocate(struct iccl_team *team, struct iccl_mpi **out)
{
    const struct iccl_mpi_module *module;
    ICCL_TRY(iccl_mpi_load(team->settings.backend, &module));
    struct iccl_mpi *mpi = *out = calloc(1, sizeof *mpi);
    if (!mpi)
        return iccl_fail_memory();
    mpi->backend.team = team;
    mpi->module = module;
    iccl_mpi_set_ops(mpi);
    ICCL_TRY(iccl_device_pool_join(team, &mpi->pool));
    mpi->note = calloc(1, sizeof *mpi->note);
    mpi->waiting_in = calloc(team->size, sizeof *mpi->waiting_in);
    mpi->awaited = calloc(team->size, sizeof *mpi->awaited);
    return mpi->note && mpi->waiting_in && mpi->awaited ? infinicclSuccess : iccl_fail_memory();
}

static infinicclResult_t agree(const struct iccl_team *team, struct iccl_boot *boot,
                               infinicclResult_t status)
{
    return iccl_boot_exchange(boot, status, (struct iccl_blob){0}, team->settings.timeout, NULL);
}

/* Leaves MPI running, and `*infos` from after its start, on all ranks or on none. */
static infinicclResult_t meet(const struct iccl_team *team, const struct iccl_mpi *mpi,
                              struct iccl_boot *boot, infinicclResult_t status,
                              struct iccl_blob **infos)
{
    for (;;) {
        ICCL_TRY(swap_infos(team, mpi, boot, status, infos));
        bool all_running = true;
        for (int rank = 0; rank < team->size; rank++)
            all_running &= ((const struct mpi_info *)(*infos)[rank].data)->running;
        /* The ranks of a split have passed the checks together in its parent. */
        if (all_running && team->world->users > 1)
            return infinicclSuccess;
        status = check_infos(team, *infos);
        if (status == infinicclSuccess)
            status = iccl_mpi_check_start(team->settings.backend, team->size);
        ICCL_TRY(agree(team, boot, status));
        if (all_running)
            return infinicclSuccess;
        free(*infos);
        iccl_boot_release(boot);
        status = iccl_mpi_start(team->settings.timeout);
    }
}

static infinicclResult_t join(struct iccl_mpi *mpi, const struct iccl_blob *infos)
{
    const struct mpi_info *first = infos[0].data;
    int size = mpi->backend.team->size, *ranks = calloc(size, sizeof *ranks);
    if (!ranks)
        return iccl_fail_memory();
    for (int rank = 0; rank < size; rank++)
        ranks[rank] = ((const struct mpi_info *)infos[rank].data)->world.rank;
    mpi->salt = first->random;
    mpi->tag_mask = (1u << (31 - __builtin_clz((unsigned)first->world.largest_tag + 1))) - 1;
    /* The tag keeps apart the communicators that other threads are making. */
    int error = mpi->module->join(ranks, size, (int)(mpi->salt % PORTABLE_TAG_MAX), &mpi->comm);
    free(ranks);
    ICCL_TRY(iccl_mpi_check(error));
    mpi->joined = true;
    mpi->backend.team->callers_only = !mpi->module->world().any_thread;
    mpi->messages = mpi->loose = (struct iccl_transfers){.mpi = mpi->module, .comm = mpi->comm};
    return iccl_mpi_notes_listen(mpi);
}

static bool needs_composing(const struct iccl_team *team, const struct iccl_call *call)
{
    return !iccl_mpi_has_collective(team, call);
}

infinicclResult_t iccl_mpi_open(struct iccl_team *team, struct iccl_boot *boot,
                                struct iccl_backend **backend)
{
    struct iccl_mpi *mpi = NULL;
    struct iccl_blob *infos = NULL;
    infinicclResult_t result = allocate(team, &mpi);
    struct iccl_backend *made = mpi ? &mpi->backend : NULL;
    result = meet(team, mpi, boot, result, &infos);
    if (result == infinicclSuccess) {
        result = join(mpi, infos);
        if (result == infinicclSuccess)
            result = iccl_compose_wrap(made, needs_composing, &made);
        result = agree(team, boot, result);
    }
    free(infos);
    if (result == infinicclSuccess)
        *backend = made;
    else
        iccl_backend_close(made);
    return result;
}
