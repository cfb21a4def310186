#include "tests/gpu/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct gpu_runtime gpu;

static bool bind(void *library, const char *prefix, const char *name, void *function)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    void *address = library ? dlsym(library, symbol) : NULL;
    memcpy(function, &address, sizeof address);
    return address;
}

#ifdef STATIC_CUDART
#define DECLARE(name, parameters) \
    int cuda##name parameters; /* NOLINT(bugprone-macro-parentheses) */
GPU_CALLS(DECLARE)

bool gpu_bind(void)
{
#define TAKE(name, parameters) gpu.name = cuda##name;
    GPU_CALLS(TAKE)
    return true;
}
#else
bool gpu_bind(void)
{
    static const char *const runtimes[][2] = {
        {"libcudart.so.13", "cuda"}, {"libcudart.so.12", "cuda"}, {"libamdhip64.so.6", "hip"}};
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++) {
        void *library = dlopen(runtimes[i][0], RTLD_LAZY | RTLD_NOLOAD);
        bool found = true;
#define BIND(name, parameters) found &= bind(library, runtimes[i][1], #name, &gpu.name);
        GPU_CALLS(BIND)
        if (found)
            return true;
    }
    return false;
}
#endif

void *gpu_map(int device, size_t bytes)
{
    /* CUmemAllocationProp and CUmemAccessDesc: pinned on this device, to read and write. */
    const _Alignas(8) int properties[8] = {1, 0, 1, device}, access[] = {1, device, 3};
    int (*granularity)(size_t *, const int *, int);
    int (*reserve)(void **, size_t, size_t, void *, uint64_t);
    int (*create)(uint64_t *, size_t, const int *, uint64_t);
    int (*map)(void *, size_t, size_t, uint64_t, uint64_t);
    int (*allow)(void *, size_t, const int *, size_t);
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *address;
    size_t granule;
    uint64_t handle;
    if (!bind(driver, "cuMem", "GetAllocationGranularity", &granularity) ||
        !bind(driver, "cuMem", "AddressReserve", &reserve) ||
        !bind(driver, "cuMem", "Create", &create) || !bind(driver, "cuMem", "Map", &map) ||
        !bind(driver, "cuMem", "SetAccess", &allow) || granularity(&granule, properties, 0))
        return NULL;
    bytes = (bytes + granule - 1) / granule * granule;
    return reserve(&address, bytes, 0, NULL, 0) || create(&handle, bytes, properties, 0) ||
                   map(address, bytes, 0, handle, 0) || allow(address, bytes, access, 1)
               ? NULL
               : address;
}
