#include "backends/failed.h"

#include <stdlib.h>

static void fail_nothing(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    (void)backend, (void)error, (void)message;
}

static void close_failed(struct iccl_backend *backend)
{
    free(backend);
}

infinicclResult_t iccl_failed_open(struct iccl_team *team, infinicclResult_t error,
                                   struct iccl_backend **backend)
{
    static const struct iccl_backend_ops ops = {
        .name = "none", .fail = fail_nothing, .close = close_failed};
    if (!(*backend = calloc(1, sizeof **backend)))
        return iccl_fail_memory();
    (*backend)->ops = &ops;
    (*backend)->team = team;
    iccl_backend_fail(*backend, error);
    return infinicclSuccess;
}
