#include "devices/topology/access.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const stems[ICCL_DEVICES] = {
    [ICCL_DEVICE_NVIDIA] = "nvidia",           [ICCL_DEVICE_ILUVATAR] = "iluvatar",
    [ICCL_DEVICE_METAX] = "dri/renderD",       [ICCL_DEVICE_MOORE] = "mtgpu.",
    [ICCL_DEVICE_CAMBRICON] = "cambricon_dev", [ICCL_DEVICE_HYGON] = "dri/renderD",
    [ICCL_DEVICE_AMD] = "dri/renderD",
};

uint64_t iccl_access_survey(const char *folder, enum iccl_device_id vendor)
{
    if (!stems[vendor])
        return 0;
    char pattern[PATH_MAX];
    size_t stem = snprintf(pattern, sizeof pattern, "%s/%s[0-9]*", folder, stems[vendor]) -
                  (sizeof "[0-9]*" - 1);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    uint64_t usable = 0;
    /* The kernel asks the cgroup for access() as it does for open(), which would wake the GPU. */
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (access(files.gl_pathv[i], R_OK | W_OK) == 0)
            usable |= UINT64_C(1) << strtoul(files.gl_pathv[i] + stem, NULL, 10) % 64;
    globfree(&files);
    return usable;
}
