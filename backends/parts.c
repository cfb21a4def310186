#include "backends/parts.h"

#include <stdio.h>

static infinicclResult_t error_of(const struct iccl_backend *part)
{
    if (part->error == infinicclSuccess)
        return infinicclSuccess;
    return iccl_fail(part->error, "%s", part->message);
}

infinicclResult_t iccl_parts_poll(struct iccl_backend *const *parts, int count, bool *moved)
{
    bool running = false;
    for (int i = 0; i < count; i++) {
        struct iccl_backend *part = parts[i];
        if (!part)
            continue;
        if (part->running) {
            infinicclResult_t result = part->ops->poll(part, moved);
            if (result == infinicclSuccess)
                part->running = false, *moved = true;
            else if (result != infinicclInProgress)
                iccl_backend_fail(part, result);
        }
        ICCL_TRY(error_of(part));
        running |= part->running;
    }
    return running ? infinicclInProgress : infinicclSuccess;
}

infinicclResult_t iccl_parts_inspect(struct iccl_backend *const *parts, int count,
                                     const struct iccl_stall *stall)
{
    for (int i = 0; i < count; i++) {
        if (!parts[i])
            continue;
        iccl_backend_inspect(parts[i], parts[i]->running ? stall : NULL);
        ICCL_TRY(error_of(parts[i]));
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
        if (parts[i])
            parts[i]->ops->close(parts[i]);
}

void iccl_parts_discard(struct iccl_backend *const *parts, int count, infinicclResult_t error)
{
    char message[ICCL_MESSAGE_MAX];
    snprintf(message, sizeof message, "%s", iccl_error_message());
    iccl_parts_fail(parts, count, error, message);
    iccl_parts_close(parts, count);
    iccl_error_record("%s", message);
}
