#include "backends/native/shm/cma.h"

#include <math.h>

#include "common/util/clock.h"

/* Each round starts with two calls of each kind. The first of two only fills the caches. */
#define ROUND 128
/* The first round is shorter, since a size's first calls find its buffers cold. */
#define FIRST_ROUND 8
/* One sample may have been interrupted, so it raises a cost by at most this. */
#define MOST_RISE 1.25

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
        *cma->timed = *cma->timed ? fmin(cost, *cma->timed * MOST_RISE) : cost;
        int class = __builtin_clzl(cma->bytes);
        const double *costs = cma->classes[class].costs;
        cma->choice->uses_cma[class] = costs[1] < costs[0];
    }
    cma->timed = NULL;
    cma->uses_cma = false;
}
