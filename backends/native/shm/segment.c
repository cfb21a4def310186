#include "backends/native/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "devices/topology/numa.h"

struct iccl_free_block {
    struct iccl_free_block *next;
    uint64_t offset;
    size_t bytes;
};

char *iccl_segment_map(struct iccl_segment *segment, uint64_t offset)
{
    size_t index = offset / ICCL_EXTENT_BYTES % ICCL_EXTENTS_MAX;
    char *earlier = NULL,
         *extent = mmap(NULL, ICCL_EXTENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file,
                        (off_t)(index * ICCL_EXTENT_BYTES));
    if (extent == MAP_FAILED) {
        iccl_error_record("cannot map more shared memory: %m; raise ulimit -v");
        return NULL;
    }
    if (!atomic_compare_exchange_strong(&segment->extents[index], &earlier, extent))
        munmap(extent, ICCL_EXTENT_BYTES);
    return segment->extents[index] + offset % ICCL_EXTENT_BYTES;
}

/* Unlike ftruncate, this never cuts off what another process has added meanwhile. */
static infinicclResult_t extend(const struct iccl_segment *segment, size_t extents)
{
    size_t bytes = extents * ICCL_EXTENT_BYTES;
    struct rlimit limit; /* past it, the kernel would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        return iccl_fail(infinicclSystemError,
                         "this node needs more than %zu KiB of shared memory; raise ulimit -f",
                         (size_t)limit.rlim_cur >> 10);
    if (extents > ICCL_EXTENTS_MAX)
        return iccl_fail(infinicclSystemError,
                         "this node's messages fill %zu GiB of shared memory; receive some",
                         bytes >> 30);
    if (TEMP_FAILURE_RETRY(fallocate(segment->file, 0, (off_t)bytes - 1, 1)) != 0)
        return iccl_fail(infinicclSystemError, "cannot create shared memory: %m");
    return infinicclSuccess;
}

infinicclResult_t iccl_segment_open(struct iccl_segment *segment, int file)
{
    *segment = (struct iccl_segment){.file = file,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .extents = calloc(ICCL_EXTENTS_MAX, sizeof *segment->extents)};
    if (!segment->extents)
        return iccl_fail_memory();
    if (file < 0 && (segment->file = memfd_create("infiniccl", MFD_CLOEXEC)) < 0)
        return iccl_fail(infinicclSystemError, "cannot create shared memory: %m");
    if (file < 0)
        ICCL_TRY(extend(segment, 1));
    return iccl_segment_at(segment, 0) ? infinicclSuccess : infinicclSystemError;
}

void iccl_segment_close(struct iccl_segment *segment)
{
    for (size_t i = 0; segment->extents && i < ICCL_EXTENTS_MAX; i++)
        if (segment->extents[i])
            munmap(segment->extents[i], ICCL_EXTENT_BYTES);
    for (struct iccl_free_block *block; (block = segment->free_blocks); free(block))
        segment->free_blocks = block->next;
    if (segment->file >= 0)
        close(segment->file);
    free(segment->extents);
    pthread_mutex_destroy(&segment->lock);
}

static infinicclResult_t add_extent(struct iccl_segment *segment, uint64_t *offset)
{
    size_t index = ++iccl_segment_head(segment)->last_extent;
    ICCL_TRY(extend(segment, index + 1));
    *offset = index * ICCL_EXTENT_BYTES;
    char *extent = iccl_segment_at(segment, *offset);
    if (!extent)
        return infinicclSystemError;
    /* A reader that polls a fresh ring would otherwise draw its page to the other side. */
    iccl_numa_keep_local(extent, ICCL_EXTENT_BYTES);
    return infinicclSuccess;
}

/* Whole pages, in few sizes, so that a freed block finds a taker. */
static size_t size_class(size_t bytes)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    while (size < bytes)
        size *= 2;
    return size;
}

static infinicclResult_t allocate(struct iccl_segment *segment, size_t bytes, uint64_t *offset)
{
    for (struct iccl_free_block **link = &segment->free_blocks, *block; (block = *link);
         link = &block->next) {
        if (block->bytes == bytes) {
            *offset = block->offset;
            *link = block->next;
            free(block);
            return infinicclSuccess;
        }
    }
    if (bytes == ICCL_EXTENT_BYTES)
        return add_extent(segment, offset);
    if (segment->end - segment->next < bytes) {
        ICCL_TRY(add_extent(segment, offset));
        segment->next = *offset;
        segment->end = *offset + ICCL_EXTENT_BYTES;
    }
    *offset = segment->next;
    segment->next += bytes;
    return infinicclSuccess;
}

infinicclResult_t iccl_segment_allocate(struct iccl_segment *segment, size_t bytes,
                                        uint64_t *offset)
{
    pthread_mutex_lock(&segment->lock);
    infinicclResult_t result = allocate(segment, size_class(bytes), offset);
    pthread_mutex_unlock(&segment->lock);
    return result;
}

void iccl_segment_free(struct iccl_segment *segment, uint64_t offset, size_t bytes)
{
    bytes = size_class(bytes);
    struct iccl_free_block *block = malloc(sizeof *block);
    if (!block || fallocate(segment->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            (off_t)offset, (off_t)bytes) != 0) {
        free(block);
        return;
    }
    pthread_mutex_lock(&segment->lock);
    *block = (struct iccl_free_block){segment->free_blocks, offset, bytes};
    segment->free_blocks = block;
    pthread_mutex_unlock(&segment->lock);
}
