#include "common/util/arena.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/util/macros.h"

#define GRAIN (64 * ICCL_KIB) /* a multiple of every page size */
#define VIEW_GRAIN (256 * ICCL_MIB)
/* Few enough to search one by one. Programs keep a few large buffers for their collectives. */
#define BLOCKS_MAX 256

static struct block {
    char *memory;
    size_t offset, bytes;
} blocks[BLOCKS_MAX]; /* by offset */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int count;
static int file = -1;
static size_t file_bytes;
static bool inherited; /* the child of a fork must not change its parent's file */

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The child gets its own view, in which its writes stay its own, as with ordinary memory. */
static void unlock_in_child(void)
{
    for (int i = 0; i < count && !inherited; i++)
        if (mmap(blocks[i].memory, blocks[i].bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
                 (off_t)blocks[i].offset) == MAP_FAILED)
            break;
    inherited = true;
    pthread_mutex_unlock(&lock);
}

static bool grow_file(size_t bytes)
{
    if (file < 0 && (file = memfd_create("infiniccl-memory", MFD_CLOEXEC)) >= 0)
        pthread_atfork(lock_for_fork, unlock_in_parent, unlock_in_child);
    if (bytes <= file_bytes)
        return true;
    struct rlimit limit; /* past it, ftruncate would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < bytes ||
        ftruncate(file, (off_t)bytes) != 0)
        return false;
    file_bytes = bytes;
    return true;
}

static void *add_block(size_t bytes)
{
    size_t offset = 0;
    int index = 0;
    for (; index < count && blocks[index].offset - offset < bytes; index++)
        offset = blocks[index].offset + blocks[index].bytes;
    if (inherited || count == BLOCKS_MAX || !grow_file(offset + bytes))
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    memmove(&blocks[index + 1], &blocks[index], (count - index) * sizeof *blocks);
    blocks[index] = (struct block){memory, offset, bytes};
    count++;
    return memory;
}

void *iccl_arena_allocate(size_t bytes)
{
    /* A memfd would promise any size, and fail only when it is touched. */
    if (bytes / (size_t)sysconf(_SC_PAGESIZE) >= (size_t)sysconf(_SC_PHYS_PAGES))
        return NULL;
    pthread_mutex_lock(&lock);
    void *memory = add_block(iccl_round_up(bytes, GRAIN));
    pthread_mutex_unlock(&lock);
    return memory;
}

static struct block *block_of(const void *pointer)
{
    for (int i = 0; i < count; i++)
        if ((uintptr_t)pointer - (uintptr_t)blocks[i].memory < blocks[i].bytes)
            return &blocks[i];
    return NULL;
}

bool iccl_arena_release(void *pointer)
{
    pthread_mutex_lock(&lock);
    struct block *block = block_of(pointer);
    if (block) {
        munmap(block->memory, block->bytes);
        if (!inherited)
            fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block->offset,
                      (off_t)block->bytes);
        memmove(block, block + 1, (blocks + --count - block) * sizeof *block);
    }
    pthread_mutex_unlock(&lock);
    return block;
}

bool iccl_arena_find(const void *pointer, size_t bytes, struct iccl_arena_place *place)
{
    if (!atomic_load_explicit(&count, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&lock);
    const struct block *block = inherited ? NULL : block_of(pointer);
    size_t skip = block ? (size_t)((const char *)pointer - block->memory) : 0;
    bool found = block && bytes <= block->bytes - skip;
    if (found)
        *place = (struct iccl_arena_place){block->offset + skip, file};
    pthread_mutex_unlock(&lock);
    return found;
}

const char *iccl_arena_look(struct iccl_arena_view *view, pid_t owner,
                            const struct iccl_arena_place *place, size_t bytes)
{
    if (place->offset + bytes <= view->bytes)
        return view->memory + place->offset;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)owner, place->file);
    int theirs = open(path, O_RDONLY | O_CLOEXEC);
    if (theirs < 0)
        return NULL;
    iccl_arena_view_release(view);
    size_t length = iccl_round_up(place->offset + bytes, VIEW_GRAIN);
    void *memory = mmap(NULL, length, PROT_READ, MAP_SHARED, theirs, 0);
    close(theirs);
    if (memory == MAP_FAILED)
        return NULL;
    *view = (struct iccl_arena_view){memory, length};
    return view->memory + place->offset;
}

void iccl_arena_view_release(struct iccl_arena_view *view)
{
    if (view->memory)
        munmap(view->memory, view->bytes);
    *view = (struct iccl_arena_view){0};
}
