#include "lib/comm.h"

#include <stdlib.h>

#include "lib/handles.h"
#include "lib/registry.h"
#include "lib/util/log.h"

infinicclResult_t iccl_comm_settings(struct iccl_settings *settings)
{
    ICCL_TRY(iccl_settings_load(settings));
    iccl_log_set_level(settings->log);
    return infinicclSuccess;
}

/* srun sets this, and the plugin on each node takes it away. */
static infinicclResult_t check_plugin(const struct iccl_boot *boot)
{
    if (!getenv("SLURM_ICCL_PLUGIN_EXPECTED"))
        return infinicclSuccess;
    return iccl_fail(
        infinicclInvalidUsage,
        "the job has --iccl options, but the plugin spank_iccl.so is not loaded on %s, "
        "so they do not reach this rank; ask the administrator to add it to "
        "plugstack.conf there",
        boot->node);
}

infinicclResult_t iccl_comm_create(struct iccl_boot *boot, const struct iccl_settings *settings,
                                   infinicclResult_t status, struct iccl_comm **out)
{
    struct iccl_comm *comm = calloc(1, sizeof *comm);
    if (!comm) {
        iccl_boot_exchange(boot, iccl_fail_memory(), (struct iccl_blob){0}, settings->timeout,
                           NULL);
        return infinicclSystemError;
    }
    comm->team.settings = *settings;
    status =
        iccl_team_form(&comm->team, boot, status == infinicclSuccess ? check_plugin(boot) : status);
    if (status == infinicclSuccess)
        status = iccl_registry_open_backend(&comm->team, boot, &comm->backend);
    if (status != infinicclSuccess) {
        iccl_comm_free(comm);
        return status;
    }
    if (boot->rank == 0)
        iccl_log(ICCL_LOG_INFO, "%d rank%s, started through %s, on the %s backend", boot->size,
                 boot->size == 1 ? "" : "s", boot->method, comm->backend->ops->name);
    *out = comm;
    return infinicclSuccess;
}

void iccl_comm_free(struct iccl_comm *comm)
{
    if (comm->backend)
        comm->backend->ops->close(comm->backend);
    iccl_team_release(&comm->team);
    free(comm);
}

infinicclResult_t iccl_comm_enter(infinicclComm_t handle, struct iccl_comm **comm)
{
    *comm = iccl_handle_enter(handle);
    if (ICCL_UNLIKELY(!*comm))
        return iccl_handle_fail(handle);
    if ((*comm)->backend)
        return infinicclSuccess;
    *comm = NULL;
    iccl_handle_leave(handle);
    return iccl_fail(infinicclInvalidUsage,
                     "infinicclFinalize has ended this communicator; call Finalize last");
}

void iccl_comm_start(struct iccl_comm *comm, struct iccl_call *calls, int count)
{
    for (int i = 0; i < count; i++)
        if (iccl_kind_is_collective(calls[i].kind))
            calls[i].mark.sequence = ++comm->sequence;
    iccl_backend_start(comm->backend, calls, count);
}
