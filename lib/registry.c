#include "lib/registry.h"

#include <pthread.h>
#include <stdio.h>

#include "backends/compression.h"
#include "backends/hybrid/hybrid.h"
#include "backends/mpi/open.h"
#include "backends/native/native.h"
#include "backends/native/ucx/ucx.h"
#include "backends/stage/stage.h"
#include "common/settings/task.h"
#include "common/util/log.h"
#include "config.h"
#include "devices/vendor.h"
#include "lib/choice.h"
#include "pmix/mpi/library.h"

static const struct iccl_vendor *const vendors[] = {
    &iccl_nvidia, &iccl_iluvatar, &iccl_metax, &iccl_moore, &iccl_cambricon, &iccl_hygon, &iccl_amd,
};
static const struct iccl_device *detected;

static void detect(void)
{
    detected = iccl_vendor_detect(vendors, ICCL_LENGTH(vendors));
}

infinicclResult_t iccl_registry_open_device(enum iccl_device_id id,
                                            const struct iccl_device **device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (size_t i = 0; i < ICCL_LENGTH(vendors); i++)
        if (vendors[i]->id == id)
            return iccl_vendor_open(vendors[i], device);
    if (id == ICCL_DEVICE_AUTO)
        pthread_once(&once, detect);
    *device = id == ICCL_DEVICE_AUTO ? detected : &iccl_cpu;
    return infinicclSuccess;
}

infinicclResult_t iccl_registry_open_job(const struct iccl_settings *settings,
                                         struct iccl_boot **boot)
{
    static iccl_boot_method *const methods[] = {
#ifdef HAVE_PMIX
        iccl_boot_open_pmix,
#endif
        iccl_boot_open_environment,
        iccl_boot_open_mpi,
        iccl_boot_open_alone,
    };
    *boot = NULL;
    ICCL_TRY(iccl_mpi_serve_program(settings));
    for (size_t i = 0; i < ICCL_LENGTH(methods) && !*boot; i++)
        ICCL_TRY(methods[i](settings, boot));
    if (*boot && (*boot)->size == 1 && iccl_task_count() > 1)
        iccl_log(ICCL_LOG_WARN,
                 "the step has %d tasks, but this one is a job of one rank (%s); if they are to be "
                 "one job, leave WORLD_SIZE to srun, and start no other launcher in a task",
                 iccl_task_count(), (*boot)->method);
    return infinicclSuccess;
}

/* Opens a backend that reaches only host memory, with staging if any rank has a device. */
static infinicclResult_t open_staged(iccl_backend_open *open, struct iccl_team *team,
                                     struct iccl_boot *boot, struct iccl_backend **backend)
{
    struct iccl_backend *inner;
    ICCL_TRY(open(team, boot, &inner));
    if (iccl_team_has_devices(team))
        return iccl_stage_wrap(inner, backend);
    *backend = inner;
    return infinicclSuccess;
}

static infinicclResult_t open_native(struct iccl_team *team, struct iccl_boot *boot,
                                     struct iccl_backend **backend)
{
    return open_staged(iccl_native_open, team, boot, backend);
}

static infinicclResult_t open_libraries(enum iccl_backend_id id, struct iccl_team *team,
                                        struct iccl_boot *boot, struct iccl_backend **backend)
{
    struct iccl_ccl_setup setup = {
        .id = id, .open_host = iccl_native_open, .open_staged = open_native};
    infinicclResult_t result = iccl_ccl_survey(team, boot, &setup);
    if (result == infinicclNotSupported && team->settings.backend == ICCL_BACKEND_AUTO) {
        if (team->rank == 0)
            iccl_log(ICCL_LOG_WARN, "using the native backend, which is slower on GPUs: %s",
                     iccl_error_message());
        return open_native(team, boot, backend);
    }
    ICCL_TRY(result);
    const bool bridges =
        id == ICCL_BACKEND_HYBRID || (setup.has_kernels && iccl_compression_has_links(team));
    return (bridges ? iccl_hybrid_open : iccl_ccl_open)(team, boot, &setup, backend);
}

infinicclResult_t iccl_registry_open_backend(struct iccl_team *team, struct iccl_boot *boot,
                                             struct iccl_backend **backend)
{
    enum iccl_backend_id id;
    ICCL_TRY(iccl_choose_backend(team, &id));
    switch (id) {
    case ICCL_BACKEND_NATIVE:
        return open_native(team, boot, backend);
    case ICCL_BACKEND_OMPI:
    case ICCL_BACKEND_MPICH:
        return open_staged(iccl_mpi_open, team, boot, backend);
    default:
        return open_libraries(id, team, boot, backend);
    }
}

const enum iccl_device_id *iccl_registry_vendors_of(enum iccl_backend_id id)
{
    static const enum iccl_device_id served[ICCL_BACKENDS][2] = {
        [ICCL_BACKEND_NCCL] = {ICCL_DEVICE_NVIDIA, ICCL_DEVICE_ILUVATAR},
        [ICCL_BACKEND_MCCL] = {ICCL_DEVICE_METAX, ICCL_DEVICE_MOORE},
        [ICCL_BACKEND_RCCL] = {ICCL_DEVICE_AMD, ICCL_DEVICE_HYGON},
        [ICCL_BACKEND_CNCL] = {ICCL_DEVICE_CAMBRICON},
    };
    return served[id];
}

static infinicclResult_t probe_ccl(enum iccl_backend_id id, const struct iccl_settings *settings,
                                   char detail[ICCL_MESSAGE_MAX])
{
    const enum iccl_device_id *served = iccl_registry_vendors_of(id);
    const struct iccl_device *device;
    if (iccl_registry_open_device(served[0], &device) != infinicclSuccess &&
        (!served[1] || iccl_registry_open_device(served[1], &device) != infinicclSuccess))
        return iccl_fail(infinicclNotSupported, "no %s%s%s device", iccl_device_names[served[0]],
                         served[1] ? " or " : "", served[1] ? iccl_device_names[served[1]] : "");
    struct iccl_ccl_library library;
    ICCL_TRY(iccl_ccl_load(device, settings->ccl_library, &library));
    snprintf(detail, ICCL_MESSAGE_MAX, ICCL_CCL_FORMAT " from %s",
             ICCL_CCL(library.vendor, library.version), library.path);
    return infinicclSuccess;
}

infinicclResult_t iccl_registry_probe_backend(enum iccl_backend_id id,
                                              const struct iccl_settings *settings,
                                              char detail[ICCL_MESSAGE_MAX])
{
    if (iccl_registry_vendors_of(id)[0])
        return probe_ccl(id, settings, detail);
    if (id == ICCL_BACKEND_HYBRID) {
        snprintf(detail, ICCL_MESSAGE_MAX, "each vendor's library, and native between them");
        return infinicclSuccess;
    }
    if (id == ICCL_BACKEND_OMPI || id == ICCL_BACKEND_MPICH)
        return iccl_mpi_probe(id, detail);
    if (id != ICCL_BACKEND_NATIVE)
        return iccl_fail(infinicclNotSupported, "not in this build");
    snprintf(detail, ICCL_MESSAGE_MAX, "shared memory, TCP; %.700s",
             iccl_ucx_load() == infinicclSuccess ? "UCX for RDMA" : iccl_error_message());
    return infinicclSuccess;
}
