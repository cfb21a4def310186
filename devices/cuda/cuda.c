#include "devices/cuda/cuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "devices/cuda/launch.h"

/* Which word of a pointer's attributes holds the kind of memory, and its values for the host. */
struct host_kinds {
    int word;
    uint32_t plain, pinned;
};

struct runtime {
    struct iccl_device device;
    const struct iccl_cuda_dialect *dialect;
#define FIELD(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    ICCL_CUDA_CALLS(FIELD, void *, void *, int, uint32_t)
    /* Some vendors take no flags in these two, and never see the 0 that we pass. */
    int (*HostAlloc)(void **, size_t, unsigned);
    int (*EventRecord)(void *, void *, unsigned);
    int (*FreeHost)(void *);
    const char *(*GetErrorString)(int);
    /* These may be NULL. */
    const char *(*GetErrorName)(int);
    int (*StreamIsCapturing)(void *, int *);
    int (*ThreadExchangeStreamCaptureMode)(int *);
    int (*LaunchHostFunc)(void *, void (*)(void *), void *);
    struct {
        ICCL_CUDA_DRIVER_CALLS(FIELD, void *, uintptr_t, char)
    } driver;
    atomic_bool knows_kinds;
    struct host_kinds kinds;
};

static struct runtime runtimes[ICCL_DEVICES];

#define RUNTIME (&runtimes[device->id])
#define CALL(name, ...) check(RUNTIME, #name, RUNTIME->name(__VA_ARGS__))

static infinicclResult_t check(const struct runtime *runtime, const char *name, int status)
{
    if (!status)
        return infinicclSuccess;
    runtime->GetLastError(); /* or the program would take it for an error of its own */
    return iccl_fail(infinicclUnhandledError, "%s%s failed: %s (%d)", runtime->dialect->prefix,
                     name, runtime->GetErrorString(status), status);
}

