#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/conformance/conformance.h"

enum { GUARD = 128, GUARD_BYTE = 0xa5 };

static void *host_allocate(const struct rank *self, size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        give_up(self, "malloc", "out of memory");
    return memory;
}

void *memory_allocate(const struct rank *self, size_t bytes)
{
    if (!self->device)
        return host_allocate(self, bytes);
    void *memory = NULL;
    MUST(self, infinicclMemAlloc(&memory, bytes));
    return memory;
}

void memory_free(const struct rank *self, void *memory)
{
    if (self->device)
        MUST(self, infinicclMemFree(memory));
    else
        free(memory);
}

void memory_copy(const struct rank *self, void *dst, const void *src, size_t bytes)
{
    if (self->device) {
        MUST(self, infinicclStreamSynchronize(NULL));
        MUST(self, infinicclMemcpy(dst, src, bytes));
    } else {
        memcpy(dst, src, bytes);
    }
}

void buffer_create(struct buffer *buffer, const struct rank *owner, infinicclDataType_t type,
                   size_t count, size_t skew)
{
    *buffer = (struct buffer){.owner = owner, .type = type, .start = GUARD + skew};
    buffer->bytes = buffer->start + count * reference_types[type].size + GUARD;
    buffer->allocation = memory_allocate(owner, buffer->bytes);
    buffer->data = buffer->allocation + buffer->start;
    buffer->image = host_allocate(owner, buffer->bytes);
    /* Ranks differ, so that one's unwritten bytes cannot pass for another's. */
    memset(buffer->image, GUARD_BYTE + owner->job_rank, buffer->bytes);
}

void buffer_paint(struct buffer *buffer, size_t offset, size_t count,
                  const uint64_t pattern[PERIOD])
{
    size_t size = reference_types[buffer->type].size, done = 0;
    char *to = buffer->image + buffer->start + offset * size;
    for (; done < count && done < PERIOD; done++)
        reference_store(buffer->type, to, done, pattern[done]);
    for (; done < count; done *= 2)
        memcpy(to + done * size, to, (done < count - done ? done : count - done) * size);
}

void buffer_upload(struct buffer *buffer)
{
    if (buffer->owner)
        memory_copy(buffer->owner, buffer->allocation, buffer->image, buffer->bytes);
}

static bool is_tolerable(infinicclDataType_t type, uint64_t got, uint64_t expected,
                         struct tolerance tolerance)
{
    if ((got > expected ? got - expected : expected - got) <= tolerance.units)
        return true;
    return tolerance.any_nan && isnan(reference_decode(type, got)) &&
           isnan(reference_decode(type, expected));
}

static void explain(const struct buffer *buffer, const char *actual, struct tolerance tolerance,
                    const char *what)
{
    infinicclDataType_t type = buffer->type;
    size_t end = buffer->bytes - GUARD, count = (end - buffer->start) / reference_types[type].size;
    if (memcmp(actual, buffer->image, buffer->start) != 0)
        fail(buffer->owner, "%s: bytes before the buffer were overwritten", what);
    if (memcmp(actual + end, buffer->image + end, GUARD) != 0)
        fail(buffer->owner, "%s: bytes after the buffer were overwritten", what);
    for (size_t i = 0; i < count; i++) {
        uint64_t got = reference_load(type, actual + buffer->start, i);
        uint64_t expected = reference_load(type, buffer->image + buffer->start, i);
        if (!is_tolerable(type, got, expected, tolerance)) {
            fail(buffer->owner,
                 "%s: index %zu of %zu: got %.17g (0x%" PRIx64 "), expected %.17g (0x%" PRIx64 ")",
                 what, i, count, reference_decode(type, got), got, reference_decode(type, expected),
                 expected);
            return;
        }
    }
}

void buffer_finish(struct buffer *buffer, struct tolerance tolerance, const char *what)
{
    const struct rank *owner = buffer->owner;
    if (!owner)
        return;
    char *copy = NULL;
    if (owner->device) {
        copy = host_allocate(owner, buffer->bytes);
        memory_copy(owner, copy, buffer->allocation, buffer->bytes);
    }
    const char *actual = copy ? copy : buffer->allocation;
    if (memcmp(actual, buffer->image, buffer->bytes) != 0)
        explain(buffer, actual, tolerance, what);
    free(copy);
    free(buffer->image);
    memory_free(owner, buffer->allocation);
    *buffer = (struct buffer){0};
}
