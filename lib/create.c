#include "lib/create.h"

#include <stdlib.h>
#include <string.h>

#include "backends/failed.h"
#include "backends/native/store.h"
#include "common/trace/meter.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "devices/cpu/codecs/codec.h"
#include "lib/form.h"
#include "lib/handles.h"
#include "lib/outcome.h"
#include "lib/profile.h"
#include "lib/profile_requests.h"
#include "lib/progress.h"
#include "lib/registry.h"

infinicclResult_t iccl_comm_settings(struct iccl_settings *settings)
{
    ICCL_TRY(iccl_settings_load(settings));
    iccl_outcome_watch();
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
        (strcmp(backend, iccl_backend_names[ICCL_BACKEND_OMPI]) == 0 ||
         strcmp(backend, iccl_backend_names[ICCL_BACKEND_MPICH]) == 0))
        iccl_log(ICCL_LOG_WARN,
                 "compress=%s does not apply to what the %s backend's library sends; use "
                 "--iccl-backend=native to compress",
                 comm->team.settings.compress, backend);
}

static infinicclResult_t spread(struct iccl_boot *boot, infinicclResult_t error, uint64_t timeout)
{
    iccl_boot_exchange(boot, error, (struct iccl_blob){0}, timeout, NULL);
    return error;
}

static infinicclResult_t meet_devices(struct iccl_comm *comm)
{
    const struct iccl_team *team = &comm->team;
    comm->with_devices = iccl_team_has_devices(team);
    if (team->device->id == ICCL_DEVICE_CPU)
        return infinicclSuccess;
    comm->may_hold_streams =
        team->device->flags && !team->callers_only && !iccl_team_shares_streams(team);
    return iccl_device_pool_join(team, &comm->pool);
}

/* Gives a communicator whose team has formed its backend. Frees it on failure. */
static infinicclResult_t equip(struct iccl_comm *comm, struct iccl_boot *boot,
                               infinicclResult_t status, uint64_t since, bool may_have_failed,
                               struct iccl_comm **out)
{
    struct iccl_team *team = &comm->team;
    struct iccl_backend *backend;
    if (status == infinicclSuccess)
        status = iccl_registry_open_backend(team, boot, &backend);
    const bool has_failed = may_have_failed && status == infinicclRemoteError;
    if (has_failed)
        status = iccl_failed_open(team, status, &backend);
    if (status == infinicclSuccess) {
        comm->backend = backend;
        status = iccl_progress_add_comm();
    }
    if (status == infinicclSuccess && !has_failed)
        status = meet_devices(comm);
    if (status != infinicclSuccess) {
        iccl_comm_free(comm);
        return status;
    }
    backend->record = iccl_record_open(team->id, team->rank, team->size,
                                       team->members[(team->rank + 1) % team->size]->node);
    comm->device_index = team->members[team->rank]->device_index;
    *out = comm;
    if (has_failed) {
        iccl_record_fail(backend->record, backend->error, backend->message);
        return infinicclSuccess;
    }
    if (team->rank == 0)
        iccl_log(ICCL_LOG_INFO, "%d rank%s, started through %s, on the %s backend", team->size,
                 team->size == 1 ? "" : "s", boot->method, backend->ops->name);
    iccl_comm_warn_uncompressed(comm);
    if (since) {
        iccl_profile_comm(comm, since);
        iccl_profile_meter_requests(comm);
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_comm_create(struct iccl_boot *boot, const struct iccl_settings *settings,
                                   struct iccl_device_wish wish, infinicclResult_t status,
                                   struct iccl_comm **out)
{
    struct iccl_comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        return spread(boot, iccl_fail_memory(), settings->timeout);
    uint64_t since = iccl_meter_start();
    comm->team.settings = *settings;
    if (status == infinicclSuccess)
        status = prepare(&comm->team, boot, wish);
    status = wish.place
                 ? iccl_team_place(&comm->team, boot, status, wish.has_index ? &wish.index : NULL)
                 : iccl_team_form(&comm->team, boot, status);
    return equip(comm, boot, status, since, false, out);
}

static infinicclResult_t derive(const struct iccl_comm *parent, struct iccl_boot *subset,
                                const int *ranks, uint64_t salt, bool may_have_failed,
                                struct iccl_comm **out)
{
    const struct iccl_team *team = &parent->team;
    struct iccl_comm *comm = calloc(1, sizeof *comm);
    if (!comm)
        return spread(subset, iccl_fail_memory(), team->settings.timeout);
    uint64_t since = iccl_meter_start();
    int previous = parent->device_index;
    comm->ends_with_job = parent->ends_with_job;
    infinicclResult_t status = iccl_team_derive(&comm->team, team, ranks, subset->size, salt);
    iccl_store_add_comm(team->world->store, comm->team.id);
    if (status == infinicclSuccess)
        status = iccl_device_enter(team->device, parent->device_index, &previous);
    if (status != infinicclSuccess)
        spread(subset, status, team->settings.timeout);
    status = equip(comm, subset, status, since, may_have_failed, out);
    iccl_device_leave(team->device, parent->device_index, previous);
    return status;
}

infinicclResult_t iccl_comm_derive(const struct iccl_comm *parent, struct iccl_boot *subset,
                                   const int *ranks, uint64_t salt, struct iccl_comm **out)
{
    return derive(parent, subset, ranks, salt, false, out);
}

infinicclResult_t iccl_comm_derive_survivors(const struct iccl_comm *parent, struct iccl_boot *boot,
                                             const int *ranks, uint64_t salt,
                                             struct iccl_comm **out)
{
    return derive(parent, boot, ranks, salt, true, out);
}

infinicclResult_t iccl_comm_publish(struct iccl_comm *comm, infinicclComm_t *handle)
{
    infinicclResult_t result = iccl_handle_make(comm, &comm->handle);
    if (result != infinicclSuccess) {
        iccl_comm_free(comm);
        return result;
    }
    *handle = comm->handle;
    if (comm->team.needs_watch && iccl_handle_enter(comm->handle)) {
        iccl_progress_watch(comm);
        iccl_handle_leave(comm->handle);
    }
    return infinicclSuccess;
}

void iccl_comm_close(struct iccl_comm *comm, struct iccl_backend *backend)
{
    if (backend) {
        iccl_trace_flush(); /* the program may leave through _exit */
        struct iccl_record *record = backend->record;
        iccl_backend_close(backend);
        iccl_record_close(record);
    }
    iccl_device_pool_leave(comm->pool, false);
    comm->pool = NULL;
    if (comm->team.world)
        iccl_store_remove_comm(comm->team.world->store, comm->team.id);
    iccl_team_release(&comm->team);
}

void iccl_comm_free(struct iccl_comm *comm)
{
    iccl_comm_close(comm, comm->backend);
    if (comm->backend)
        iccl_progress_remove_comm();
    free(comm);
}