/* Unless the thread is in relaxed mode, a query or an allocation ruins the program's captures. */
static int exchange_mode(const struct runtime *runtime, int mode)
{
    if (runtime->ThreadExchangeStreamCaptureMode)
        runtime->ThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

#define RETURN_RELAXED(call)                                                \
    do {                                                                    \
        const int mode = exchange_mode(RUNTIME, ICCL_CUDA_CAPTURE_RELAXED); \
        const infinicclResult_t result = (call);                            \
        exchange_mode(RUNTIME, mode);                                       \
        return result;                                                      \
    } while (0)

/* Not every vendor publishes its numbers, so the name counts too. */
static bool status_is(const struct runtime *runtime, int status, int number, const char *name)
{
    if (!status || status == number)
        return status;
    const char *its_name = runtime->GetErrorName ? runtime->GetErrorName(status) : NULL;
    return its_name && strstr(its_name, name);
}

static infinicclResult_t check_query(const struct runtime *runtime, const char *name, int status)
{
    if (!status_is(runtime, status, ICCL_CUDA_NOT_READY, "ErrorNotReady"))
        return check(runtime, name, status);
    if (!runtime->dialect->is_original)
        runtime->GetLastError();
    return infinicclInProgress;
}

/* Some runtimes fail on plain host memory instead of describing it. */
static bool describe(const struct runtime *runtime, const void *pointer,
                     uint32_t words[ICCL_CUDA_ATTRIBUTE_WORDS])
{
    memset(words, 0, ICCL_CUDA_ATTRIBUTE_WORDS * sizeof *words);
    if (runtime->PointerGetAttributes(words, pointer) == 0)
        return true;
    runtime->GetLastError();
    return false;
}

static infinicclResult_t compare_kinds(struct runtime *runtime, void *on_device, void *pinned)
{
    _Alignas(16) uint32_t of_device[ICCL_CUDA_ATTRIBUTE_WORDS],
        of_pinned[ICCL_CUDA_ATTRIBUTE_WORDS], of_plain[ICCL_CUDA_ATTRIBUTE_WORDS];
    bool described =
        describe(runtime, on_device, of_device) && describe(runtime, pinned, of_pinned);
    const uint32_t *plain = describe(runtime, runtime, of_plain) ? of_plain : of_pinned;
    /* Addresses, which differ too, begin after two words in every layout that is known. */
    for (int word = 0; described && word < 2; word++) {
        if (of_device[word] != of_pinned[word] && of_device[word] != plain[word]) {
            runtime->kinds = (struct host_kinds){word, plain[word], of_pinned[word]};
            runtime->knows_kinds = true;
            return infinicclSuccess;
        }
    }
    return iccl_fail(infinicclUnhandledError,
                     "%sPointerGetAttributes does not tell device memory from host memory in a "
                     "known way, so this release of the runtime in %s cannot be used",
                     runtime->dialect->prefix, runtime->device.root);
}

/*
 * Allocates, so it waits for the first use: at loading, every rank would take memory on device 0.
 * The samples are kept, since to free them would wait for all of the program's streams.
 */
static infinicclResult_t learn_kinds(const struct iccl_device *device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (RUNTIME->knows_kinds)
        return infinicclSuccess;
    void *on_device, *pinned;
    pthread_mutex_lock(&lock);
    infinicclResult_t result = infinicclSuccess;
    if (!RUNTIME->knows_kinds && (result = CALL(Malloc, &on_device, 64)) == infinicclSuccess &&
        (result = CALL(HostAlloc, &pinned, 64, 0)) == infinicclSuccess)
        result = compare_kinds(RUNTIME, on_device, pinned);
    pthread_mutex_unlock(&lock);
    return result;
}

static infinicclResult_t select_device(const struct iccl_device *device, int index)
{
    ICCL_TRY(CALL(SetDevice, index));
    return learn_kinds(device);
}

static infinicclResult_t current(const struct iccl_device *device, int *index)
{
    return CALL(GetDevice, index);
}

static infinicclResult_t bus_id(const struct iccl_device *device, int index,
                                char id[ICCL_BUS_ID_MAX])
{
    char text[64] = "";
    ICCL_TRY(CALL(DeviceGetPCIBusId, text, sizeof text - 1, index));
    return iccl_vendor_bus_id(text, id);
}

static uint16_t instance(const struct iccl_device *device, int index)
{
    int handle;
    char uuid[ICCL_CUDA_UUID_BYTES];
    if (!RUNTIME->driver.DeviceGet || !RUNTIME->driver.DeviceGetUuid_v2 ||
        RUNTIME->driver.DeviceGet(&handle, index) != 0 ||
        RUNTIME->driver.DeviceGetUuid_v2(uuid, handle) != 0)
        return 0;
    return (uint16_t)iccl_hash(ICCL_HASH_SEED, uuid, sizeof uuid);
}

/* Managed memory counts as the device's, since work on a stream may be writing it. */
static bool owns(const struct iccl_device *device, const void *pointer)
{
    _Alignas(16) uint32_t words[ICCL_CUDA_ATTRIBUTE_WORDS];
    if (learn_kinds(device) != infinicclSuccess || !describe(RUNTIME, pointer, words))
        return false;
    const struct host_kinds *kinds = &RUNTIME->kinds;
    return words[kinds->word] != kinds->plain && words[kinds->word] != kinds->pinned;
}

static infinicclResult_t allocate(const struct iccl_device *device, size_t bytes, void **pointer)
{
    ICCL_TRY(learn_kinds(device));
    RETURN_RELAXED(CALL(Malloc, pointer, bytes));
}

static infinicclResult_t release(const struct iccl_device *device, void *pointer)
{
    RETURN_RELAXED(CALL(Free, pointer));
}

static infinicclResult_t allocate_pinned(const struct iccl_device *device, size_t bytes,
                                         void **pointer)
{
    RETURN_RELAXED(
        check(RUNTIME, RUNTIME->dialect->allocate_pinned, RUNTIME->HostAlloc(pointer, bytes, 0)));
}

static infinicclResult_t release_pinned(const struct iccl_device *device, void *pointer)
{
    RETURN_RELAXED(check(RUNTIME, RUNTIME->dialect->release_pinned, RUNTIME->FreeHost(pointer)));
}

static infinicclResult_t copy(const struct iccl_device *device, void *to, const void *from,
                              size_t bytes, enum iccl_direction direction, void *stream)
{
    static const int kinds[] = {[ICCL_TO_DEVICE] = ICCL_CUDA_TO_DEVICE,
                                [ICCL_TO_HOST] = ICCL_CUDA_TO_HOST,
                                [ICCL_ON_DEVICE] = ICCL_CUDA_ON_DEVICE};
    return CALL(MemcpyAsync, to, from, bytes, kinds[direction], stream);
}

static infinicclResult_t stream_create(const struct iccl_device *device, void **stream)
{
    return CALL(StreamCreateWithFlags, stream, ICCL_CUDA_NON_BLOCKING);
}

static infinicclResult_t stream_destroy(const struct iccl_device *device, void *stream)
{
    return CALL(StreamDestroy, stream);
}

static infinicclResult_t stream_query(const struct iccl_device *device, void *stream)
{
    RETURN_RELAXED(check_query(RUNTIME, "StreamQuery", RUNTIME->StreamQuery(stream)));
}

static infinicclResult_t stream_synchronize(const struct iccl_device *device, void *stream)
{
    RETURN_RELAXED(CALL(StreamSynchronize, stream));
}

static infinicclResult_t stream_wait(const struct iccl_device *device, void *stream, void *event)
{
    return CALL(StreamWaitEvent, stream, event, 0);
}

static infinicclResult_t event_create(const struct iccl_device *device, void **event)
{
    return CALL(EventCreateWithFlags, event, ICCL_CUDA_NO_TIMING);
}

static infinicclResult_t event_destroy(const struct iccl_device *device, void *event)
{
    return CALL(EventDestroy, event);
}

static infinicclResult_t event_record(const struct iccl_device *device, void *event, void *stream)
{
    return CALL(EventRecord, event, stream, 0);
}

static infinicclResult_t event_query(const struct iccl_device *device, void *event)
{
    RETURN_RELAXED(check_query(RUNTIME, "EventQuery", RUNTIME->EventQuery(event)));
}

static bool captures(const struct iccl_device *device, void *stream)
{
    int state = ICCL_CUDA_NOT_CAPTURING;
    const int status = RUNTIME->StreamIsCapturing ? RUNTIME->StreamIsCapturing(stream, &state) : 0;
    if (status)
        RUNTIME->GetLastError();
    /* Work on the default stream would then ruin another stream's capture. */
    return status == ICCL_CUDA_CAPTURE_IMPLICIT || state != ICCL_CUDA_NOT_CAPTURING;
}

static void ignore_captures(const struct iccl_device *device)
{
    exchange_mode(RUNTIME, ICCL_CUDA_CAPTURE_RELAXED);
}

static infinicclResult_t call_host(const struct iccl_device *device, void *stream,
                                   void (*function)(void *), void *argument)
{
    return CALL(LaunchHostFunc, stream, function, argument);
}

/* The runtime has the driver's numbers for its errors. Pinned memory has one address everywhere. */
static infinicclResult_t write_value(const struct iccl_device *device, void *stream,
                                     iccl_flag *flag, uint32_t value)
{
    return check(RUNTIME, " driver's StreamWriteValue32",
                 RUNTIME->driver.StreamWriteValue32_v2(stream, (uintptr_t)flag, value, 0));
}

static infinicclResult_t wait_value(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                    uint32_t value)
{
    return check(
        RUNTIME, " driver's StreamWaitValue32",
        RUNTIME->driver.StreamWaitValue32_v2(stream, (uintptr_t)flag, value, ICCL_CUDA_WAIT_GEQ));
}

/* From CUDA 12 on, to select a device makes its context the thread's, as the driver needs. */
static infinicclResult_t load_kernels(const struct iccl_device *device)
{
    if (!RUNTIME->dialect->is_original || device->version < 12000)
        return iccl_fail(infinicclNotSupported, "they need NVIDIA's GPUs, and CUDA 12 or later");
    ICCL_TRY(iccl_device_prepare(device));
    RETURN_RELAXED(iccl_cuda_load_kernels());
}

static infinicclResult_t launch(const struct iccl_device *device,
                                const struct iccl_kernel_call *call, void *stream)
{
    ICCL_TRY(iccl_device_prepare(device));
    return iccl_cuda_launch(call, stream);
}

static const struct iccl_device_ops ops = {
    .select = select_device,
    .current = current,
    .bus_id = bus_id,
    .instance = instance,
    .owns = owns,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .copy = copy,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_query = stream_query,
    .stream_synchronize = stream_synchronize,
    .stream_wait = stream_wait,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_query = event_query,
    .captures = captures,
    .ignore_captures = ignore_captures,
    .call_host = call_host,
    .write_value = write_value,
    .wait_value = wait_value,
    .load_kernels = load_kernels,
    .launch = launch,
};

static infinicclResult_t bind_calls(struct runtime *runtime, void *library)
{
    const struct iccl_cuda_dialect *dialect = runtime->dialect;
#define BIND(name, field) iccl_vendor_bind(library, dialect->prefix, name, &runtime->field)
#define REQUIRE(name, parameters) ICCL_TRY(BIND(#name, name));
    ICCL_CUDA_CALLS(REQUIRE, , , , )
    ICCL_TRY(BIND("GetErrorString", GetErrorString));
    ICCL_TRY(BIND(dialect->allocate_pinned, HostAlloc));
    ICCL_TRY(BIND(dialect->release_pinned, FreeHost));
    if (BIND("EventRecord", EventRecord) != infinicclSuccess)
        ICCL_TRY(BIND("EventRecordWithFlags", EventRecord));
    BIND("GetErrorName", GetErrorName);
    BIND("StreamIsCapturing", StreamIsCapturing);
    BIND("ThreadExchangeStreamCaptureMode", ThreadExchangeStreamCaptureMode);
    if (BIND("LaunchHostFunc", LaunchHostFunc) == infinicclSuccess)
        runtime->device.flags = ICCL_BY_HOST_FUNCTIONS;
    return infinicclSuccess;
}

/* The runtime has loaded the driver by now. One from before CUDA 11.7 lacks some of these. */
static void bind_driver(struct runtime *runtime)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return;
#define OFFER(name, parameters) iccl_vendor_bind(driver, "cu", #name, &runtime->driver.name);
    ICCL_CUDA_DRIVER_CALLS(OFFER, , , )
    if (runtime->driver.StreamWriteValue32_v2 && runtime->driver.StreamWaitValue32_v2)
        runtime->device.flags = ICCL_BY_MEMORY_OPERATIONS;
}

