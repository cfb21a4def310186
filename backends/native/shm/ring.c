#include "backends/native/shm/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#define LINE ((size_t)64)
#define INLINE_BYTES 104
#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE; kernels before 5.14 refuse it, harmlessly */
#define POPULATE_AFTER (32 * ICCL_KIB)
#define CMA_FRAGMENT_BYTES (4 * ICCL_MIB)

#define MAP_FROM (32 * ICCL_KIB)

enum { LAST = 1 << 28, CMA = 1 << 29, MAPPED = 1 << 30, LENGTH = LAST - 1 };

struct iccl_ring_cell {
    _Alignas(
        128) _Atomic uint32_t stamp; /* the cell's number in the stream, from 1; written last */
    uint32_t length;                 /* with LAST, CMA and MAPPED */
    struct iccl_signature signature;
    union {
        char bytes[INLINE_BYTES];
        const char *address;
        struct iccl_arena_place mapped;
    };
};

struct iccl_ring_cursor {
    _Alignas(128) _Atomic uint64_t cell;
    _Atomic uint64_t byte;
};

struct iccl_ring_stash {
    struct iccl_ring_stash *next;
    struct iccl_fragment fragment;
    char bytes[];
};

static inline struct iccl_ring_cell *current_cell(const struct iccl_ring *ring)
{
    return &ring->cells[ring->cell & (ring->shape.cells - 1)];
}

/* One system call once a ring is in real use, in place of a page fault in many later calls. */
static __attribute__((cold)) void populate(struct iccl_ring *ring)
{
    ring->populate_at = UINT64_MAX;
    size_t skip = -(uintptr_t)ring->bytes % (64 * ICCL_KIB);
    if (skip < ring->shape.bytes)
        madvise(ring->bytes + skip, ring->shape.bytes - skip, POPULATE_WRITE);
}

/* Both ends work out where a fragment lies: next in the ring, or at its start if it would wrap. */
static inline uint64_t place(struct iccl_ring *ring, size_t bytes)
{
    if (ICCL_UNLIKELY(ring->byte >= ring->populate_at))
        populate(ring);
    size_t to_end = ring->shape.bytes - (ring->byte & (ring->shape.bytes - 1));
    return bytes <= to_end ? ring->byte : ring->byte + to_end;
}

static inline char *at(const struct iccl_ring *ring, uint64_t position)
{
    return ring->bytes + (position & (ring->shape.bytes - 1));
}

/* Returns the reader that is furthest behind. */
static int look_at_readers(struct iccl_ring *ring)
{
    uint64_t cell = UINT64_MAX, byte = UINT64_MAX;
    int slowest = 0;
    for (int i = 0; i < ring->shape.readers; i++) {
        uint64_t its_cell = atomic_load_explicit(&ring->cursors[i].cell, memory_order_acquire);
        byte = iccl_min(byte, atomic_load_explicit(&ring->cursors[i].byte, memory_order_acquire));
        if (its_cell < cell) {
            cell = its_cell;
            slowest = i;
        }
    }
    ring->cell_limit = cell + ring->shape.cells;
    ring->byte_limit = byte + ring->shape.bytes;
    return slowest;
}

static inline bool has_room(struct iccl_ring *ring, uint64_t byte_end)
{
    if (ICCL_UNLIKELY(ring->cell >= ring->cell_limit || byte_end > ring->byte_limit))
        look_at_readers(ring);
    return ring->cell < ring->cell_limit && byte_end <= ring->byte_limit;
}

static inline void publish(struct iccl_ring *ring, const struct iccl_signature *signature,
                           uint32_t length)
{
    struct iccl_ring_cell *cell = current_cell(ring);
    cell->length = length;
    if (ICCL_WATCHED)
        cell->signature = *signature;
    atomic_store_explicit(&cell->stamp, (uint32_t)++ring->cell, memory_order_release);
}

static bool send_address(struct iccl_ring *ring, struct iccl_step *step,
                         const struct iccl_signature *signature)
{
    if (step->posted == step->count) {
        look_at_readers(ring);
        step->ended = ring->cell_limit - ring->shape.cells == ring->cell;
        return step->ended;
    }
    if (!has_room(ring, 0))
        return false;
    size_t bytes = iccl_min(step->count - step->posted, CMA_FRAGMENT_BYTES);
    struct iccl_ring_cell *cell = current_cell(ring);
    if (ring->way == MAPPED)
        cell->mapped =
            (struct iccl_arena_place){ring->place.offset + step->posted, ring->place.file};
    else
        cell->address = step->from + step->posted;
    step->posted += bytes;
    publish(ring, signature,
            (uint32_t)bytes | ring->way | (step->posted == step->count ? LAST : 0));
    return true;
}

