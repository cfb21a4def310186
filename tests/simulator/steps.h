/* The bytes that a plan's steps touch, from their addresses alone. */
#ifndef ICCL_TESTS_STEPS_H
#define ICCL_TESTS_STEPS_H

#include "backends/plan.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

/* What a step reads, for ICCL_KERNEL_FROM_PARTIAL, or writes, for ICCL_KERNEL_TO_PARTIAL. */
static inline size_t step_bytes(const struct iccl_step *step, int side)
{
    if (step->action != ICCL_STEP_REDUCE)
        return step->count;
    return step->count * (step->form & side
                              ? iccl_kernel_partial_size(step->call->type, step->call->op)
                              : iccl_type_size(step->call->type));
}

static inline bool step_writes(const struct iccl_step *writer, const char *start, size_t bytes)
{
    size_t written = step_bytes(writer, ICCL_KERNEL_TO_PARTIAL);
    return start && bytes && start < writer->to + written && writer->to < start + bytes;
}

/* The steps of a wave run in any order, so none may touch what another writes. */
static inline const char *step_hazard(const struct iccl_plan *plan, const struct iccl_step *writer)
{
    if (!writer->count || writer->action == ICCL_STEP_SEND || writer->action == ICCL_STEP_SEAL)
        return NULL;
    for (int i = 0; i < plan->step_count; i++) {
        const struct iccl_step *step = &plan->steps[i];
        size_t read = step_bytes(step, ICCL_KERNEL_FROM_PARTIAL);
        bool guard =
            writer->guards && i >= writer->first_guard && i < writer->first_guard + writer->guards;
        if (guard && (step->action != ICCL_STEP_SEND || step->may_cma))
            return "a guard allows CMA";
        if (step_writes(writer, step->from, read) && !(guard && step->from == writer->to))
            return "a step overwrites what another reads";
        if (step != writer &&
            step_writes(writer, step->to, step_bytes(step, ICCL_KERNEL_TO_PARTIAL)))
            return "two steps write the same bytes";
        for (int j = 0; j < step->port_count; j++)
            if (step->ports[j].peer < 0 && step_writes(writer, step->ports[j].data, read) &&
                !(step == writer && step->ports[j].data == step->to))
                return "a step overwrites a reduction's source";
    }
    return NULL;
}

#endif
