#include "backends/native/shm/lending.h"

#include "common/util/clock.h"

/* Each round starts with two calls of each kind. The first of two only fills the caches. */
#define ROUND 128

void iccl_lending_begin(struct iccl_lending *lending, size_t bytes)
{
    int index = __builtin_clzl(bytes);
    struct iccl_lending_class *class = &lending->classes[index];
    unsigned call = class->calls++ % ROUND;
    lending->lends = call < 4 ? call / 2 : lending->choice->lends[index];
    if (lending->decides && call < 4 && call % 2) {
        lending->timed = &class->costs[lending->lends];
        lending->bytes = bytes;
        iccl_lending_restart(lending);
    }
}

void iccl_lending_restart(struct iccl_lending *lending)
{
    lending->since = iccl_now();
}

void iccl_lending_end(struct iccl_lending *lending)
{
    if (lending->timed) {
        *lending->timed = (double)(iccl_now() - lending->since) / (double)lending->bytes;
        int class = __builtin_clzl(lending->bytes);
        const double *costs = lending->classes[class].costs;
        lending->choice->lends[class] = costs[1] < costs[0];
    }
    lending->timed = NULL;
    lending->lends = false;
}
