#include "backends/native/shm/route.h"

#include <stdatomic.h>
#include <string.h>

#include "common/util/clock.h"
#include "devices/cpu/kernels/stream.h"

#define COPIES_BETWEEN_TRIALS 64

static void copy(bool past_cache, char *to, const char *from, size_t bytes)
{
    if (past_cache)
        iccl_stream_copy(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

static uint64_t timed_copy(bool past_cache, char *to, const char *from, size_t bytes)
{
    static _Thread_local atomic_int drain; /* a locked instruction waits for earlier stores */
    drain++;
    uint64_t start = iccl_now();
    copy(past_cache, to, from, bytes);
    drain++;
    return iccl_now() - start;
}

void iccl_route_copy(struct iccl_route *route, char *to, const char *from, size_t bytes)
{
    if (route->until_trial--) {
        copy(route->past_cache, to, from, bytes);
        return;
    }
    size_t half = bytes / 2 / 64 * 64;
    uint64_t cached = timed_copy(false, to, from, half);
    uint64_t streamed = timed_copy(true, to + half, from + half, bytes - half);
    /* Reading from memory costs the reader something too. One trial may have been interrupted. */
    bool against = (2 * cached > 3 * streamed) != route->past_cache;
    route->past_cache ^= against && route->doubted;
    route->doubted = against && !route->doubted;
    route->until_trial = route->doubted ? 1 : COPIES_BETWEEN_TRIALS;
}
