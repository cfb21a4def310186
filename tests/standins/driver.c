/* The few calls of NVIDIA's driver that its runtime does not offer. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standins/blocks.h"
#include "tests/standins/standin.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define API(name) STANDIN_EXPORT int cu##name

enum {
    INVALID_VALUE = 1,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    NO_BINARY = 209,
    NOT_FOUND = 500
};
enum { GRANULE = 2 << 20, YIELDS = 100 };

int cudaMalloc(void **pointer, size_t bytes);
int cudaFree(void *pointer);

API(DeviceGet)(int *device, int ordinal)
{
    *device = ordinal;
    return standin_bus_id(ordinal) ? 0 : INVALID_DEVICE;
}

/* Unlike the first version, it tells MIG instances apart. */
API(DeviceGetUuid_v2)(char uuid[16], int device)
{
    const char *bus_id = standin_bus_id(device);
    if (!bus_id)
        return INVALID_DEVICE;
    memset(uuid, 0, 16);
    memcpy(uuid, bus_id, strnlen(bus_id, 15));
    uuid[15] = (char)(getenv("STANDIN_MIG") ? standin_device_number(device) : 0);
    return 0;
}

struct operation {
    _Atomic uint32_t *word;
    uint32_t value;
};

static void *copy_of(const void *object, size_t bytes)
{
    void *copy = malloc(bytes);
    if (!copy)
        abort();
    return memcpy(copy, object, bytes);
}

static void *duplicate(const void *operation)
{
    return copy_of(operation, sizeof(struct operation));
}

static void write_value(void *argument)
{
    struct operation *operation = argument;
    *operation->word = operation->value;
    free(operation);
}

static void wait_value(void *argument)
{
    struct operation *operation = argument;
    for (int tries = 0; (int32_t)(*operation->word - operation->value) < 0; tries++)
        usleep(tries < YIELDS ? 1 : 200);
    free(operation);
}

static int enqueue(void (*run)(void *), void *stream, _Atomic uint32_t *word, uint32_t value,
                   unsigned flags)
{
    if (flags || (uintptr_t)word % sizeof *word || !standin_is_pinned(word))
        return INVALID_VALUE;
    void *operation = duplicate(&(struct operation){word, value});
    return standin_enqueue(stream, (struct standin_work){run, operation, duplicate, free});
}

API(StreamWriteValue32_v2)(void *stream, _Atomic uint32_t *word, uint32_t value, unsigned flags)
{
    return enqueue(write_value, stream, word, value, flags);
}

API(StreamWaitValue32_v2)(void *stream, _Atomic uint32_t *word, uint32_t value, unsigned flags)
{
    return enqueue(wait_value, stream, word, value, flags);
}

/* Kernels: a library must be a fatbin, but what runs is their source, compiled for the CPU. */

struct kernel_handle {
    const struct entry *entry;
    _Atomic uint64_t loaded; /* a bit for each device */
};

struct kernel_launch {
    const struct entry *entry;
    unsigned columns, rows;
    struct iccl_kernel_call call;
};

API(GetErrorString)(int status, const char **text)
{
    *text = status == NO_BINARY ? "no kernel image is available for execution on the device" : NULL;
    return *text ? 0 : INVALID_VALUE;
}

API(LibraryLoadData)
(const void **library, const uint32_t *code, int *jit, void **jit_values, unsigned jit_count,
 int *options, void **values, unsigned count)
{
    *library = code;
    if (jit || jit_values || jit_count || options || values || count)
        return INVALID_VALUE;
    return (uintptr_t)code % 8 == 0 && *code == 0xba55ed50 ? 0 : INVALID_IMAGE;
}

API(LibraryGetKernel)(struct kernel_handle **kernel, const void *library, const char *name)
{
    if (!library || !(*kernel = calloc(1, sizeof **kernel)))
        return INVALID_VALUE;
    return ((*kernel)->entry = entry_find(name)) ? 0 : NOT_FOUND;
}

/* As CUDA may, it waits for the device where it has to load. */
static int load(struct kernel_handle *kernel, int device)
{
    if (getenv("STANDIN_NO_CODE"))
        return NO_BINARY;
    if (!(kernel->loaded >> device & 1))
        standin_synchronize();
    kernel->loaded |= UINT64_C(1) << device;
    return 0;
}

API(KernelGetFunction)(struct kernel_handle **function, struct kernel_handle *kernel)
{
    return load(*function = kernel, standin_current_device());
}

static void *duplicate_launch(const void *launch)
{
    return copy_of(launch, sizeof(struct kernel_launch));
}

static void run_launch(void *argument)
{
    struct kernel_launch *launch = argument;
    entry_run(launch->entry, &launch->call, launch->columns, launch->rows);
    free(launch);
}

API(LaunchKernel)
(struct kernel_handle *kernel, unsigned columns, unsigned rows, unsigned layers, unsigned threads,
 unsigned thread_rows, unsigned thread_layers, unsigned shared, void *stream, void **parameters,
 void **extra)
{
    if (!columns || columns > INT32_MAX || !rows || rows > UINT16_MAX || layers != 1 ||
        threads != ICCL_BLOCK_THREADS || thread_rows != 1 || thread_layers != 1 || shared || extra)
        return INVALID_VALUE;
    const int status = load(kernel, standin_stream_device(stream));
    if (status)
        return status;
    standin_add(STANDIN_KERNELS, 1);
    void *launch = duplicate_launch(&(struct kernel_launch){
        kernel->entry, columns, rows, *(const struct iccl_kernel_call *)parameters[0]});
    return standin_enqueue(stream,
                           (struct standin_work){run_launch, launch, duplicate_launch, free});
}

/* Virtual memory: the addresses are the memory, and the other calls only check their arguments. */

API(MemGetAllocationGranularity)(size_t *bytes, const int *properties, int option)
{
    *bytes = GRANULE;
    return properties[0] == 1 && option <= 1 ? 0 : INVALID_VALUE;
}

API(MemAddressReserve)(void **address, size_t bytes, size_t alignment, void *wish, uint64_t flags)
{
    return bytes % GRANULE || alignment || wish || flags ? INVALID_VALUE
                                                         : cudaMalloc(address, bytes);
}

API(MemCreate)(uint64_t *handle, size_t bytes, const int *properties, uint64_t flags)
{
    *handle = bytes;
    return bytes % GRANULE || properties[0] != 1 || flags ? INVALID_VALUE : 0;
}

API(MemMap)(void *address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    return standin_reach(address, bytes) && !offset && handle == bytes && !flags ? 0
                                                                                 : INVALID_VALUE;
}

API(MemSetAccess)(void *address, size_t bytes, const void *rights, size_t count)
{
    return standin_reach(address, bytes) && rights && count ? 0 : INVALID_VALUE;
}
