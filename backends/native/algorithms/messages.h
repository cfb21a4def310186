/* The steps of a plan that send and receive, as the native algorithms write them. */
#ifndef ICCL_NATIVE_MESSAGES_H
#define ICCL_NATIVE_MESSAGES_H

#include "backends/native/algorithms/layout.h"
#include "backends/plan.h"

/* No wave of a collective has more steps, or more ports, than this. */
static inline int iccl_plan_bound(const struct iccl_layout *layout)
{
    return (4 + 2 * layout->domains.depth) * layout->size + 12 * ICCL_RADIX_MAX * ICCL_LEVELS_MAX;
}

/* Adds a port to the latest step: `data` if the peer is this rank, else a message from the peer. */
static inline void iccl_plan_source(struct iccl_plan *plan, int peer, enum iccl_lane lane,
                                    const char *data)
{
    plan->steps[plan->step_count - 1].port_count++;
    plan->ports[plan->port_count++] =
        (struct iccl_port){peer == plan->layout->rank && data ? -1 : peer, lane, data, NULL, 0};
}

static inline struct iccl_step *iccl_plan_send(struct iccl_plan *plan, int peer,
                                               enum iccl_lane lane, const char *from, size_t bytes)
{
    struct iccl_step *step = iccl_plan_step(plan, ICCL_STEP_SEND, from, NULL, bytes);
    iccl_plan_source(plan, peer, lane, NULL);
    return step;
}

/* The lane to all other ranks of this rank's node, at depth 0, or of its innermost domain. */
static inline enum iccl_lane iccl_bcast_lane(int depth)
{
    return depth ? ICCL_LANE_DOMAIN_BCAST : ICCL_LANE_NODE_BCAST;
}

static inline void iccl_plan_bcast(struct iccl_plan *plan, enum iccl_lane lane, const char *from,
                                   size_t bytes)
{
    iccl_plan_send(plan, plan->layout->rank, lane, from, bytes)->may_cma = true;
}

static inline struct iccl_step *iccl_plan_recv(struct iccl_plan *plan, int peer,
                                               enum iccl_lane lane, char *to, size_t bytes)
{
    struct iccl_step *step = iccl_plan_step(plan, ICCL_STEP_RECV, NULL, to, bytes);
    iccl_plan_source(plan, peer, lane, NULL);
    return step;
}

#endif
