/* What a build without UCX has in place of the rest of this folder. */
#include "backends/native/net/net.h"

infinicclResult_t iccl_net_open(const struct iccl_net_setup *setup, struct iccl_net **net)
{
    (void)setup, (void)net;
    return iccl_fail(infinicclNotSupported,
                     "the ranks are on several nodes, but this libinfiniccl was built without UCX; "
                     "run on one node, or rebuild with --with-ucx");
}
