#include "backends/parts.h"

#include <stdio.h>

infinicclResult_t iccl_parts_poll(struct iccl_backend *const *parts, int count, bool *moved)
{
    bool running = false;
    for (int i = 0; i < count; i++) {
        struct iccl_backend *part = parts[i];
        if (!part)
            continue;
        infinicclResult_t result = iccl_backend_poll(part, moved);
        if (result != infinicclInProgress)
            ICCL_TRY(result);
        running |= part->running != NULL;
    }
    return running ? infinicclInProgress : infinicclSuccess;
}

bool iccl_parts_arm(struct iccl_backend *const *parts, int count)
{
    for (int i = 0; i < count; i++)
        if (parts[i] && !iccl_backend_arm(parts[i]))
            return false;
    return true;
}

infinicclResult_t iccl_parts_inspect(struct iccl_backend *const *parts, int count,
                                     const struct iccl_stall *stall)
{
    for (int i = 0; i < count; i++) {
        if (!parts[i])
            continue;
        ICCL_TRY(iccl_backend_inspect(parts[i], stall));
    }
    return infinicclSuccess;
}

void iccl_parts_fail(struct iccl_backend *const *parts, int count, infinicclResult_t error,
                     const char *message)
{
    for (int i = 0; i < count; i++)
        if (parts[i])
            iccl_backend_fail(parts[i], iccl_fail(error, "%s", message));
}

void iccl_parts_close(struct iccl_backend *const *parts, int count)
{
    for (int i = 0; i < count; i++)
        iccl_backend_close(parts[i]);
}

void iccl_parts_discard(struct iccl_backend *const *parts, int count, infinicclResult_t error)
{
    char message[ICCL_MESSAGE_MAX];
    snprintf(message, sizeof message, "%s", iccl_error_message());
    iccl_parts_fail(parts, count, error, message);
    iccl_parts_close(parts, count);
    iccl_error_record("%s", message);
}
