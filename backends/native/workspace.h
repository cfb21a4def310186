/* The memory that a collective needs while it runs. The context keeps it, so an idle one has none.
 */
#ifndef ICCL_NATIVE_WORKSPACE_H
#define ICCL_NATIVE_WORKSPACE_H

#include "backends/context.h"
#include "backends/link.h"
#include "backends/native/algorithms/messages.h"

/* Address space: a call touches only what it needs. */
struct iccl_workspace {
    struct iccl_workspace *next;
    struct iccl_plan room; /* only its steps and ports */
    _Alignas(4096) char piece[ICCL_TURN_BYTES_MAX];
    struct iccl_parcel parcels[2];
    _Alignas(4096) char scratch[ICCL_SCRATCH_BYTES];
};

/* The context's, for iccl_context_drop. NULL if memory is short. */
struct iccl_resource *iccl_workspaces_find(void);

/* One with room for any wave of the plan's layout, which it gives to the plan. */
infinicclResult_t iccl_workspace_take(struct iccl_resource *workspaces, struct iccl_plan *plan,
                                      struct iccl_workspace **workspace);
/* Takes NULL. */
void iccl_workspace_give_back(struct iccl_resource *workspaces, struct iccl_workspace *workspace);

#endif
