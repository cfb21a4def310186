#include "spank/intercept.h"

#include <stdlib.h>
#include <string.h>

#include "common/settings/preload.h"
#include "common/settings/settings.h"
#include "common/settings/torch.h"
#include "spank/pyxis.h"
#include "spank/variables.h"

static bool is_first_rank(spank_t spank)
{
    const char *rank = iccl_variable_get(spank, "SLURM_PROCID");
    return rank && strcmp(rank, "0") == 0;
}

/* Frees `value`. NULL unsets. */
static infinicclResult_t replace(spank_t spank, const char *name, char *value)
{
    spank_unsetenv(spank, name);
    infinicclResult_t result = value ? iccl_variable_set(spank, name, value) : infinicclSuccess;
    free(value);
    return result;
}

static infinicclResult_t export_preload(spank_t spank, int intercept, const char *const *folders)
{
    const char *own = iccl_variable_get(spank, ICCL_PRELOAD);
    char *preload;
    ICCL_TRY(iccl_preload_compose(intercept, own, folders, &preload));
    if ((intercept & ICCL_INTERCEPT_PRELOADED) && is_first_rank(spank) && iccl_pyxis_follows())
        slurm_error("iccl: warning: the tasks run without --iccl-intercept unless their container "
                    "has InfiniCCL at the host's path (%s) and sets no LD_PRELOAD; with our line "
                    "after that of pyxis in plugstack.conf, this is checked",
                    preload);
    return replace(spank, ICCL_PRELOAD, preload);
}

static infinicclResult_t export_torch(spank_t spank, bool wanted, const char *const *folders)
{
    const char *warning =
        iccl_torch_autoload_warning(iccl_variable_get(spank, ICCL_TORCH_AUTOLOAD));
    if (wanted && warning && is_first_rank(spank))
        slurm_error("iccl: warning: %s", warning);
    /* Under --container-env=PYTHONPATH, pyxis would take ours in place of the image's. */
    wanted = wanted && !iccl_pyxis_follows();
    const char *own = iccl_variable_get(spank, ICCL_PYTHON_PATH);
    char *path;
    ICCL_TRY(iccl_torch_compose_path(wanted, own, folders, &path));
    return replace(spank, ICCL_PYTHON_PATH, path);
}

infinicclResult_t iccl_intercept_export(spank_t spank, const char *const *folders)
{
    const char *value = iccl_variable_get(spank, "ICCL_INTERCEPT");
    int intercept;
    if (!value || !*value)
        return infinicclSuccess;
    ICCL_TRY(iccl_settings_parse_intercept(value, &intercept));
    ICCL_TRY(export_preload(spank, intercept, folders));
    return export_torch(spank, intercept & ICCL_INTERCEPT_TORCH, folders);
}
