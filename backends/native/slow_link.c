#include "backends/native/slow_link.h"

#include "backends/native/algorithms/layout.h"
#include "common/util/clock.h"
#include "common/util/types.h"

#define SLOW_NANOSECONDS_A_BYTE 2      /* 4 Gbit/s */
#define LARGEST_SHARD (256 * ICCL_KIB) /* what the sockets surely hold during a nap */
/* A wave may take two naps. With three in its time, naps cannot keep a fast link slow. */
#define NAPS_A_WAVE 3
/* A call ends a nap or two later for napping at all. This keeps that to about 1% of it. */
#define NAPS_A_CALL 200
#define LONGEST_NAP (2 * ICCL_MILLISECOND)

static bool leaves_node(const struct iccl_layout *layout, const struct iccl_step *step)
{
    return step->action == ICCL_STEP_SEND && layout->node_of[step->ports->peer] != layout->node;
}

void iccl_slow_link_begin_wave(struct iccl_slow_link *link, const struct iccl_plan *plan,
                               uint64_t now)
{
    /* Two waves in a row, as one may have waited for a late rank or lost its CPU. */
    uint64_t time = now - link->began;
    if (link->bytes < LARGEST_SHARD / 4 || time < link->bytes * SLOW_NANOSECONDS_A_BYTE)
        time = 0;
    const uint64_t pace = iccl_min(time, link->slow_time);
    const size_t call_bytes = plan->call->count * iccl_type_size(plan->call->type);
    const uint64_t call_time = time ? pace * (call_bytes / link->bytes) : 0;
    const uint64_t nap = iccl_min(pace / NAPS_A_WAVE, call_time / NAPS_A_CALL);
    *link = (struct iccl_slow_link){iccl_min(nap, LONGEST_NAP), now, 0, time};

    for (const struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        if (!leaves_node(plan->layout, step))
            continue;
        link->bytes += step->count;
        if (step->count > LARGEST_SHARD)
            link->nap = 0;
    }
}
