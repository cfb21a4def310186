#include "lib/foreign.h"

#include "lib/create.h"
#include "lib/handles.h"
#include "lib/report.h"

void iccl_foreign_load_runtime(void)
{
    struct iccl_settings settings;
    const struct iccl_device *device;
    /* Whatever they say: the program has a GPU, and CommInitRank tells of a bad setting. */
    iccl_settings_default(&settings);
    iccl_comm_open_device(&settings, &device);
}

static infinicclResult_t follow(const struct iccl_device *device, const void *send,
                                const void *recv, void *stream)
{
    if ((!send || device->ops->owns(device, send)) && (!recv || device->ops->owns(device, recv)))
        return infinicclSuccess;
    if (iccl_device_captures(device, stream))
        return iccl_fail(infinicclInvalidArgument,
                         "a graph cannot capture a routed call on host memory; use device memory");
    return device->ops->stream_synchronize(device, stream);
}

infinicclResult_t iccl_foreign_follow_stream(infinicclComm_t handle, const void *send,
                                             const void *recv, void *stream)
{
    const struct iccl_comm *comm = iccl_handle_pin(handle);
    if (!comm)
        return iccl_handle_fail(handle);
    const struct iccl_device *device = comm->team.device;
    int index = comm->device_index, previous;
    iccl_handle_unpin();
    ICCL_TRY(iccl_device_enter(device, index, &previous));
    const infinicclResult_t result = follow(device, send, recv, stream);
    iccl_device_leave(device, index, previous);
    return result;
}

infinicclResult_t iccl_foreign_error(infinicclComm_t handle)
{
    const struct iccl_comm *comm = iccl_handle_pin(handle);
    if (!comm)
        return iccl_handle_fail(handle);
    const infinicclResult_t error = comm->backend ? comm->backend->error : iccl_comm_fail_ended();
    if (error != infinicclSuccess && comm->backend)
        iccl_error_record("%s", comm->backend->message);
    iccl_handle_unpin();
    return error;
}

void iccl_foreign_mute(bool mute)
{
    iccl_report_mute(mute);
}
