/*
 * A vendor's runtime, chosen with -DVENDOR_<name>. It shares no definition with devices/. Where a
 * vendor publishes no numbers, the ones here differ from CUDA's on purpose.
 */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standins/machine.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* KINDS lists plain, pinned, device and managed memory; at -1 the query fails. */
#if defined(VENDOR_nvidia)
#define VENDOR "nvidia", 1, cuda, "CUDA_VISIBLE_DEVICES"
#define KINDS 0, 1, 2, 3
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 88, NOT_READY = 600, VERSION = 13000 };
#elif defined(VENDOR_iluvatar)
#define VENDOR "iluvatar", 2, cuda, "CUDA_VISIBLE_DEVICES"
#define KINDS 0, 1, 2
enum { KIND_WORD = 1, ATTRIBUTE_BYTES = 40, NOT_READY = 600, VERSION = 10020 };
#elif defined(VENDOR_metax)
#define VENDOR "metax", 3, mc, "MACA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
#define KINDS 2, 0, 1
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 32, NOT_READY = 34, VERSION = 3000 };
#elif defined(VENDOR_moore)
#define VENDOR "moore", 4, musa, "MUSA_VISIBLE_DEVICES"
#define KINDS -1, 2, 3
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 24, NOT_READY = 600, VERSION = 40000 };
#elif defined(VENDOR_cambricon)
#define VENDOR "cambricon", 5, cnrt, "MLU_VISIBLE_DEVICES"
#define KINDS 0, 1, 2
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 48, NOT_READY = 1 };
#elif defined(VENDOR_hygon)
#define VENDOR "hygon", 6, hip, "HIP_VISIBLE_DEVICES"
#define KINDS -1, 0, 1
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 32, NOT_READY = 600, VERSION = 50700000 };
#else
#define VENDOR "amd", 7, hip, "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"
#define KINDS 0, 1, 2, 3
enum { KIND_WORD = 0, ATTRIBUTE_BYTES = 32, NOT_READY = 600, VERSION = 60200000 };
#endif

#ifdef VENDOR_cambricon
enum { INVALID = 100002, NO_MEMORY = 100100, NO_DEVICE = 100004, NO_TIMING = 4 };
enum { TO_DEVICE = 0, ON_DEVICE = 1, TO_HOST = 2, ON_HOST = 3, INFERRED = 5 };
#else
enum { INVALID = 1, NO_MEMORY = 2, OLD_DRIVER = 35, NO_DEVICE = 100, NO_TIMING = 2 };
enum { ON_HOST, TO_DEVICE, TO_HOST, ON_DEVICE, INFERRED };
#endif

#define APPLY(macro, ...) macro(__VA_ARGS__)
#define DEFINE(name, number, prefix, ...) \
    const char vendor_name[] = name;      \
    const int vendor_number = number;     \
    const char *const visible_variables[] = {__VA_ARGS__, NULL};
#define PASTE(call, name, number, prefix, ...) prefix##call
#define NAME(call) APPLY(PASTE, call, VENDOR)
#define API(call) STANDIN_EXPORT int NAME(call)

/* The calls that Cambricon only spells differently. */
#ifdef VENDOR_cambricon
#define EITHER(cuda, cambricon) cambricon
#else
#define EITHER(cuda, cambricon) cuda
#endif

APPLY(DEFINE, VENDOR)

static _Thread_local int last_error;

static int status(bool fine, int error)
{
    return fine ? 0 : (last_error = error);
}

static int outcome(int error)
{
    return status(!error, error == INVALID_VALUE ? INVALID : error);
}

API(GetLastError)(void)
{
    int error = last_error;
    last_error = 0;
    return error;
}

STANDIN_EXPORT const char *NAME(EITHER(GetErrorString, GetErrorStr))(int error)
{
    if (error >= CAPTURE_UNSUPPORTED && error <= CAPTURED_EVENT)
        return "not permitted while a stream is capturing";
    return error == NO_MEMORY   ? "out of memory"
           : error == NO_DEVICE ? "no device is detected"
           : error == NOT_READY ? "device not ready"
                                : "invalid argument";
}

static void *idle(void *unused)
{
    while (pause())
        continue;
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    if (getenv("STANDIN_THREADS") && pthread_create(&thread, NULL, idle, NULL) == 0)
        pthread_detach(thread);
}

