#include "backends/native/shm/slots.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util/clock.h"

#define SLAB_SLOTS 256
#define LEASE_BYTES (ICCL_SHORTEST_ROUND / 2)
#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE; kernels before 5.14 refuse it, harmlessly */
#define POPULATE_AFTER (64 * ICCL_KIB)

struct iccl_slot {
    struct iccl_readers *readers; /* NULL if it is free */
    uint64_t cell;
    char *bytes;
    uint64_t offset;
};

/*
 * An atomic instruction waits for the copies before it, and a mutex would take two. Its holder may
 * have lost the CPU to this very thread, so this one soon sleeps.
 */
static inline void lock(struct iccl_slots *slots)
{
    while (ICCL_UNLIKELY(atomic_exchange_explicit(&slots->busy, true, memory_order_acquire)))
        for (int spins = 0; atomic_load_explicit(&slots->busy, memory_order_relaxed); spins++)
            spins < 16 ? iccl_relax() : iccl_sleep(10 * ICCL_MICROSECOND);
}

static inline void unlock(struct iccl_slots *slots)
{
    atomic_store_explicit(&slots->busy, false, memory_order_release);
}

int iccl_readers_look(struct iccl_readers *readers)
{
    uint64_t least = UINT64_MAX;
    int slowest = 0;
    for (int i = 0; i < readers->count; i++) {
        if (i == readers->skip)
            continue;
        uint64_t passed =
            atomic_load_explicit(&readers->cursors[i].cells[readers->lane], memory_order_acquire);
        if (passed < least) {
            least = passed;
            slowest = i;
        }
    }
    atomic_store_explicit(&readers->passed, least, memory_order_release);
    return slowest;
}

static inline bool is_free(const struct iccl_slot *slot)
{
    if (!slot->readers || iccl_readers_passed(slot->readers) > slot->cell)
        return true;
    iccl_readers_look(slot->readers);
    return iccl_readers_passed(slot->readers) > slot->cell;
}

static size_t slab_bytes(size_t slot_bytes)
{
    return iccl_min(SLAB_SLOTS * slot_bytes, ICCL_EXTENT_BYTES);
}

/*
 * When a round of slots as long as a core's own cache comes back, their lines have left the
 * reader's, so the writer need not take them from there. A longer round would only fill the shared
 * cache.
 */
static size_t round_bytes(size_t slot_bytes)
{
    const long cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
    size_t bytes = slab_bytes(slot_bytes);
    while (cache > 0 && bytes / 2 >= iccl_max((size_t)cache, ICCL_SHORTEST_ROUND))
        bytes /= 2;
    return bytes;
}

static __attribute__((cold)) infinicclResult_t grow(struct iccl_segment *segment,
                                                    struct iccl_slot_class *class, size_t size)
{
    size_t more = slab_bytes(size) / size;
    struct iccl_slot *slots = reallocarray(class->slots, class->count + more, sizeof *slots);
    if (!slots)
        return iccl_fail_memory();
    class->slots = slots;
    class->round = round_bytes(size);
    uint64_t offset;
    ICCL_TRY(iccl_segment_allocate(segment, slab_bytes(size), &offset));
    for (; more--; offset += size)
        slots[class->count++] =
            (struct iccl_slot){.bytes = iccl_segment_at(segment, offset), .offset = offset};
    return infinicclSuccess;
}

static inline infinicclResult_t find(struct iccl_segment *segment, struct iccl_slot_class *class,
                                     size_t size, struct iccl_slot **found)
{
    /* The slots after the first round are needed only while readers are behind. */
    if (class->hand && !(class->hand * size & (class->round - 1)) && is_free(class->slots))
        class->hand = class->skipped = 0;
    for (;; class->skipped++) {
        if (ICCL_UNLIKELY(class->hand == class->count)) {
            if (2 * class->skipped >= class->count)
                ICCL_TRY(grow(segment, class, size));
            else
                class->hand = class->skipped = 0;
        }
        if (is_free(*found = &class->slots[class->hand++]))
            break;
    }
    /* One system call once a round is in real use, in place of a page fault in many later calls. */
    size_t used = (class->hand - 1) * size;
    if (ICCL_UNLIKELY(used >= class->populated + POPULATE_AFTER)) {
        size_t start = used & ~(class->round - 1);
        madvise((*found)->bytes - (used - start), class->round, POPULATE_WRITE);
        class->populated = start + class->round;
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_slots_take(struct iccl_slots *slots, size_t bytes,
                                  struct iccl_readers *readers, uint64_t cell, size_t span,
                                  struct iccl_slot_lease *lease)
{
    const int index = (bytes > ICCL_PIECE_BYTES / 16) + (bytes > ICCL_PIECE_BYTES / 4);
    const size_t size = ICCL_PIECE_BYTES / 16 << 2 * index;
    struct iccl_slot_class *class = &slots->classes[index];
    struct iccl_slot *slot = NULL;
    lock(slots);
    infinicclResult_t result = find(slots->segment, class, size, &slot);
    if (result == infinicclSuccess) {
        *lease = (struct iccl_slot_lease){slot->bytes, slot->offset, 0, NULL};
        for (;; slot++, class->hand++) {
            ICCL_SLOT_READ_BY(slot->readers);
            slot->readers = readers;
            slot->cell = cell + (span > 1 ? lease->count / span : lease->count);
            lease->count++;
            if (lease->count * size >= iccl_min(bytes, LEASE_BYTES) ||
                !(class->hand * size & (class->round - 1)) || !is_free(slot + 1))
                break;
        }
        lease->next = class->slots[class->hand * size & (class->round - 1) ? class->hand : 0].bytes;
    }
    unlock(slots);
    return result;
}

void iccl_slots_forget(struct iccl_slots *slots, const void *memory, size_t bytes)
{
    lock(slots);
    for (int i = 0; i < ICCL_SLOT_CLASSES; i++)
        for (size_t j = 0; j < slots->classes[i].count; j++)
            if ((uintptr_t)slots->classes[i].slots[j].readers - (uintptr_t)memory < bytes)
                slots->classes[i].slots[j].readers = NULL;
    unlock(slots);
}

void iccl_slots_release(struct iccl_slots *slots)
{
    for (int i = 0; i < ICCL_SLOT_CLASSES; i++)
        free(slots->classes[i].slots);
}
