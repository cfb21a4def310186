/* One table for each vendor whose runtime has CUDA's shape. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "devices/cuda/cuda.h"

#define HYGON_NODE "/dev/mkfd"

static bool is_iluvatar(void *library, const char *path)
{
    (void)path;
    return dlsym(library, "ixMalloc");
}

static bool is_nvidia(void *library, const char *path)
{
    return !is_iluvatar(library, path);
}

/* Hygon's libamdhip64 is a link to its own library. */
static bool is_hygon(void *library, const char *path)
{
    (void)library;
    char real[PATH_MAX];
    return (realpath(path, real) && strstr(real, "/libgalaxyhip.")) ||
           access(HYGON_NODE, F_OK) == 0;
}

static bool is_amd(void *library, const char *path)
{
    return !is_hygon(library, path);
}

static const struct iccl_cuda_dialect hip = {"hip", "HostMalloc", "HostFree", false};

const struct iccl_vendor iccl_nvidia = {
    .id = ICCL_DEVICE_NVIDIA,
    .libraries = {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0", "libcudart.so"},
    .variables = {"CUDA_HOME", "CUDA_PATH"},
    .visible = {"CUDA_VISIBLE_DEVICES"},
    .usual_root = "/usr/local/cuda",
    .nodes = {"/dev/nvidiactl", "/dev/nvidia0"},
    .recognise = is_nvidia,
    .open = iccl_cuda_open,
    .dialect = &(const struct iccl_cuda_dialect){"cuda", "HostAlloc", "FreeHost", true},
};

const struct iccl_vendor iccl_iluvatar = {
    .id = ICCL_DEVICE_ILUVATAR,
    .libraries = {"libcudart.so.10.2", "libcudart.so"},
    .variables = {"COREX_HOME"},
    .visible = {"CUDA_VISIBLE_DEVICES"},
    .usual_root = "/usr/local/corex",
    .nodes = {"/dev/itrctl", "/dev/iluvatar0"},
    .recognise = is_iluvatar,
    .open = iccl_cuda_open,
    .dialect = &(const struct iccl_cuda_dialect){"cuda", "MallocHost", "FreeHost", false},
};

const struct iccl_vendor iccl_metax = {
    .id = ICCL_DEVICE_METAX,
    .libraries = {"libmcruntime.so"},
    .variables = {"MACA_PATH", "MACA_HOME", "MACA_ROOT"},
    .visible = {"MACA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"},
    .usual_root = "/opt/maca",
    .nodes = {"/dev/mxcd"},
    .open = iccl_cuda_open,
    .dialect = &(const struct iccl_cuda_dialect){"mc", "MallocHost", "FreeHost", false},
};

const struct iccl_vendor iccl_moore = {
    .id = ICCL_DEVICE_MOORE,
    .libraries = {"libmusart.so.5", "libmusart.so.4", "libmusart.so"},
    .variables = {"MUSA_HOME", "MUSA_ROOT", "MUSA_PATH"},
    .visible = {"MUSA_VISIBLE_DEVICES"},
    .usual_root = "/usr/local/musa",
    .nodes = {"/dev/mtgpu*"},
    .open = iccl_cuda_open,
    .dialect = &(const struct iccl_cuda_dialect){"musa", "MallocHost", "FreeHost", false},
};

const struct iccl_vendor iccl_hygon = {
    .id = ICCL_DEVICE_HYGON,
    .libraries = {"libgalaxyhip.so.5", "libamdhip64.so"},
    .variables = {"DTKROOT", "DTK_ROOT", "ROCM_PATH", "HIP_PATH"},
    .visible = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
    .usual_root = "/opt/dtk",
    .nodes = {HYGON_NODE},
    .recognise = is_hygon,
    .open = iccl_cuda_open,
    .dialect = &hip,
};

const struct iccl_vendor iccl_amd = {
    .id = ICCL_DEVICE_AMD,
    .libraries = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"},
    .variables = {"ROCM_PATH", "ROCM_HOME"},
    .visible = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"},
    .usual_root = "/opt/rocm",
    .nodes = {"/dev/kfd"},
    .rival_node = HYGON_NODE,
    .recognise = is_amd,
    .open = iccl_cuda_open,
    .dialect = &hip,
};
