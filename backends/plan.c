#include "backends/plan.h"

#include <stdlib.h>

infinicclResult_t iccl_plan_reserve(struct iccl_plan *plan, int capacity)
{
    if (capacity <= plan->capacity)
        return infinicclSuccess;
    iccl_plan_release(plan);
    plan->steps = malloc(capacity * sizeof *plan->steps);
    plan->ports = malloc(capacity * sizeof *plan->ports);
    if (!plan->steps || !plan->ports)
        return iccl_fail_memory();
    plan->capacity = capacity;
    return infinicclSuccess;
}

void iccl_plan_release(struct iccl_plan *plan)
{
    free(plan->steps);
    free(plan->ports);
    plan->steps = NULL;
    plan->ports = NULL;
    plan->capacity = 0;
}