#ifdef VENDOR_nvidia
/* The release is that of the file's name, so that a copy can stand for another. */
static int load_driver(void)
{
    Dl_info self;
    char path[PATH_MAX];
    dladdr(vendor_name, &self);
    const char *name = strrchr(self.dli_fname, '/') + 1;
    snprintf(path, sizeof path, "%.*slibcuda.so.1", (int)(name - self.dli_fname), self.dli_fname);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const long release = strtol(strrchr(name, '.') + 1, NULL, 10);
    return status(release <= standin_setting("STANDIN_DRIVER", INT_MAX) / 1000, OLD_DRIVER);
}
#endif

API(GetDeviceCount)(int *count)
{
#ifdef VENDOR_nvidia
    if (load_driver())
        return OLD_DRIVER;
#endif
    start_thread();
    *count = device_count();
    return status(*count, NO_DEVICE);
}

API(SetDevice)(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_thread);
    return status(device_select(device), INVALID);
}

API(GetDevice)(int *device)
{
    *device = standin_current_device();
    return status(device_count(), NO_DEVICE);
}

API(EITHER(DeviceSynchronize, SyncDevice))(void)
{
    if (capture_check_unsafe())
        return outcome(CAPTURE_UNSUPPORTED);
    standin_synchronize();
    return 0;
}

API(DeviceGetPCIBusId)(char *id, int length, int device)
{
    const char *text = standin_bus_id(device);
    return status(text && snprintf(id, length, "%s", text) < length, INVALID);
}

API(PointerGetAttributes)(int *attributes, const void *pointer)
{
    static const int kinds[MANAGED + 1] = {KINDS};
    enum memory kind = memory_kind(pointer);
    if (kinds[kind] < 0)
        return status(false, INVALID);
    memset(attributes, 0, ATTRIBUTE_BYTES);
    attributes[KIND_WORD] = kinds[kind];
    attributes[KIND_WORD + 1] = kind >= DEVICE ? standin_memory_device(pointer) : 0;
    return 0;
}

static int obtain(void **pointer, enum memory kind, size_t bytes)
{
    if (capture_check_unsafe())
        return outcome(CAPTURE_UNSUPPORTED);
    *pointer = memory_allocate(kind, bytes);
    return status(*pointer || (!bytes && kind != PINNED), NO_MEMORY);
}

static int give_back(void *pointer, enum memory kind)
{
    return capture_check_unsafe() ? outcome(CAPTURE_UNSUPPORTED)
                                  : status(memory_release(kind, pointer), INVALID);
}

API(Malloc)(void **pointer, size_t bytes)
{
    start_thread();
    return obtain(pointer, DEVICE, bytes);
}

API(Free)(void *pointer)
{
    return give_back(pointer, DEVICE);
}

static int allocate_pinned(void **pointer, size_t bytes, unsigned flags)
{
    return flags ? status(false, INVALID) : obtain(pointer, PINNED, bytes);
}

#if defined(VENDOR_hygon) || defined(VENDOR_amd)
#define FREE_PINNED HostFree
API(HostMalloc)(void **pointer, size_t bytes, unsigned flags)
{
    return allocate_pinned(pointer, bytes, flags);
}
#else
#define FREE_PINNED FreeHost
API(EITHER(MallocHost, HostMalloc))(void **pointer, size_t bytes)
{
    return allocate_pinned(pointer, bytes, 0);
}
#endif

#ifdef VENDOR_nvidia
API(HostAlloc)(void **pointer, size_t bytes, unsigned flags)
{
    return allocate_pinned(pointer, bytes, flags);
}
#endif

#ifdef VENDOR_iluvatar
STANDIN_EXPORT int ixMalloc(void **pointer, size_t bytes)
{
    return cudaMalloc(pointer, bytes);
}
#endif

API(FREE_PINNED)(void *pointer)
{
    return give_back(pointer, PINNED);
}

static int copy(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    bool to_device = kind == TO_DEVICE || kind == ON_DEVICE;
    bool from_device = kind == TO_HOST || kind == ON_DEVICE;
    if (kind == INFERRED) {
        to_device = memory_kind(to) >= DEVICE;
        from_device = memory_kind(from) >= DEVICE;
    }
    return outcome(memory_copy(to, to_device, from, from_device, bytes, stream));
}

