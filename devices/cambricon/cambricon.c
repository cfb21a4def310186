/* Cambricon's CNRT, which calls streams queues and events notifiers. */
#include "devices/vendor.h"

enum {
    NOT_READY = 1,
    NO_DEVICE = 100004,
    TO_DEVICE = 0,
    ON_DEVICE = 1,
    TO_HOST = 2,
    NO_TIMING = 4,
    DEVICE_MEMORY = 2,
};

#define CALLS(X)                                                   \
    X(GetDeviceCount, (unsigned *))                                \
    X(SetDevice, (int))                                            \
    X(GetDevice, (int *))                                          \
    X(DeviceGetPCIBusId, (char *, int, int))                       \
    X(PointerGetAttributes, (int *, const void *))                 \
    X(Malloc, (void **, size_t))                                   \
    X(Free, (void *))                                              \
    X(HostMalloc, (void **, size_t))                               \
    X(FreeHost, (void *))                                          \
    X(MemcpyAsync_V2, (void *, const void *, size_t, void *, int)) \
    X(QueueCreate, (void **))                                      \
    X(QueueDestroy, (void *))                                      \
    X(QueueQuery, (void *))                                        \
    X(QueueSync, (void *))                                         \
    X(QueueWaitNotifier, (void *, void *, unsigned))               \
    X(NotifierCreateWithFlags, (void **, unsigned))                \
    X(NotifierDestroy, (void *))                                   \
    X(PlaceNotifierWithFlags, (void *, void *, unsigned))          \
    X(QueryNotifier, (void *))                                     \
    X(GetLastError, (void))

static struct {
#define FIELD(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    CALLS(FIELD)
    const char *(*GetErrorStr)(int);
    int (*InvokeHostFunc)(void *, void (*)(void *), void *); /* may be NULL */
} cnrt;

#define MLU const struct iccl_device *device __attribute__((unused))
#define CALL(name, ...) check(#name, cnrt.name(__VA_ARGS__))

static infinicclResult_t check(const char *name, int status)
{
    if (!status)
        return infinicclSuccess;
    cnrt.GetLastError(); /* or the program would take it for an error of its own */
    if (status == NOT_READY)
        return infinicclInProgress;
    return iccl_fail(infinicclUnhandledError, "cnrt%s failed: %s (%d)", name,
                     cnrt.GetErrorStr(status), status);
}

static infinicclResult_t select_device(MLU, int index)
{
    return CALL(SetDevice, index);
}

static infinicclResult_t current(MLU, int *index)
{
    return CALL(GetDevice, index);
}

static infinicclResult_t bus_id(MLU, int index, char id[ICCL_BUS_ID_MAX])
{
    char text[64] = "";
    ICCL_TRY(CALL(DeviceGetPCIBusId, text, sizeof text - 1, index));
    return iccl_vendor_bus_id(text, id);
}

static bool owns(MLU, const void *pointer)
{
    _Alignas(16) int attributes[64] = {0};
    if (cnrt.PointerGetAttributes(attributes, pointer) == 0)
        return attributes[0] == DEVICE_MEMORY;
    cnrt.GetLastError();
    return false;
}

static infinicclResult_t allocate(MLU, size_t bytes, void **pointer)
{
    return CALL(Malloc, pointer, bytes);
}

static infinicclResult_t release(MLU, void *pointer)
{
    return CALL(Free, pointer);
}

static infinicclResult_t allocate_pinned(MLU, size_t bytes, void **pointer)
{
    return CALL(HostMalloc, pointer, bytes);
}

static infinicclResult_t release_pinned(MLU, void *pointer)
{
    return CALL(FreeHost, pointer);
}

static infinicclResult_t copy(MLU, void *to, const void *from, size_t bytes,
                              enum iccl_direction direction, void *stream)
{
    static const int kinds[] = {
        [ICCL_TO_DEVICE] = TO_DEVICE, [ICCL_TO_HOST] = TO_HOST, [ICCL_ON_DEVICE] = ON_DEVICE};
    return CALL(MemcpyAsync_V2, to, from, bytes, stream, kinds[direction]);
}

static infinicclResult_t stream_create(MLU, void **stream)
{
    return CALL(QueueCreate, stream);
}

static infinicclResult_t stream_destroy(MLU, void *stream)
{
    return CALL(QueueDestroy, stream);
}

static infinicclResult_t stream_query(MLU, void *stream)
{
    return CALL(QueueQuery, stream);
}

static infinicclResult_t stream_synchronize(MLU, void *stream)
{
    return CALL(QueueSync, stream);
}

static infinicclResult_t stream_wait(MLU, void *stream, void *event)
{
    return CALL(QueueWaitNotifier, event, stream, 0);
}

static infinicclResult_t event_create(MLU, void **event)
{
    return CALL(NotifierCreateWithFlags, event, NO_TIMING);
}

static infinicclResult_t event_destroy(MLU, void *event)
{
    return CALL(NotifierDestroy, event);
}

static infinicclResult_t event_record(MLU, void *event, void *stream)
{
    return CALL(PlaceNotifierWithFlags, event, stream, 0);
}

static infinicclResult_t event_query(MLU, void *event)
{
    return CALL(QueryNotifier, event);
}

static infinicclResult_t call_host(MLU, void *stream, void (*function)(void *), void *argument)
{
    return CALL(InvokeHostFunc, stream, function, argument);
}

static const struct iccl_device_ops ops = {
    .select = select_device,
    .current = current,
    .bus_id = bus_id,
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
    .call_host = call_host,
};

static infinicclResult_t open_cnrt(const struct iccl_vendor *vendor, void *library,
                                   struct iccl_device **device)
{
    static struct iccl_device mlu = {.ops = &ops};
    (void)vendor;
#define REQUIRE(name, parameters) ICCL_TRY(iccl_vendor_bind(library, "cnrt", #name, &cnrt.name));
    CALLS(REQUIRE)
    REQUIRE(GetErrorStr, )
    if (iccl_vendor_bind(library, "cnrt", "InvokeHostFunc", &cnrt.InvokeHostFunc) ==
        infinicclSuccess)
        mlu.flags = ICCL_BY_HOST_FUNCTIONS;
    unsigned count = 0;
    int status = cnrt.GetDeviceCount(&count);
    if (status != NO_DEVICE)
        ICCL_TRY(check("GetDeviceCount", status));
    mlu.count = (int)count;
    *device = &mlu;
    return infinicclSuccess;
}

const struct iccl_vendor iccl_cambricon = {
    .id = ICCL_DEVICE_CAMBRICON,
    .libraries = {"libcnrt.so"},
    .variables = {"NEUWARE_HOME"},
    .visible = {"MLU_VISIBLE_DEVICES"},
    .usual_root = "/usr/local/neuware",
    .nodes = {"/dev/cambricon_ctl"},
    .open = open_cnrt,
};
