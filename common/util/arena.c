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
/* Few enough to search one by one. Programs keep a few large buffers for their collectives. */
#define BLOCKS_MAX 256

/*
 * A fork maps every block privately, so that parent and child copy on write. Both then rest on the
 * block's part of the file, which must stay as it is until neither maps it. A lock on that part
 * tells when: the mappings keep the open file that holds the lock alive, in whatever process.
 */
static struct block {
    char *memory; /* NULL once it is released, while a child may still map it */
    size_t offset, bytes;
    bool is_private;
    bool unlocked;    /* though private, so its part of the file is never known to be unused */
} blocks[BLOCKS_MAX]; /* by offset */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int count;
static int file = -1;
static size_t file_bytes;

/* An owner of 0 is this process, whose pid may be another in the namespace of /proc. */
static int open_anew(pid_t owner, int descriptor)
{
    char path[64];
    if (owner)
        snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)owner, descriptor);
    else
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static struct flock range_of(const struct block *block, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)block->offset, .l_len = (off_t)block->bytes};
}

static bool remap(const struct block *block, int flags, int from)
{
    return mmap(block->memory, block->bytes, PROT_READ | PROT_WRITE, flags | MAP_FIXED, from,
                (off_t)block->offset) != MAP_FAILED;
}

/* Other threads may go on using the block: the kernel swaps the mapping in one step. */
static void make_private(struct block *block)
{
    struct flock range = range_of(block, F_RDLCK);
    int holder = open_anew(0, file);
    bool locked = holder >= 0 && fcntl(holder, F_OFD_SETLK, &range) == 0;
    block->is_private = remap(block, MAP_PRIVATE | MAP_NORESERVE, locked ? holder : file);
    block->unlocked = block->is_private && !locked;
    if (!block->is_private)
        remap(block, MAP_SHARED, file); /* a failed mmap may have removed the old mapping */
    if (holder >= 0)
        close(holder);
}

static void prepare_fork(void)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++)
        if (blocks[i].memory && !blocks[i].is_private)
            make_private(&blocks[i]);
}

static void resume_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The file stays the parent's. The child makes another when it allocates. */
static void resume_child(void)
{
    for (struct block *block = blocks; block < blocks + count; block++) {
        if (block->memory && !block->is_private)
            mprotect(block->memory, block->bytes, PROT_READ); /* no memory was left for a copy */
        block->is_private = true;
        block->unlocked = false;
    }
    if (file >= 0)
        close(file);
    file = -1;
    file_bytes = 0;
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(prepare_fork, resume_parent, resume_child);
}

static bool is_mapped(const struct block *block)
{
    if (block->memory || block->unlocked)
        return true;
    struct flock range = range_of(block, F_WRLCK);
    return block->is_private && file >= 0 &&
           (fcntl(file, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK);
}

static void drop_unmapped_blocks(void)
{
    int kept = 0;
    for (const struct block *block = blocks; block < blocks + count; block++) {
        if (is_mapped(block))
            blocks[kept++] = *block;
        else if (file >= 0)
            fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block->offset,
                      (off_t)block->bytes);
    }
    count = kept;
}

static bool grow_file(size_t bytes)
{
    if (file < 0)
        file = memfd_create("infiniccl-memory", MFD_CLOEXEC);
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
    if (count == BLOCKS_MAX || !grow_file(offset + bytes))
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    memmove(&blocks[index + 1], &blocks[index], (count - index) * sizeof *blocks);
    blocks[index] = (struct block){.memory = memory, .offset = offset, .bytes = bytes};
    count++;
    return memory;
}

void *iccl_arena_allocate(size_t bytes)
{
    /* A memfd would promise any size, and fail only when it is touched. */
    if (bytes / (size_t)sysconf(_SC_PAGESIZE) >= (size_t)sysconf(_SC_PHYS_PAGES))
        return NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    drop_unmapped_blocks();
    void *memory = add_block(iccl_round_up(bytes, GRAIN));
    pthread_mutex_unlock(&lock);
    return memory;
}

static struct block *block_of(const void *pointer)
{
    for (int i = 0; i < count; i++)
        if (blocks[i].memory && (uintptr_t)pointer - (uintptr_t)blocks[i].memory < blocks[i].bytes)
            return &blocks[i];
    return NULL;
}

bool iccl_arena_release(void *pointer)
{
    pthread_mutex_lock(&lock);
    struct block *block = block_of(pointer);
    if (block) {
        munmap(block->memory, block->bytes);
        block->memory = NULL;
        drop_unmapped_blocks();
    }
    pthread_mutex_unlock(&lock);
    return block;
}

bool iccl_arena_find(const void *pointer, size_t bytes, struct iccl_arena_place *place)
{
    if (!atomic_load_explicit(&count, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&lock);
    const struct block *block = block_of(pointer);
    size_t skip = block ? (size_t)((const char *)pointer - block->memory) : 0;
    bool found = block && !block->is_private && bytes <= block->bytes - skip;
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
    int theirs = open_anew(owner, place->file);
    if (theirs < 0)
        return NULL;
    iccl_arena_view_release(view);
    size_t length = iccl_round_up(place->offset + bytes, ICCL_ARENA_VIEW_GRAIN);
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
