/* The few calls of NVIDIA's driver that its runtime does not offer. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standins/standin.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define API(name) STANDIN_EXPORT int cu##name

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, GRANULE = 2 << 20, YIELDS = 100 };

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

static void *duplicate(const void *operation)
{
    void *copy = malloc(sizeof(struct operation));
    if (!copy)
        abort();
    return memcpy(copy, operation, sizeof(struct operation));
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
