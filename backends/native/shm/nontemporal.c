#include "backends/native/shm/nontemporal.h"

#include <stdatomic.h>

#include "common/util/clock.h"
#include "devices/cpu/kernels/copy.h"
#include "devices/cpu/kernels/stream.h"

#define COPIES_BETWEEN_TRIALS 64

static void copy(bool past_cache, char *to, const char *from, size_t bytes)
{
    if (past_cache)
        iccl_stream_copy(to, from, bytes);
    else
        iccl_copy(to, from, bytes);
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

void iccl_nontemporal_copy(struct iccl_nontemporal *stores, char *to, const char *from,
                           size_t bytes)
{
    if (stores->until_trial--) {
        copy(stores->past_cache, to, from, bytes);
        return;
    }
    size_t half = bytes / 2 / 64 * 64;
    uint64_t cached = timed_copy(false, to, from, half);
    uint64_t streamed = timed_copy(true, to + half, from + half, bytes - half);
    /* Reading from memory costs the reader something too. One trial may have been interrupted. */
    bool against = (4 * cached > 5 * streamed) != stores->past_cache;
    stores->past_cache ^= against && stores->doubted;
    stores->doubted = against && !stores->doubted;
    stores->until_trial = stores->doubted ? 1 : COPIES_BETWEEN_TRIALS;
}
