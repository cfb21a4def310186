/* Making, asking about and ending communicators. */
#include <stdlib.h>
#include <string.h>

#include "common/trace/trace.h"
#include "common/util/text.h"
#include "lib/create.h"
#include "lib/group.h"
#include "lib/handles.h"
#include "lib/job.h"
#include "lib/loop.h"
#include "lib/report.h"

static bool is_from_unique_id(infinicclComm_t handle)
{
    struct iccl_comm *comm = iccl_handle_pin(handle);
    if (!comm)
        return false;
    bool is = comm->from_unique_id;
    iccl_handle_unpin();
    return is;
}

static infinicclResult_t init_all(infinicclComm_t *handle, struct iccl_boot *boot, int ndev,
                                  const int *devlist)
{
    struct iccl_settings settings;
    infinicclResult_t status = iccl_comm_settings(&settings);
    if (status == infinicclSuccess && devlist && boot->local_rank >= ndev)
        status = iccl_fail(infinicclInvalidArgument,
                           "`devlist` has %d entries, but this is local rank %d; give one for each "
                           "rank of the node",
                           ndev, boot->local_rank);
    struct iccl_device_wish wish = {.has_index = devlist, .place = true};
    if (status == infinicclSuccess && devlist)
        wish.index = devlist[boot->local_rank];
    struct iccl_comm *comm;
    ICCL_TRY(iccl_comm_create(boot, &settings, wish, status, &comm));
    comm->ends_with_job = true;
    /* InfiniCCL's own programs pass one handle to both, and mean the ranks of CommInitRank. */
    if (!is_from_unique_id(*handle))
        return iccl_comm_publish(comm, handle);
    iccl_comm_free(comm);
    return infinicclSuccess;
}

infinicclResult_t infinicclCommInitAll(infinicclComm_t *comm, int ndev, const int *devlist)
{
    ICCL_REQUIRE(comm);
    struct iccl_boot *boot;
    ICCL_TRY(iccl_report(iccl_job_lock(&boot), __func__, -1));
    struct iccl_record *record =
        iccl_record_open(ICCL_RECORD_INIT_ALL, boot->rank, boot->size, NULL);
    infinicclResult_t result = init_all(comm, boot, ndev, devlist);
    iccl_record_close(record);
    iccl_job_unlock();
    return iccl_report(result, __func__, boot->rank);
}

infinicclResult_t infinicclGetUniqueId(infinicclUniqueId *id)
{
    ICCL_REQUIRE(id);
    struct iccl_settings settings;
    ICCL_TRY(iccl_report(iccl_comm_settings(&settings), __func__, -1));
    return iccl_report(iccl_boot_make_id(&settings, id), __func__, -1);
}

struct rank_to_join {
    infinicclComm_t *handle;
    infinicclUniqueId id;
    int rank, size;
    struct iccl_device_wish wish;
};

/* For a task that will run in another thread. It meets any failure again, and tells its peers. */
static void remember_device(struct iccl_device_wish *wish)
{
    struct iccl_settings settings;
    const struct iccl_device *device;
    int index;
    if (iccl_comm_settings(&settings) == infinicclSuccess &&
        iccl_comm_open_device(&settings, &device) == infinicclSuccess && device->count &&
        device->ops->current(device, &index) == infinicclSuccess)
        *wish = (struct iccl_device_wish){device, index, .has_index = true};
}

static infinicclResult_t join(const struct rank_to_join *joiner)
{
    struct iccl_settings settings;
    struct iccl_boot *boot;
    struct iccl_comm *comm;
    ICCL_TRY(iccl_comm_settings(&settings));
    ICCL_TRY(iccl_boot_join_id(&settings, &joiner->id, joiner->rank, joiner->size, &boot));
    infinicclResult_t result =
        iccl_comm_create(boot, &settings, joiner->wish, infinicclSuccess, &comm);
    boot->close(boot);
    ICCL_TRY(result);
    comm->from_unique_id = true;
    return iccl_comm_publish(comm, joiner->handle);
}

static infinicclResult_t init_rank(void *argument)
{
    const struct rank_to_join *joiner = argument;
    uint64_t key = iccl_hash(ICCL_HASH_SEED, &joiner->id, sizeof joiner->id);
    struct iccl_record *record = iccl_record_open(key, joiner->rank, joiner->size, NULL);
    infinicclResult_t result = join(joiner);
    iccl_record_close(record);
    return result;
}

