#include "backends/native/shm/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "devices/cpu/kernels/copy.h"
#include "devices/cpu/kernels/stream.h"

#define LINE ((size_t)64)
#define CMA_FRAGMENT_BYTES (4 * ICCL_MIB)
#define STAGING_BYTES (128 * ICCL_KIB)

/* A cell with JUMP says that the ring goes on in LENGTH other cells. */
enum { JUMP = 1 << 27, LAST = 1 << 28, CMA = 1 << 29, MAPPED = 1 << 30, LENGTH = JUMP - 1 };

struct iccl_ring_cell {
    _Alignas(ICCL_CELL_BYTES) _Atomic uint32_t stamp; /* written last */
    uint32_t length;                                  /* with those flags */
    struct iccl_signature signature;
    union {
        char bytes[ICCL_INLINE_BYTES];
        uint64_t offset; /* in the segment */
        const char *address;
        struct iccl_arena_place mapped;
    };
};

_Static_assert(sizeof(struct iccl_ring_cell) == ICCL_CELL_BYTES, "a cell is two cache lines");

/* Cells to which a ring has moved, because small Sends had filled those before. */
struct iccl_ring_extension {
    struct iccl_ring_extension *earlier;
    uint64_t offset, first_cell;
    size_t bytes;
};

static inline struct iccl_ring_cell *current_cell(const struct iccl_ring *ring)
{
    return &ring->cells[ring->cell & (ring->cell_count - 1)];
}

/* Never 0, which fresh cells hold. */
static inline uint32_t current_stamp(const struct iccl_ring *ring)
{
    return (uint32_t)ring->cell | UINT32_C(1) << 31;
}

/* The call then stalls, and finds the alarm. */
static __attribute__((cold)) bool give_up(const struct iccl_ring *ring)
{
    iccl_alarm_raise(ring->alarm, infinicclSystemError, iccl_error_message());
    return false;
}

static inline bool is_within(struct iccl_ring_writer *writer, uint64_t cells)
{
    if (writer->ring.cell - iccl_readers_passed(&writer->readers) < cells)
        return true;
    iccl_readers_look(&writer->readers);
    return writer->ring.cell - iccl_readers_passed(&writer->readers) < cells;
}

static inline void publish(struct iccl_ring *ring, const struct iccl_signature *signature,
                           uint32_t length)
{
    struct iccl_ring_cell *cell = current_cell(ring);
    cell->length = length;
    if (ICCL_WATCHED)
        cell->signature = *signature;
    atomic_store_explicit(&cell->stamp, current_stamp(ring), memory_order_release);
    ring->cell++;
}

static void free_extensions(const struct iccl_ring *ring, struct iccl_ring_extension **list)
{
    for (struct iccl_ring_extension *extension; (extension = *list); free(extension)) {
        *list = extension->earlier;
        iccl_segment_free(ring->slots->segment, extension->offset, extension->bytes);
    }
}

static __attribute__((cold)) bool extend(struct iccl_ring_writer *writer)
{
    struct iccl_ring *ring = &writer->ring;
    struct iccl_ring_extension *extension = writer->extensions;
    while (extension && extension->first_cell > iccl_readers_passed(&writer->readers))
        extension = extension->earlier;
    if (extension)
        free_extensions(ring, &extension->earlier);

    uint64_t offset;
    size_t bytes = iccl_min(4 * ring->cell_count * ICCL_CELL_BYTES, ICCL_EXTENT_BYTES);
    if (!(extension = malloc(sizeof *extension)))
        iccl_error_record("out of memory");
    if (!extension ||
        iccl_segment_allocate(ring->slots->segment, bytes, &offset) != infinicclSuccess) {
        free(extension);
        return give_up(ring);
    }
    current_cell(ring)->offset = offset;
    publish(ring, &(struct iccl_signature){0}, JUMP | (uint32_t)(bytes / ICCL_CELL_BYTES));
    *extension = (struct iccl_ring_extension){writer->extensions, offset, ring->cell, bytes};
    writer->extensions = extension;
    ring->cells = (struct iccl_ring_cell *)iccl_segment_at(ring->slots->segment, offset);
    ring->cell_count = bytes / ICCL_CELL_BYTES;
    return true;
}