static inline void claim(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* While this message travels, takes ownership of the lines that another like it would need. */
static inline void claim_ahead(const struct iccl_ring *ring, size_t bytes)
{
    claim(current_cell(ring));
    claim((const char *)current_cell(ring) + LINE);
    for (size_t i = 0; bytes > INLINE_BYTES && bytes < ICCL_NONTEMPORAL_FROM && i < bytes;
         i += LINE)
        claim(at(ring, ring->byte + i));
}

static inline bool put(struct iccl_ring *ring, const struct iccl_signature *signature,
                       const char *from, size_t bytes, uint32_t flags)
{
    char *to = current_cell(ring)->bytes;
    uint64_t end = ring->byte;
    if (bytes > INLINE_BYTES) {
        uint64_t start = place(ring, bytes);
        to = at(ring, start);
        end = start + iccl_round_up(bytes, 2 * LINE);
    }
    if (!has_room(ring, end))
        return false;
    if (bytes < ICCL_NONTEMPORAL_FROM)
        memcpy(to, from, bytes);
    else
        iccl_nontemporal_copy(&ring->stores, to, from, bytes);
    ring->byte = end;
    publish(ring, signature, (uint32_t)bytes | flags);
    claim_ahead(ring, bytes);
    return true;
}

bool iccl_ring_put(struct iccl_ring *ring, const struct iccl_signature *signature, const char *from,
                   size_t bytes)
{
    return put(ring, signature, from, bytes, LAST);
}

static inline uint32_t choose_way(struct iccl_ring *ring, const struct iccl_step *step)
{
    if (step->count < MAP_FROM || step->is_guard)
        return 0;
    if (ring->may_map && iccl_arena_find(step->from, step->count, &ring->place))
        return MAPPED;
    return step->count >= ICCL_CMA_FROM && step->may_cma && ring->uses_cma && *ring->uses_cma ? CMA
                                                                                              : 0;
}

static bool ring_send(struct iccl_link *link, struct iccl_step *step,
                      const struct iccl_signature *signature)
{
    struct iccl_ring *ring = (struct iccl_ring *)link;
    if (!step->posted)
        ring->way = choose_way(ring, step);
    if (ring->way)
        return send_address(ring, step, signature);
    size_t left = step->count - step->posted;
    size_t bytes = iccl_min(left, iccl_min(ICCL_PIECE_BYTES, ring->shape.bytes / 4));
    if (!put(ring, signature, step->from + step->posted, bytes, bytes == left ? LAST : 0))
        return false;
    step->done = step->posted += bytes;
    step->ended = bytes == left;
    return true;
}

static int ring_laggard(struct iccl_link *link)
{
    struct iccl_ring *ring = (struct iccl_ring *)link;
    int reader = look_at_readers(ring);
    return ring->reader_ranks[reader + (reader >= ring->self)];
}

static inline bool read_cell(struct iccl_ring *ring, struct iccl_fragment *fragment)
{
    const struct iccl_ring_cell *cell = current_cell(ring);
    /* The cell's second line then travels beside the first instead of after it. */
    __builtin_prefetch((const char *)cell + LINE);
    if (atomic_load_explicit(&cell->stamp, memory_order_acquire) != (uint32_t)(ring->cell + 1))
        return false;
    size_t bytes = cell->length & LENGTH;
    *fragment = (struct iccl_fragment){cell->bytes, bytes, cell->length & LAST, cell->signature};
    ring->head_end = ring->byte;
    if (cell->length & (CMA | MAPPED)) {
        fragment->data = NULL;
    } else if (bytes > INLINE_BYTES) {
        uint64_t start = place(ring, bytes);
        fragment->data = at(ring, start);
        ring->head_end = start + iccl_round_up(bytes, 2 * LINE);
    }
    return true;
}

const char *iccl_ring_get(struct iccl_ring *ring, const struct iccl_signature *signature,
                          size_t bytes, unsigned polls)
{
    struct iccl_fragment fragment;
    while (!read_cell(ring, &fragment)) {
        if (!polls--)
            return NULL;
        iccl_relax();
    }
    return fragment.last && fragment.bytes == bytes &&
                   iccl_signature_equal(&fragment.signature, signature)
               ? fragment.data
               : NULL;
}

void iccl_ring_drop(struct iccl_ring *ring)
{
    ring->byte = ring->head_end;
    atomic_store_explicit(&ring->cursors->byte, ring->byte, memory_order_release);
    atomic_store_explicit(&ring->cursors->cell, ++ring->cell, memory_order_release);
}

static bool ring_peek(struct iccl_link *link)
{
    struct iccl_ring *ring = (struct iccl_ring *)link;
    if (!ring->stash)
        return read_cell(ring, &link->head);
    link->head = ring->stash->fragment;
    return true;
}

static infinicclResult_t look(struct iccl_ring *ring)
{
    struct iccl_fragment *head = &ring->link.head;
    head->data =
        iccl_arena_look(&ring->view, ring->writer, &current_cell(ring)->mapped, head->bytes);
    if (!head->data)
        return iccl_fail(infinicclRemoteError,
                         "cannot map the buffer of rank %d on this node: %m; it has died, or "
                         "ulimit -v or -n is too low",
                         ring->writer_rank);
    return infinicclSuccess;
}

static infinicclResult_t ring_fetch(struct iccl_link *link, char *to)
{
    struct iccl_ring *ring = (struct iccl_ring *)link;
    if (current_cell(ring)->length & MAPPED)
        return look(ring);
    if (!to)
        return infinicclSuccess;
    struct iovec local = {to, link->head.bytes};
    struct iovec remote = {(void *)current_cell(ring)->address, link->head.bytes};
    bool whole = process_vm_readv(ring->writer, &local, 1, &remote, 1, 0) == (ssize_t)local.iov_len;
    if (!whole)
        ICCL_TRY(iccl_alarm_check(ring->alarm));
    if (!whole)
        return iccl_fail(
            infinicclRemoteError,
            "cannot copy %zu bytes from rank %d on this node: it has died, or a buffer "
            "is shorter than its count",
            local.iov_len, ring->writer_rank);
    link->head.data = to;
    return infinicclSuccess;
}

static void drop_stashed(struct iccl_ring *ring)
{
    struct iccl_ring_stash *first = ring->stash;
    ring->stash = first->next;
    if (!ring->stash)
        ring->stash_end = &ring->stash;
    free(first);
}

static infinicclResult_t ring_release(struct iccl_link *link)
{
    struct iccl_ring *ring = (struct iccl_ring *)link;
    if (ICCL_UNLIKELY(ring->stash)) {
        drop_stashed(ring);
        return infinicclSuccess;
    }
    /* A writer that has failed has given its buffer back to its program, perhaps as we read it. */
    if (current_cell(ring)->length & (CMA | MAPPED)) {
        atomic_fetch_add(&ring->cursors->cell,
                         0); /* orders our reads before the look at the alarm */
        ICCL_TRY(iccl_alarm_check(ring->alarm));
        if (ring->alarm->claimed) /* by a rank that has yet to write the cause */
            return iccl_fail(infinicclRemoteError,
                             "a rank on this node has failed; see that rank's own output");
    }
    iccl_ring_drop(ring);
    return infinicclSuccess;
}

void iccl_ring_make_room(struct iccl_ring *ring)
{
    struct iccl_fragment fragment;
    while (ring->link.turn == ring->link.next_turn && read_cell(ring, &fragment) && fragment.data &&
           fragment.last && fragment.bytes <= ICCL_EAGER_BYTES) {
        struct iccl_ring_stash *entry = malloc(sizeof *entry + fragment.bytes);
        if (!entry)
            return;
        entry->next = NULL;
        entry->fragment = fragment;
        entry->fragment.data = memcpy(entry->bytes, fragment.data, fragment.bytes);
        *ring->stash_end = entry;
        ring->stash_end = &entry->next;
        iccl_ring_drop(ring);
    }
}

size_t iccl_ring_size(const struct iccl_ring_shape *shape)
{
    return shape->readers * sizeof(struct iccl_ring_cursor) +
           shape->cells * sizeof(struct iccl_ring_cell) + shape->bytes;
}

void iccl_ring_attach(struct iccl_ring *ring, char *memory, const struct iccl_ring_shape *shape,
                      int reader)
{
    static const struct iccl_link_ops ops = {ring_send, ring_laggard, ring_peek, ring_fetch,
                                             ring_release};
    struct iccl_ring_cursor *cursors = (struct iccl_ring_cursor *)memory;
    struct iccl_ring_cell *cells = (struct iccl_ring_cell *)(cursors + shape->readers);
    *ring = (struct iccl_ring){.link.ops = &ops,
                               .cells = cells,
                               .bytes = (char *)(cells + shape->cells),
                               .cursors = reader < 0 ? cursors : cursors + reader,
                               .shape = *shape,
                               .populate_at = POPULATE_AFTER,
                               .cell_limit = shape->cells,
                               .byte_limit = shape->bytes,
                               .stash_end = &ring->stash};
}

void iccl_ring_detach(struct iccl_ring *ring)
{
    while (ring->stash)
        drop_stashed(ring);
    iccl_arena_view_release(&ring->view);
}