infinicclResult_t infinicclCommInitRank(infinicclComm_t *comm, int nranks, infinicclUniqueId id,
                                        int rank)
{
    ICCL_REQUIRE(comm);
    if (nranks < 1 || nranks > ICCL_RANKS_MAX || rank < 0 || rank >= nranks)
        return iccl_refuse(infinicclInvalidArgument,
                           "rank %d of %d is out of range: ranks count from 0, and there may be "
                           "up to %d",
                           rank, nranks, ICCL_RANKS_MAX);
    struct rank_to_join joiner = {comm, id, rank, nranks, {0}};
    if (!iccl_group_is_open())
        return iccl_report(init_rank(&joiner), __func__, rank);
    struct rank_to_join *later = malloc(sizeof *later);
    if (!later)
        return iccl_report(iccl_fail_memory(), __func__, rank);
    *later = joiner;
    remember_device(&later->wish);
    return iccl_report(iccl_group_add_task(init_rank, later), __func__, rank);
}

static infinicclResult_t destroy(infinicclComm_t handle)
{
    struct iccl_comm *comm = iccl_handle_enter(handle);
    if (!comm)
        return iccl_handle_fail(handle);
    if (comm->backend && comm->team.aborted)
        iccl_comm_abort(comm);
    iccl_loop_drain(comm);
    char message[ICCL_MESSAGE_MAX] = "";
    const infinicclResult_t lost = comm->failed_holder && !comm->error_returned && comm->backend
                                       ? comm->backend->error
                                       : infinicclSuccess;
    if (lost != infinicclSuccess)
        memcpy(message, comm->backend->message, sizeof message);
    iccl_handle_retire(handle);
    iccl_comm_free(comm);
    return lost == infinicclSuccess ? lost
                                    : iccl_fail(lost, "an earlier call has failed: %s", message);
}

infinicclResult_t infinicclCommDestroy(infinicclComm_t comm)
{
    return iccl_report(destroy(comm), __func__, -1);
}

/* Pins `handle` as `comm`, or returns from the API function. */
#define PIN(comm, handle)                               \
    struct iccl_comm *(comm) = iccl_handle_pin(handle); \
    if (!(comm))                                        \
    return iccl_report(iccl_handle_fail(handle), __func__, -1)

infinicclResult_t infinicclCommAbort(infinicclComm_t handle)
{
    PIN(comm, handle);
    comm->team.aborted = true;
    iccl_handle_unpin();
    /* The thread that was blocked may have destroyed it already, which is just as good. */
    destroy(handle);
    return infinicclSuccess;
}

infinicclResult_t infinicclCommSetName(infinicclComm_t handle, const char *name)
{
    ICCL_REQUIRE(name);
    PIN(comm, handle);
    uint32_t number = comm->trace_number;
    iccl_handle_unpin();
    if (number && iccl_tracing())
        iccl_trace_comm_name(number, name);
    return infinicclSuccess;
}

infinicclResult_t infinicclCommCount(infinicclComm_t handle, int *count)
{
    ICCL_REQUIRE(count);
    PIN(comm, handle);
    *count = comm->team.size;
    iccl_handle_unpin();
    return infinicclSuccess;
}

infinicclResult_t infinicclCommUserRank(infinicclComm_t handle, int *rank)
{
    ICCL_REQUIRE(rank);
    PIN(comm, handle);
    *rank = comm->team.rank;
    iccl_handle_unpin();
    return infinicclSuccess;
}

infinicclResult_t infinicclCommOriginalRanks(infinicclComm_t handle, int *ranks)
{
    ICCL_REQUIRE(ranks);
    PIN(comm, handle);
    const bool has_ended = !comm->backend;
    for (int rank = 0; rank < comm->team.size && !has_ended; rank++)
        ranks[rank] = comm->team.members[rank]->world_rank;
    iccl_handle_unpin();
    return iccl_report(has_ended ? iccl_comm_fail_ended() : infinicclSuccess, __func__, -1);
}

infinicclResult_t infinicclCommDevice(infinicclComm_t handle, int *device)
{
    ICCL_REQUIRE(device);
    PIN(comm, handle);
    *device = comm->device_index;
    iccl_handle_unpin();
    return infinicclSuccess;
}

infinicclResult_t infinicclCommGetAsyncError(infinicclComm_t handle, infinicclResult_t *error)
{
    ICCL_REQUIRE(error);
    /* A thread that is inside does its own looking. */
    struct iccl_comm *idle = iccl_handle_try_enter(handle);
    if (idle) {
        if (idle->backend)
            iccl_backend_inspect(idle->backend, NULL);
        iccl_handle_leave(handle);
    }
    PIN(comm, handle);
    *error = comm->backend ? comm->backend->error : infinicclInvalidUsage;
    if (*error != infinicclSuccess)
        comm->error_returned = true;
    iccl_handle_unpin();
    return infinicclSuccess;
}

const char *infinicclGetLastError(infinicclComm_t handle)
{
    /* The text is this thread's copy, so it outlives the communicator. */
    struct iccl_comm *comm = iccl_handle_pin(handle);
    if (comm) {
        if (comm->backend && comm->backend->error != infinicclSuccess)
            iccl_error_record("%s", comm->backend->message);
        iccl_handle_unpin();
    }
    return iccl_error_message();
}
