/*
 * A process's buffers for the fragments that it sends in shared memory, for all its communicators
 * and peers. They are taken in turn, round and round, and one is free again once its readers have
 * passed the cell that announced it. Those that are not are skipped, and the round grows when half
 * are. So no reader ever holds up another's messages. Thread-safe.
 */
#ifndef ICCL_NATIVE_SLOTS_H
#define ICCL_NATIVE_SLOTS_H

#include "backends/link.h"
#include "backends/native/algorithms/layout.h"
#include "backends/native/shm/segment.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#define ICCL_SLOT_CLASSES 3                  /* of 1, 4 and 16 KiB */
#define ICCL_SHORTEST_ROUND (512 * ICCL_KIB) /* of the largest slots */

/* How many cells one reader has passed on each of a writer's lanes. Only that reader writes it. */
struct iccl_cursor {
    _Alignas(128) _Atomic uint64_t cells[ICCL_LANES];
};

/* The readers of one ring, as its writer sees them. */
struct iccl_readers {
    const struct iccl_cursor *cursors;
    enum iccl_lane lane;
    int count, skip;         /* of the cursors; one that has no reader, or -1 */
    _Atomic uint64_t passed; /* by all, at the latest look */
};

/* Renews `passed`, and returns the index of the reader that is furthest behind. */
int iccl_readers_look(struct iccl_readers *readers);

static inline uint64_t iccl_readers_passed(const struct iccl_readers *readers)
{
    return atomic_load_explicit(&readers->passed, memory_order_acquire);
}

/*
 * Two threads' writes to a slot are ordered by the readers between them. ThreadSanitizer cannot see
 * readers in another process or on another mapping, so these tell it.
 */
#ifdef __SANITIZE_THREAD__
#define ICCL_SLOT_WRITTEN_FOR(readers) __tsan_release(readers)
#define ICCL_SLOT_READ_BY(readers) ((readers) ? __tsan_acquire(readers) : (void)0)
#else
#define ICCL_SLOT_WRITTEN_FOR(readers) ((void)0)
#define ICCL_SLOT_READ_BY(readers) ((void)0)
#endif

/* Starts as zeros but for the first. */
struct iccl_slots {
    struct iccl_segment *segment;
    atomic_bool busy;
    struct iccl_slot_class {
        struct iccl_slot *slots;
        size_t count, hand, skipped; /* in this round */
        size_t round, populated;     /* bytes */
    } classes[ICCL_SLOT_CLASSES];
};

/* Slots that follow each other in memory. */
struct iccl_slot_lease {
    char *bytes;
    uint64_t offset;
    size_t count;
    const char *next; /* where another lease like it will probably lie */
};

/*
 * Slots for the start of so many `bytes`, at least one. The first `span` stay until `readers` have
 * passed cell number `cell`, the next until they have passed the cell after, and so on.
 */
infinicclResult_t iccl_slots_take(struct iccl_slots *slots, size_t bytes,
                                  struct iccl_readers *readers, uint64_t cell, size_t span,
                                  struct iccl_slot_lease *lease);
/* Frees what waits for any readers that lie in this memory, which is about to be freed. */
void iccl_slots_forget(struct iccl_slots *slots, const void *memory, size_t bytes);
void iccl_slots_release(struct iccl_slots *slots);

#endif