infinicclResult_t iccl_cuda_open(const struct iccl_vendor *vendor, void *library,
                                 struct iccl_device **device)
{
    struct runtime *runtime = &runtimes[vendor->id];
    runtime->dialect = vendor->dialect;
    runtime->device.ops = &ops;
    runtime->kinds = (struct host_kinds){0, ICCL_CUDA_UNREGISTERED, ICCL_CUDA_PINNED};
    runtime->knows_kinds = runtime->dialect->is_original;
    ICCL_TRY(bind_calls(runtime, library));

    int status = runtime->GetDeviceCount(&runtime->device.count);
    if (status_is(runtime, status, ICCL_CUDA_OLD_DRIVER, "ErrorInsufficientDriver"))
        return iccl_fail(infinicclNotSupported,
                         "the driver is missing, or older than this runtime; update it, or set %s "
                         "to an older SDK",
                         vendor->variables[0]);
    if (status_is(runtime, status, ICCL_CUDA_NO_DEVICE, "ErrorNoDevice"))
        runtime->device.count = 0;
    else
        ICCL_TRY(check(runtime, "GetDeviceCount", status));
    if (runtime->dialect->is_original)
        bind_driver(runtime);
    int (*get_version)(int *);
    if (iccl_vendor_bind(library, runtime->dialect->prefix, "RuntimeGetVersion", &get_version) ==
        infinicclSuccess)
        get_version(&runtime->device.version);
    *device = &runtime->device;
    return infinicclSuccess;
}
