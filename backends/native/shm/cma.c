#include "backends/native/shm/cma.h"

#include <math.h>

#include "common/util/clock.h"

/* Each round starts with two calls of each kind. The first of two only fills the caches. */
#define ROUND 128
/* The first round is shorter, since a size's first calls find its buffers cold. */
#define FIRST_ROUND 8

void iccl_cma_begin(struct iccl_cma *cma, size_t bytes)
{
    int index = __builtin_clzl(bytes);
    struct iccl_cma_class *class = &cma->classes[index];
    unsigned call =
        class->calls < FIRST_ROUND ? class->calls : (class->calls - FIRST_ROUND) % ROUND;
    class->calls++;
    cma->uses_cma = call < 4 ? call / 2 : cma->choice->uses_cma[index];
    if (cma->decides && call < 4 && call % 2) {
        cma->timed = &class->costs[cma->uses_cma];
        cma->bytes = bytes;
        iccl_cma_restart(cma);
    }
}

void iccl_cma_restart(struct iccl_cma *cma)
{
    cma->since = iccl_now();
}

void iccl_cma_end(struct iccl_cma *cma)
{
    if (cma->timed) {
        double cost = (double)(iccl_now() - cma->since) / (double)cma->bytes;
        /* One sample may have been interrupted, so the better of the latest two counts. */
        *cma->timed = (struct iccl_cma_cost){
            cost, cma->timed->latest ? fmin(cost, cma->timed->latest) : cost};
        int class = __builtin_clzl(cma->bytes);
        const struct iccl_cma_cost *costs = cma->classes[class].costs;
        cma->choice->uses_cma[class] = costs[1].estimate < costs[0].estimate;
    }
    cma->timed = NULL;
    cma->uses_cma = false;
}