/* A small Send never waits for its reader. One cell is always left for the jump. */
static bool make_room(struct iccl_ring_writer *writer)
{
    const uint64_t most = writer->ring.cell_count - 1;
    return (writer->extensions && writer->ring.cell - writer->extensions->first_cell < most) ||
           is_within(writer, most) || extend(writer);
}

static bool send_address(struct iccl_ring_writer *writer, struct iccl_step *step,
                         const struct iccl_signature *signature)
{
    if (step->posted == step->count)
        return step->ended = is_within(writer, 1);
    if (!is_within(writer, writer->window))
        return false;
    size_t bytes =
        iccl_min(step->count - step->posted,
                 writer->way == CMA && !step->may_cma ? STAGING_BYTES : CMA_FRAGMENT_BYTES);
    struct iccl_ring_cell *cell = current_cell(&writer->ring);
    if (writer->way == MAPPED) {
        cell->mapped = writer->place;
        cell->mapped.offset += step->posted;
    } else {
        cell->address = step->from + step->posted;
    }
    step->posted += bytes;
    publish(&writer->ring, signature,
            (uint32_t)bytes | writer->way | (step->posted == step->count ? LAST : 0));
    return true;
}

/* While a message travels, takes ownership of the lines that another like it would need. */
static inline void claim(const void *memory, size_t bytes)
{
    for (const char *line = memory; line < (const char *)memory + bytes; line += LINE) {
#ifdef __x86_64__
        __asm__("prefetchw %0" : : "m"(*line));
#else
        __builtin_prefetch(line, 1);
#endif
    }
}

static inline enum iccl_ring_mode mode_of(const struct iccl_ring_writer *writer)
{
    return writer->mode ? *writer->mode : ICCL_RING_UNTUNED;
}

static inline void fill_slots(struct iccl_ring_writer *writer, const char *from, size_t bytes)
{
    if (bytes < ICCL_NONTEMPORAL_FROM)
        memcpy(writer->lease.bytes, from, bytes);
    else if (mode_of(writer) == ICCL_RING_CACHED)
        iccl_copy_by_vectors(writer->lease.bytes, from, bytes);
    else if (mode_of(writer) == ICCL_RING_NONTEMPORAL)
        iccl_stream_copy(writer->lease.bytes, from, bytes);
    else
        iccl_nontemporal_copy(&writer->stores, writer->lease.bytes, from, bytes);
}

/*
 * Sends the next fragment, of up to `span` slots, of a message that has `*left` bytes to go, and
 * lowers those. There is room for a cell.
 */
static inline bool put(struct iccl_ring_writer *writer, const struct iccl_signature *signature,
                       const char *from, size_t *left, size_t span)
{
    struct iccl_ring *ring = &writer->ring;
    struct iccl_slot_lease *lease = &writer->lease;
    size_t bytes = *left;
    if (bytes <= ICCL_INLINE_BYTES) {
        memcpy(current_cell(ring)->bytes, from, bytes);
    } else {
        if (!lease->count && ICCL_UNLIKELY(iccl_slots_take(ring->slots, bytes, &writer->readers,
                                                           ring->cell, span, lease)))
            return give_up(ring);
        span = iccl_min(span, lease->count);
        bytes = iccl_min(bytes, span * ICCL_PIECE_BYTES);
        fill_slots(writer, from, bytes);
        ICCL_SLOT_WRITTEN_FOR(&writer->readers);
        current_cell(ring)->offset = lease->offset;
        lease->bytes += bytes;
        lease->offset += bytes;
        lease->count -= span;
    }
    *left -= bytes;
    publish(ring, signature, (uint32_t)bytes | (*left ? 0 : LAST));
    claim(current_cell(ring), ICCL_CELL_BYTES);
    if (bytes > ICCL_INLINE_BYTES && bytes < ICCL_NONTEMPORAL_FROM)
        claim(lease->next, bytes);
    if (!*left)
        lease->count = 0;
    return true;
}

bool iccl_ring_put(struct iccl_ring_writer *writer, const struct iccl_signature *signature,
                   const char *from, size_t bytes)
{
    return is_within(writer, writer->window) && put(writer, signature, from, &bytes, 1);
}

