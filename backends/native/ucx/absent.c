/* What a build without UCX has in place of the rest of this folder. */
#include "backends/native/ucx/net.h"

infinicclResult_t iccl_net_load(void)
{
    return iccl_fail(
        infinicclNotSupported,
        "a job on several nodes needs UCX, but this libinfiniccl was built without it; "
        "run on one node, or rebuild with --with-ucx");
}

infinicclResult_t iccl_net_open(const struct iccl_net_setup *setup, struct iccl_net **net)
{
    (void)setup, (void)net;
    return iccl_net_load();
}