API(EITHER(StreamDestroy, QueueDestroy))(void *stream)
{
    stream_destroy(stream);
    return 0;
}

API(EITHER(StreamQuery, QueueQuery))(void *stream)
{
    bool idle;
    const int error = stream_query(stream, &idle);
    return error || idle ? outcome(error) : NOT_READY;
}

API(EITHER(StreamSynchronize, QueueSync))(void *stream)
{
    return outcome(stream_synchronize(stream));
}

API(EITHER(LaunchHostFunc, InvokeHostFunc))(void *stream, void (*function)(void *), void *argument)
{
    return outcome(stream_call_host(stream, function, argument));
}

API(EITHER(EventCreateWithFlags, NotifierCreateWithFlags))(void **event, unsigned flags)
{
    *event = flags == NO_TIMING ? event_create() : NULL;
    return status(*event, INVALID);
}

API(EITHER(EventDestroy, NotifierDestroy))(void *event)
{
    event_destroy(event);
    return 0;
}

API(EITHER(EventQuery, QueryNotifier))(void *event)
{
    bool happened;
    const int error = event_query(event, &happened);
    return error || happened ? outcome(error) : NOT_READY;
}

API(EITHER(EventSynchronize, WaitNotifier))(void *event)
{
    return outcome(event_synchronize(event));
}

#if defined(VENDOR_metax) || defined(VENDOR_moore) || defined(VENDOR_cambricon)
API(EITHER(EventRecordWithFlags, PlaceNotifierWithFlags))(void *event, void *stream, unsigned flags)
{
    return outcome(flags ? INVALID_VALUE : event_record(event, stream));
}
#else
API(EventRecord)(void *event, void *stream)
{
    return outcome(event_record(event, stream));
}
#endif

#ifdef VENDOR_cambricon
API(MemcpyAsync_V2)(void *to, const void *from, size_t bytes, void *queue, int direction)
{
    return copy(to, from, bytes, direction, queue);
}

API(QueueCreate)(void **queue)
{
    *queue = stream_create();
    return 0;
}

API(QueueWaitNotifier)(void *notifier, void *queue, unsigned flags)
{
    return outcome(flags ? INVALID_VALUE : stream_wait(queue, notifier));
}
#else
API(MemcpyAsync)(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    return copy(to, from, bytes, kind, stream);
}

/* Only streams that do not synchronise with the default one are simulated. */
API(StreamCreateWithFlags)(void **stream, unsigned flags)
{
    *stream = flags == 1 ? stream_create() : NULL;
    return status(*stream, INVALID);
}

API(StreamWaitEvent)(void *stream, void *event, unsigned flags)
{
    return outcome(flags ? INVALID_VALUE : stream_wait(stream, event));
}

#if defined(VENDOR_nvidia) || defined(VENDOR_amd)
API(StreamIsCapturing)(void *stream, int *state)
{
    *state = capture_status(stream);
    return 0;
}

API(StreamBeginCapture)(void *stream, int mode)
{
    return outcome(capture_begin(stream, (enum capture_mode)mode));
}

API(StreamEndCapture)(void *stream, void **graph)
{
    return outcome(capture_end(stream, graph));
}

API(GraphInstantiateWithFlags)(void **executable, void *graph, unsigned long long flags)
{
    return status(!flags && (*executable = graph_instantiate(graph)), INVALID);
}

API(GraphLaunch)(void *executable, void *stream)
{
    return outcome(graph_launch(executable, stream));
}

API(GraphDestroy)(void *graph)
{
    graph_release(graph);
    return 0;
}

API(GraphExecDestroy)(void *executable)
{
    graph_release(executable);
    return 0;
}

API(MallocManaged)(void **pointer, size_t bytes, unsigned flags)
{
    return flags == 1 ? obtain(pointer, MANAGED, bytes) : status(false, INVALID);
}

API(ThreadExchangeStreamCaptureMode)(int *mode)
{
    int before = capture_mode;
    capture_mode = (enum capture_mode) * mode;
    *mode = before;
    return 0;
}
#endif

API(RuntimeGetVersion)(int *version)
{
    *version = VERSION;
    return 0;
}

STANDIN_EXPORT const char *NAME(GetErrorName)(int error)
{
    return error == NOT_READY ? "ErrorNotReady" : error == NO_DEVICE ? "ErrorNoDevice" : "Error";
}
#endif
