/*
 * Host memory that the other ranks of a node can map and read in place. All of a process's blocks
 * lie in one memfd, so they cost one descriptor and leave nothing behind. Thread-safe.
 *
 * After a fork, parent and child each have a snapshot of every block, which is no longer shared.
 */
#ifndef ICCL_UTIL_ARENA_H
#define ICCL_UTIL_ARENA_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Where bytes lie, for another process. */
struct iccl_arena_place {
    uint64_t offset;
    int file; /* a descriptor of the owner */
};

/* NULL if it cannot be had; ordinary memory then serves as well. */
void *iccl_arena_allocate(size_t bytes);
/* False if the pointer is not from iccl_arena_allocate. */
bool iccl_arena_release(void *pointer);
/*
 * Whether all of these bytes lie in one shared block. Ask for each message, once its bytes are
 * written: the place keeps them through a fork, but shows no write that comes after one.
 */
bool iccl_arena_find(const void *pointer, size_t bytes, struct iccl_arena_place *place);

#define ICCL_ARENA_VIEW_GRAIN ((size_t)256 << 20) /* of the addresses that a view takes */

/* A read-only window on another process's arena. Starts as zeros. */
struct iccl_arena_view {
    char *memory;
    size_t bytes;
};

/* NULL, with errno, on failure. What earlier calls returned may have moved. */
const char *iccl_arena_look(struct iccl_arena_view *view, pid_t owner,
                            const struct iccl_arena_place *place, size_t bytes);
void iccl_arena_view_release(struct iccl_arena_view *view);

#endif
