#include "lib/comm.h"

#include <stdlib.h>
#include <string.h>

#include "common/trace/meter.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "devices/cpu/codecs/codec.h"
#include "lib/handles.h"
#include "lib/registry.h"

infinicclResult_t iccl_comm_settings(struct iccl_settings *settings)
{
    ICCL_TRY(iccl_settings_load(settings));
    iccl_log_set_level(settings->log);
    iccl_profile_start(settings);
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

infinicclResult_t iccl_comm_open_device(const struct iccl_settings *settings,
                                        const struct iccl_device **device)
{
    const enum iccl_device_id *vendors = iccl_registry_vendors_of(settings->backend);
    enum iccl_device_id asked = settings->device;
    const char *backend = iccl_backend_names[settings->backend];
    if (!vendors[0] || (asked && (asked == vendors[0] || asked == vendors[1])))
        return iccl_registry_open_device(asked, device);
    if (asked)
        return iccl_fail(infinicclInvalidUsage,
                         "--iccl-backend=%s does not run on --iccl-device=%s; leave one out",
                         backend, iccl_device_names[asked]);
    char reasons[ICCL_MESSAGE_MAX] = "";
    for (int i = 0; i < 2 && vendors[i]; i++) {
        if (iccl_registry_open_device(vendors[i], device) == infinicclSuccess)
            return infinicclSuccess;
        iccl_text_append(reasons, sizeof reasons, " %s: %.240s.", iccl_device_names[vendors[i]],
                         iccl_error_message());
    }
    char node[ICCL_NODE_MAX];
    iccl_boot_node_name(node);
    return iccl_fail(infinicclNotSupported,
                     "--iccl-backend=%s needs a GPU, and this rank has none on %s; ask for some "
                     "with --gpus-per-node, or use --iccl-backend=auto.%s",
                     backend, node, reasons);
}

static infinicclResult_t prepare(struct iccl_team *team, const struct iccl_boot *boot,
                                 struct iccl_device_wish wish)
{
    ICCL_TRY(check_plugin(boot));
    ICCL_TRY(iccl_settings_check(&team->settings));
    ICCL_TRY(iccl_codec_check(&team->settings));
    team->device = wish.device;
    if (!team->device)
        ICCL_TRY(iccl_comm_open_device(&team->settings, &team->device));
    if (wish.place || !wish.has_index)
        return infinicclSuccess;
    return team->device->ops->select(team->device, wish.index);
}

void iccl_comm_warn_uncompressed(const struct iccl_comm *comm)
{
    const char *backend = comm->backend->ops->name;
    if (comm->team.rank == 0 && iccl_settings_compress(&comm->team.settings) &&
        strcmp(backend, iccl_backend_names[ICCL_BACKEND_NATIVE]) != 0 &&
        strcmp(backend, iccl_backend_names[ICCL_BACKEND_HYBRID]) != 0)
        iccl_log(ICCL_LOG_WARN,
                 "compress=%s does not apply to what the %s backend's library sends; use "
                 "--iccl-backend=native to compress",
                 comm->team.settings.compress, backend);
}

infinicclResult_t iccl_comm_create(struct iccl_boot *boot, const struct iccl_settings *settings,
                                   struct iccl_device_wish wish, infinicclResult_t status,
                                   struct iccl_comm **out)
{
    struct iccl_comm *comm = calloc(1, sizeof *comm);
    if (!comm) {
        iccl_boot_exchange(boot, iccl_fail_memory(), (struct iccl_blob){0}, settings->timeout,
                           NULL);
        return infinicclSystemError;
    }
    uint64_t since = iccl_meter_start();
    comm->team.settings = *settings;
    if (status == infinicclSuccess)
        status = prepare(&comm->team, boot, wish);
    status = wish.place
                 ? iccl_team_place(&comm->team, boot, status, wish.has_index ? &wish.index : NULL)
                 : iccl_team_form(&comm->team, boot, status);
    if (status == infinicclSuccess)
        status = iccl_registry_open_backend(&comm->team, boot, &comm->backend);
    if (status != infinicclSuccess) {
        iccl_comm_free(comm);
        return status;
    }
    comm->backend->record =
        iccl_record_open(comm->team.id, boot->rank, boot->size,
                         comm->team.members[(boot->rank + 1) % boot->size].node);
    if (boot->rank == 0)
        iccl_log(ICCL_LOG_INFO, "%d rank%s, started through %s, on the %s backend", boot->size,
                 boot->size == 1 ? "" : "s", boot->method, comm->backend->ops->name);
    iccl_comm_warn_uncompressed(comm);
    comm->device_index = comm->team.members[boot->rank].device_index;
    if (since)
        iccl_profile_comm(comm, since);
    *out = comm;
    return infinicclSuccess;
}

void iccl_comm_close_backend(struct iccl_backend *backend)
{
    if (!backend)
        return;
    iccl_trace_flush(); /* the program may leave through _exit */
    /* A backend's own thread may write it to the last. */
    struct iccl_record *record = backend->record;
    backend->ops->close(backend);
    iccl_record_close(record);
}

void iccl_comm_free(struct iccl_comm *comm)
{
    iccl_comm_close_backend(comm->backend);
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
            calls[i].signature.sequence = ++comm->sequence;
    iccl_backend_start(comm->backend, calls, count);
}
