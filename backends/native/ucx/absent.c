/* What a build without UCX has in place of the rest of this folder. */
#include "backends/native/ucx/ucx.h"

infinicclResult_t iccl_ucx_load(void)
{
    return iccl_fail(infinicclNotSupported,
                     "this libinfiniccl was built without UCX; rebuild with --with-ucx");
}

infinicclResult_t iccl_ucx_open(const struct iccl_transport *model, const char *devices,
                                struct iccl_ucx **ucx)
{
    (void)model, (void)devices, (void)ucx;
    return iccl_ucx_load();
}
