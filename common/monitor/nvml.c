/* NVIDIA's GPUs and their PCIe links, through the driver's management library. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/monitor/sources.h"
#include "common/util/macros.h"

#define LIBRARY "libnvidia-ml.so.1"

struct utilization {
    unsigned gpu, memory;
};

struct memory {
    unsigned long long total, free, used;
};

enum { PCIE_SENT, PCIE_RECEIVED };

/* Each function returns 0 for success. They are in the order of `symbols`. */
struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*utilization)(void *device, struct utilization *percent);
    int (*memory)(void *device, struct memory *bytes);
    int (*power)(void *device, unsigned *milliwatts);
    int (*pcie)(void *device, int direction, unsigned *kilobytes_a_second);
    unsigned devices;
};

static const char *const symbols[] = {"nvmlInit_v2",
                                      "nvmlShutdown",
                                      "nvmlDeviceGetCount_v2",
                                      "nvmlDeviceGetHandleByIndex_v2",
                                      "nvmlDeviceGetUtilizationRates",
                                      "nvmlDeviceGetMemoryInfo",
                                      "nvmlDeviceGetPowerUsage",
                                      "nvmlDeviceGetPcieThroughput"};

static const char *start(struct nvml *nvml)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL), *functions[ICCL_LENGTH(symbols)];
    if (!library)
        return "NVIDIA's " LIBRARY " is not installed";
    for (size_t i = 0; i < ICCL_LENGTH(symbols); i++)
        if (!(functions[i] = dlsym(library, symbols[i])))
            return LIBRARY " is too old";
    memcpy(nvml, (void *)functions, sizeof functions);
    if (nvml->init() != 0)
        return "NVIDIA's driver is not running";
    if (nvml->count(&nvml->devices) == 0 && nvml->devices)
        return NULL;
    nvml->shutdown();
    return "the job has no NVIDIA GPU here";
}

static const char *open_nvml(const char *argument, void **state)
{
    (void)argument;
    struct nvml *nvml = calloc(1, sizeof *nvml);
    const char *absence = nvml ? start(nvml) : "out of memory";
    if (absence)
        free(nvml);
    else
        *state = nvml;
    return absence;
}

static void close_nvml(void *state)
{
    ((struct nvml *)state)->shutdown();
    free(state);
}

static void put(infinicclMonitorSink *sink, const char *chart, unsigned index, const char *unit,
                double value)
{
    char name[64];
    snprintf(name, sizeof name, "%s: GPU %u", chart, index);
    sink->level(sink, name, unit, value);
}

/* A device may refuse any of these, as one under MIG does. */
static void sample_gpu(void *state, infinicclMonitorSink *sink)
{
    const struct nvml *nvml = state;
    for (unsigned i = 0; i < nvml->devices; i++) {
        void *device;
        struct utilization percent;
        struct memory bytes;
        unsigned milliwatts;
        if (nvml->device(i, &device) != 0)
            continue;
        if (nvml->utilization(device, &percent) == 0)
            put(sink, "GPU busy", i, "%", percent.gpu);
        if (nvml->memory(device, &bytes) == 0)
            put(sink, "GPU memory", i, "B", (double)bytes.used);
        if (nvml->power(device, &milliwatts) == 0)
            put(sink, "GPU power", i, "W", milliwatts / 1000.0);
    }
}

/* The library counts for 20 ms in each of these calls. */
static void sample_pcie(void *state, infinicclMonitorSink *sink)
{
    const struct nvml *nvml = state;
    for (unsigned i = 0; i < nvml->devices; i++) {
        void *device;
        unsigned rate;
        if (nvml->device(i, &device) != 0)
            continue;
        if (nvml->pcie(device, PCIE_SENT, &rate) == 0)
            put(sink, "PCIe sent", i, "B/s", rate * 1024.0);
        if (nvml->pcie(device, PCIE_RECEIVED, &rate) == 0)
            put(sink, "PCIe received", i, "B/s", rate * 1024.0);
    }
}

const infinicclMonitor iccl_source_nvidia_gpu = {1, open_nvml, sample_gpu, close_nvml};
const infinicclMonitor iccl_source_nvidia_pcie = {1, open_nvml, sample_pcie, close_nvml};