static inline uint32_t choose_way(struct iccl_ring_writer *writer, const struct iccl_step *step)
{
    if (step->count < ICCL_SINGLE_COPY_FROM || step->is_guard)
        return 0;
    if (writer->may_map && iccl_arena_find(step->from, step->count, &writer->place))
        return MAPPED;
    if (mode_of(writer) == ICCL_RING_CMA)
        return step->may_cma || writer->cma_reduces ? CMA : 0;
    return mode_of(writer) == ICCL_RING_UNTUNED && writer->prefers_cma && step->may_cma &&
                   step->count >= ICCL_CMA_FROM
               ? CMA
               : 0;
}

static bool ring_send(struct iccl_link *link, struct iccl_step *step,
                      const struct iccl_signature *signature)
{
    struct iccl_ring_writer *writer = (struct iccl_ring_writer *)link;
    if (!step->posted)
        writer->way = choose_way(writer, step);
    if (writer->way)
        return send_address(writer, step, signature);
    const bool eager = writer->readers.lane == ICCL_LANE_P2P && step->count <= ICCL_EAGER_BYTES;
    /* Longer fragments take the place of several, so that no more bytes are on their way. */
    const size_t span = step->count > ICCL_PIECE_BYTES && writer->window >= ICCL_RING_CELLS_MAX / 2
                            ? iccl_turn_bytes(step->call, step->count) / ICCL_PIECE_BYTES
                            : 1;
    const uint64_t window = span > 1 ? writer->window / span : writer->window;
    size_t left = step->count - step->posted;
    if (!(eager ? make_room(writer) : is_within(writer, window)) ||
        !put(writer, signature, step->from + step->posted, &left, span))
        return false;
    step->done = step->posted = step->count - left;
    step->ended = !left;
    return true;
}

static int ring_laggard(struct iccl_link *link)
{
    struct iccl_ring_writer *writer = (struct iccl_ring_writer *)link;
    return writer->reader_ranks[iccl_readers_look(&writer->readers)];
}

static inline const struct iccl_ring_cell *arrived_cell(const struct iccl_ring *ring)
{
    const struct iccl_ring_cell *cell = current_cell(ring);
    /* The cell's second line then travels beside the first instead of after it. */
    __builtin_prefetch((const char *)cell + LINE);
    return atomic_load_explicit(&cell->stamp, memory_order_acquire) == current_stamp(ring) ? cell
                                                                                           : NULL;
}

static inline bool read_cell(const struct iccl_ring *ring, const struct iccl_ring_cell *cell,
                             struct iccl_fragment *fragment)
{
    size_t bytes = cell->length & LENGTH;
    *fragment = (struct iccl_fragment){cell->bytes, bytes, cell->length & LAST, cell->signature};
    if (cell->length & (CMA | MAPPED))
        fragment->data = NULL;
    else if (bytes > ICCL_INLINE_BYTES &&
             !(fragment->data = iccl_segment_at(ring->slots->segment, cell->offset)))
        return give_up(ring);
    return true;
}

const char *iccl_ring_get(struct iccl_ring_reader *reader, const struct iccl_signature *signature,
                          size_t bytes, unsigned polls)
{
    const struct iccl_ring_cell *cell;
    while (!(cell = arrived_cell(&reader->ring))) {
        if (!polls--)
            return NULL;
        iccl_relax();
    }
    struct iccl_fragment fragment;
    return read_cell(&reader->ring, cell, &fragment) && fragment.last && fragment.bytes == bytes &&
                   iccl_signature_equal(&fragment.signature, signature)
               ? fragment.data
               : NULL;
}

static bool ring_peek(struct iccl_link *link)
{
    struct iccl_ring_reader *reader = (struct iccl_ring_reader *)link;
    struct iccl_ring *ring = &reader->ring;
    const struct iccl_ring_cell *cell;
    while ((cell = arrived_cell(ring)) && ICCL_UNLIKELY(cell->length & JUMP)) {
        char *cells = iccl_segment_at(ring->slots->segment, cell->offset);
        if (!cells)
            return give_up(ring);
        ring->cells = (struct iccl_ring_cell *)cells;
        ring->cell_count = cell->length & LENGTH;
        iccl_ring_drop(reader);
    }
    return cell && read_cell(ring, cell, &link->head);
}

