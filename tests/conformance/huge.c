/* Counts past 2^31 and 2^32. One buffer, in place, filled and checked a piece at a time. */
#include <stdlib.h>
#include <string.h>

#include "tests/conformance/conformance.h"

/* A whole number of periods, so that every piece is the same. */
#define PIECE (PERIOD * (4 * KIB))

static size_t piece_at(size_t offset, size_t count)
{
    return count - offset < PIECE ? count - offset : PIECE;
}

/* The sum of what ranks `first` to `last` hold. */
static uint8_t *make_piece(const struct rank *self, int first, int last)
{
    uint8_t *piece = allocate(self, PIECE);
    for (size_t i = 0; i < PIECE; i++)
        for (int rank = first; rank <= last; rank++)
            piece[i] += mix(rank, i % PERIOD) % (1 + 127 / self->size);
    return piece;
}

static void fill(const struct rank *self, char *data, size_t count)
{
    uint8_t *piece = make_piece(self, self->rank, self->rank);
    for (size_t offset = 0; offset < count; offset += PIECE)
        memory_copy(self, data + offset, piece, piece_at(offset, count));
    free(piece);
}

static void check(const struct rank *self, const char *data, size_t count, int first, int last)
{
    uint8_t *expected = make_piece(self, first, last), *got = allocate(self, PIECE);
    for (size_t offset = 0; offset < count; offset += PIECE) {
        memory_copy(self, got, data + offset, piece_at(offset, count));
        if (memcmp(got, expected, piece_at(offset, count)) == 0)
            continue;
        size_t i = 0;
        while (got[i] == expected[i])
            i++;
        fail(self, "index %zu of %zu: got %d, expected %d", offset + i, count, got[i], expected[i]);
        break;
    }
    free(got);
    free(expected);
}

void test_huge(struct rank *self, int variant)
{
    (void)variant;
    const size_t reduced = ((size_t)1 << 31) + 17, moved = ((size_t)1 << 32) + 17;
    char *data = memory_allocate(self, moved);

    fill(self, data, reduced);
    MUST(self,
         infinicclAllReduce(data, data, reduced, infinicclInt8, infinicclSum, self->comm, NULL));
    check(self, data, reduced, 0, self->size - 1);

    fill(self, data, moved);
    MUST(self, infinicclBcast(data, moved, infinicclInt8, 0, self->comm, NULL));
    check(self, data, moved, 0, 0);
    memory_free(self, data);
}
