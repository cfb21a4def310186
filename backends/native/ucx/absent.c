/* What a build without UCX has in place of the rest of this folder. */
#include "backends/native/ucx/net.h"

infinicclResult_t iccl_net_load(void)
{
    return iccl_fail(
        infinicclNotSupported,
        "a job on several nodes needs UCX, but this libinfiniccl was built without it; "
        "run on one node, or rebuild with --with-ucx");
}

infinicclResult_t iccl_network_find(const char *devices, struct iccl_network **network)
{
    (void)devices, (void)network;
    return iccl_net_load();
}