static infinicclResult_t map_head(struct iccl_ring_reader *reader)
{
    struct iccl_fragment *head = &reader->ring.link.head;
    head->data = iccl_arena_look(&reader->view, reader->writer,
                                 &current_cell(&reader->ring)->mapped, head->bytes);
    if (head->data)
        return infinicclSuccess;
    const char *cause = errno == ENOMEM                      ? "ulimit -v is too low"
                        : errno == EMFILE || errno == ENFILE ? "too many files are open"
                                                             : "it has died, or closed its files";
    ICCL_TRY(iccl_alarm_check(reader->ring.alarm));
    return iccl_fail(infinicclRemoteError, "cannot map the buffer of " ICCL_RANK_FORMAT ": %s",
                     ICCL_RANK(reader->team, reader->writer_rank), cause);
}

static infinicclResult_t ring_fetch(struct iccl_link *link, char *to)
{
    struct iccl_ring_reader *reader = (struct iccl_ring_reader *)link;
    const struct iccl_ring_cell *cell = current_cell(&reader->ring);
    if (cell->length & MAPPED)
        return map_head(reader);
    if (!to && link->head.bytes > STAGING_BYTES)
        return infinicclSuccess;
    if (!to && !reader->staging && !(reader->staging = aligned_alloc(LINE, STAGING_BYTES)))
        return iccl_fail_memory();
    to = to ? to : reader->staging;
    struct iovec local = {to, link->head.bytes}, remote = {(void *)cell->address, link->head.bytes};
    if (process_vm_readv(reader->writer, &local, 1, &remote, 1, 0) != (ssize_t)local.iov_len) {
        ICCL_TRY(iccl_alarm_check(reader->ring.alarm));
        return iccl_fail(infinicclRemoteError,
                         "cannot copy %zu bytes from " ICCL_RANK_FORMAT
                         ": it has died, or a buffer is shorter than its count",
                         local.iov_len, ICCL_RANK(reader->team, reader->writer_rank));
    }
    link->head.data = to;
    return infinicclSuccess;
}

static infinicclResult_t ring_release(struct iccl_link *link)
{
    struct iccl_ring_reader *reader = (struct iccl_ring_reader *)link;
    /* A writer that has failed has given its buffer back to its program, perhaps as we read it. */
    if (current_cell(&reader->ring)->length & (CMA | MAPPED)) {
        atomic_fetch_add(reader->cursor, 0); /* orders our reads before the look at the alarm */
        ICCL_TRY(iccl_alarm_check(reader->ring.alarm));
        if (reader->ring.alarm->claimed) /* by a rank that has yet to write the cause */
            return iccl_fail(infinicclRemoteError,
                             "a rank on this node has failed; see that rank's own output");
    } else if (ICCL_UNLIKELY(reader->staging)) { /* CMA has lost its trial */
        free(reader->staging);
        reader->staging = NULL;
    }
    iccl_ring_drop(reader);
    return infinicclSuccess;
}

void iccl_ring_writer_init(struct iccl_ring_writer *writer)
{
    static const struct iccl_link_ops ops = {.send = ring_send, .laggard = ring_laggard};
    writer->ring.link.ops = &ops;
    writer->window = writer->ring.cell_count - (writer->readers.lane == ICCL_LANE_P2P);
}

void iccl_ring_reader_init(struct iccl_ring_reader *reader)
{
    static const struct iccl_link_ops ops = {
        .peek = ring_peek, .fetch = ring_fetch, .release = ring_release};
    reader->ring.link.ops = &ops;
}

void iccl_ring_reader_release(struct iccl_ring_reader *reader)
{
    iccl_arena_view_release(&reader->view);
    free(reader->staging);
}

void iccl_ring_writer_release(struct iccl_ring_writer *writer)
{
    free_extensions(&writer->ring, &writer->extensions);
}

void iccl_ring_writer_abandon(struct iccl_ring_writer *writer)
{
    for (struct iccl_ring_extension *extension; (extension = writer->extensions); free(extension))
        writer->extensions = extension->earlier;
}
