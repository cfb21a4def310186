/*
 * A link in shared memory: one writer, and one reader or every other rank of the node.
 *
 * Each fragment takes a cell, which holds its header and, if they fit, its bytes. Larger ones go
 * through a ring of bytes beside the cells, or are *lent*: the cell says where the reader finds
 * them in the writer's own memory. Bytes in an arena are *shown*: readers map them, and so use
 * them without any copy. No cache line has two writers, and neither end makes a system
 * call except to read what was lent.
 */
#ifndef ICCL_NATIVE_RING_H
#define ICCL_NATIVE_RING_H

#include <sys/types.h>

#include "backends/native/link.h"
#include "backends/native/rank_status.h"
#include "backends/native/shm/nontemporal.h"
#include "common/util/arena.h"

#define ICCL_CMA_FROM (64 * ICCL_KIB)

struct iccl_ring_shape {
    unsigned cells; /* a power of two, like `bytes` */
    size_t bytes;
    int readers;
};

struct iccl_ring_cell;
struct iccl_ring_cursor;
struct iccl_ring_stash;

/* One rank's end of a ring. */
struct iccl_ring {
    struct iccl_link link;
    struct iccl_ring_cell *cells;
    char *bytes;
    struct iccl_ring_cursor *cursors; /* the writer has all readers', a reader its own */
    struct iccl_ring_shape shape;
    uint64_t cell, byte; /* how far this end has come */
    uint64_t populate_at;

    /* The writer's. */
    uint64_t cell_limit, byte_limit; /* how far it may go without looking at the readers */
    struct iccl_nontemporal stores;
    const bool *uses_cma; /* whether to lend at present; NULL if it cannot */
    bool may_map;
    uint32_t way; /* of the message that is going out: lent, shown, or 0 for the ring */
    struct iccl_arena_place place;
    const int *reader_ranks; /* a cast skips entry `self` */
    int self;

    /* A reader's. */
    int writer_rank;
    pid_t writer;
    const struct iccl_alarm *alarm;
    struct iccl_arena_view view;
    uint64_t head_end; /* `byte` after the head */
    struct iccl_ring_stash *stash, **stash_end;
};

/* The shared memory that a ring needs. It starts as zeros. */
size_t iccl_ring_size(const struct iccl_ring_shape *shape);

/* `reader` counts from 0; -1 makes the writer's end. The caller fills in the end's other fields. */
void iccl_ring_attach(struct iccl_ring *ring, char *memory, const struct iccl_ring_shape *shape,
                      int reader);
void iccl_ring_detach(struct iccl_ring *ring);

/*
 * Whole messages of up to ICCL_EAGER_BYTES, past the link, while no step uses it. `put` fails if
 * the ring is full. `get` gives NULL unless the next message comes within `polls` and is the one
 * described; the message stays until it is dropped.
 */
bool iccl_ring_put(struct iccl_ring *ring, const struct iccl_signature *signature, const char *from,
                   size_t bytes);
const char *iccl_ring_get(struct iccl_ring *ring, const struct iccl_signature *signature,
                          size_t bytes, unsigned polls);
void iccl_ring_drop(struct iccl_ring *ring);

/* Moves small messages that no step waits for to the heap, so that their writer can go on. */
void iccl_ring_make_room(struct iccl_ring *ring);

#endif
