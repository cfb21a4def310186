/*
 * A link in shared memory: one writer, and one reader or every other rank of a node or domain.
 *
 * Each fragment takes a cell, which holds its header and, if they fit, its bytes. Larger ones lie
 * in one of the writer's slots, or stay in its own memory, from where the reader copies them with
 * process_vm_readv (CMA). Readers map bytes that lie in an arena, and so use them without any copy.
 * No cache line has two writers, and only CMA takes a system call.
 */
#ifndef ICCL_NATIVE_RING_H
#define ICCL_NATIVE_RING_H

#include <sys/types.h>

#include "backends/native/rank_status.h"
#include "backends/native/shm/nontemporal.h"
#include "backends/native/shm/slots.h"
#include "backends/team.h"
#include "common/util/arena.h"

#define ICCL_SINGLE_COPY_FROM (32 * ICCL_KIB) /* nothing shorter is mapped, or goes by CMA */
#define ICCL_CMA_FROM (64 * ICCL_KIB)         /* without a trial */
#define ICCL_CELL_BYTES ((size_t)128)
#define ICCL_INLINE_BYTES 104  /* that fit in a cell */
#define ICCL_RING_CELLS_MAX 64 /* unless small Sends have extended it */

/* How a writer sends what does not fit a cell. See copy_tuner.h. */
enum iccl_ring_mode {
    ICCL_RING_UNTUNED, /* CMA if it `prefers_cma`; else as nontemporal.h finds best */
    ICCL_RING_CACHED,  /* by vectors, where the untuned way takes memcpy */
    ICCL_RING_NONTEMPORAL,
    ICCL_RING_CMA /* what cannot go that way is untuned */
};

/* What both ends have. The memory of cells and cursors starts as zeros. */
struct iccl_ring {
    struct iccl_link link;
    struct iccl_ring_cell *cells;
    uint64_t cell_count; /* a power of two */
    uint64_t cell;       /* how far this end has come */
    struct iccl_slots *slots;
    struct iccl_alarm *alarm; /* the node's; it is raised if memory runs out */
};

struct iccl_ring_writer {
    struct iccl_ring ring;
    struct iccl_readers readers;
    const int *reader_ranks;         /* by cursor */
    uint64_t window;                 /* how many cells it may be ahead */
    const enum iccl_ring_mode *mode; /* at present; NULL for ICCL_RING_UNTUNED */
    bool may_map, prefers_cma;
    bool cma_reduces; /* a reader that reduces may use CMA too, through a buffer of its own */
    uint32_t way;     /* of the message that is going out: CMA, mapped, or 0 for a copy */
    struct iccl_slot_lease lease; /* what is left for that message */
    struct iccl_nontemporal stores;
    struct iccl_arena_place place;
    struct iccl_ring_extension *extensions; /* the latest first */
};

struct iccl_ring_reader {
    struct iccl_ring ring;
    _Atomic uint64_t *cursor;
    const struct iccl_team *team;
    int writer_rank;
    pid_t writer;
    struct iccl_arena_view view;
    char *staging; /* for a fragment that comes by CMA and has no place of its own */
};

/* These set what the end derives from its other fields, which the caller has filled in. */
void iccl_ring_writer_init(struct iccl_ring_writer *writer);
void iccl_ring_reader_init(struct iccl_ring_reader *reader);
void iccl_ring_reader_release(struct iccl_ring_reader *reader);
/* Once no reader is left. */
void iccl_ring_writer_release(struct iccl_ring_writer *writer);
/* In its place, for a process that leaves the segment while a reader may remain. */
void iccl_ring_writer_abandon(struct iccl_ring_writer *writer);

/*
 * Whole messages of up to ICCL_PIECE_BYTES, past the link, while no step uses it. `put` fails if
 * the ring is full. `get` gives NULL unless the next message comes within `polls` and is the one
 * described; the message stays until it is dropped.
 */
bool iccl_ring_put(struct iccl_ring_writer *writer, const struct iccl_signature *signature,
                   const char *from, size_t bytes);
const char *iccl_ring_get(struct iccl_ring_reader *reader, const struct iccl_signature *signature,
                          size_t bytes, unsigned polls);

/* True now and then while small Sends pile up, which is when to look whether the reader is gone. */
static inline bool iccl_ring_is_neglected(struct iccl_ring_writer *writer)
{
    enum { PILE = 64 };
    if (writer->ring.cell % PILE)
        return false;
    iccl_readers_look(&writer->readers);
    return writer->ring.cell - iccl_readers_passed(&writer->readers) >= PILE;
}

static inline void iccl_ring_drop(struct iccl_ring_reader *reader)
{
    atomic_store_explicit(reader->cursor, ++reader->ring.cell, memory_order_release);
}

#endif
