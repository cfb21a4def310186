#include "lib/registry.h"

#include "backends/native/native.h"
#include "config.h"

infinicclResult_t iccl_registry_open_job(const struct iccl_settings *settings,
                                         struct iccl_boot **boot)
{
    static iccl_boot_method *const methods[] = {
#ifdef HAVE_PMIX
        iccl_boot_open_pmix,
#endif
        iccl_boot_open_environment,
        iccl_boot_open_alone,
    };
    *boot = NULL;
    for (size_t i = 0; i < ICCL_LENGTH(methods) && !*boot; i++)
        ICCL_TRY(methods[i](settings, boot));
    return infinicclSuccess;
}

infinicclResult_t iccl_registry_open_backend(struct iccl_team *team, struct iccl_boot *boot,
                                             struct iccl_backend **backend)
{
    return iccl_native_open(team, boot, backend);
}
