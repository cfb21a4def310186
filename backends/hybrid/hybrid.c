#include "backends/hybrid/hybrid.h"

#include "backends/hybrid/bridge.h"

infinicclResult_t iccl_hybrid_open(struct iccl_team *team, struct iccl_boot *boot,
                                   const struct iccl_ccl_library *library,
                                   iccl_backend_open *open_staged, iccl_backend_open *open_host,
                                   struct iccl_backend **backend)
{
    struct iccl_backend *parts[ICCL_ROUTES], *bridge = NULL;
    ICCL_TRY(iccl_ccl_open_parts(team, boot, library, open_staged, parts));
    infinicclResult_t status =
        iccl_bridge_open(team, boot, open_host, parts[ICCL_ROUTE_COLLECTIVES], &bridge);
    parts[ICCL_ROUTE_COLLECTIVES] = bridge;
    return iccl_ccl_assemble(team, boot, status, ICCL_BACKEND_HYBRID, parts, backend);
}
