/*
 * How algorithms compress what they send to other nodes, so that the user's bound holds for the
 * result and all ranks still get the same bits.
 *
 * A message that only one rank uses is coded by its link, within a share of the bound. A value that
 * several ranks end up with is *sealed*: its owner encodes it once into a parcel and adopts what
 * that decodes to, and every send and forwarder passes on that same parcel.
 */
#ifndef ICCL_NATIVE_CODING_H
#define ICCL_NATIVE_CODING_H

#include "backends/native/algorithms/messages.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

/* Lets a send of elements be off by `share` of the bound. */
static inline void iccl_code(struct iccl_step *send, double share)
{
    send->coded = true;
    send->element = send->call->type;
    send->bound = share;
}

/*
 * The same for one of `count` contributions to a reduction, which together may use up `share`.
 * `partial` says that it holds partial results.
 */
static inline void iccl_code_contribution(const struct iccl_plan *plan, struct iccl_step *send,
                                          double share, int count, bool partial)
{
    const struct iccl_call *call = plan->call;
    if (!plan->parcels)
        return;
    if (call->op == infinicclSum || call->op == infinicclAvg)
        share *= (call->op == infinicclAvg ? plan->layout->size : 1) / (double)count;
    iccl_code(send, share);
    size_t size = iccl_kernel_partial_size(call->type, call->op);
    if (partial && size != iccl_type_size(call->type))
        send->element = iccl_type_is_float(call->type) ? infinicclFloat32
                        : size == sizeof(int32_t)      ? infinicclInt32
                                                       : infinicclInt64;
}

/* Seals up to ICCL_PARCEL_BYTES. It ends at once, so the wave's later sends may read `to`. */
static inline void iccl_plan_seal(struct iccl_plan *plan, const char *from, char *to, size_t bytes,
                                  double share, struct iccl_parcel *parcel)
{
    struct iccl_step *step = iccl_plan_step(plan, ICCL_STEP_SEAL, from, to, bytes);
    iccl_code(step, share);
    step->parcel = parcel;
}

/*
 * A send whose receiver only copies. With a parcel, that goes to another node in its place. A
 * longer send goes on with the next parcel, which may be sealed later in the wave, while the first
 * travels. That is in time, since a link posts one fragment for each pass of the engine over the
 * wave.
 */
static inline void iccl_plan_deliver(struct iccl_plan *plan, int peer, const char *from,
                                     size_t bytes, struct iccl_parcel *parcel)
{
    struct iccl_step *step = iccl_plan_send(plan, peer, ICCL_LANE_PAIR, from, bytes);
    step->may_cma = true;
    step->element = plan->call->type;
    step->parcel = parcel;
}

#endif
