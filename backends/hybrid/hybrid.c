#include "backends/hybrid/hybrid.h"

#include "backends/hybrid/bridge.h"

infinicclResult_t iccl_hybrid_open(struct iccl_team *team, struct iccl_boot *boot,
                                   const struct iccl_ccl_setup *setup,
                                   struct iccl_backend **backend)
{
    struct iccl_backend *parts[ICCL_ROUTER_PARTS];
    ICCL_TRY(iccl_ccl_open_parts(team, boot, setup, parts));
    infinicclResult_t status =
        iccl_bridge_open(team, boot, setup->open_host, parts[ICCL_ROUTE_LIBRARY],
                         iccl_ccl_rank_has_kernels(team, setup), &parts[ICCL_ROUTE_BRIDGE]);
    return iccl_ccl_assemble(team, boot, status, setup, parts, backend);
}
