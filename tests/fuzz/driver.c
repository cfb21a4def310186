/*
 * A main for fuzz targets that needs no libFuzzer: it mutates the target's samples blindly.
 *
 *   TARGET [RUNS [SEED]]   the same arguments give the same inputs
 *   TARGET --corpus DIR    writes the samples there, for libFuzzer to start from
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tests/fuzz/fuzz.h"

static unsigned short generator[3];

static size_t below(size_t limit)
{
    return (size_t)nrand48(generator) % limit;
}

/* Returns the new size. */
static size_t mutate(uint8_t *data, size_t size)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '\n', '"', '9'};
    size_t at = below(size + 1), span = iccl_min(1 + below(8), size - at);
    switch (below(6)) {
    case 0:
        return at;
    case 1:
        memmove(data + at, data + at + span, size - at - span);
        return size - span;
    case 2:
        span = iccl_min(span, FUZZ_INPUT_MAX - size);
        memmove(data + at + span, data + at, size - at);
        return size + span;
    case 3:
        memset(data + at, edges[below(sizeof edges)], span);
        return size;
    case 4:
        for (size_t i = 0; i < span; i++)
            data[at + i] = (uint8_t)below(256);
        return size;
    default:
        if (span)
            data[at] ^= 1 << below(8);
        return size;
    }
}

/* From a block of just that size, so that a sanitizer sees a read past the end. */
static void run(const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(iccl_max(size, 1));
    FUZZ_REQUIRE(copy);
    memcpy(copy, data, size);
    LLVMFuzzerTestOneInput(copy, size);
    free(copy);
}

static int write_corpus(const char *folder)
{
    uint8_t data[FUZZ_INPUT_MAX];
    for (size_t index = 0, size; (size = fuzz_sample(index, data)) != 0; index++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/sample-%zu", folder, index);
        FILE *file = fopen(path, "wb");
        size_t written = file ? fwrite(data, 1, size, file) : 0;
        if (!file || fclose(file) != 0 || written != size) {
            perror(path);
            return 1;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--corpus") == 0)
        return write_corpus(argv[2]);
    int runs = getenv("SANITIZED") ? 50000 : 200000, seed = 1;
    if (argc > 3 || (argc > 1 && !iccl_text_to_int(argv[1], 1, INT_MAX, &runs)) ||
        (argc > 2 && !iccl_text_to_int(argv[2], 0, INT_MAX, &seed))) {
        fprintf(stderr, "usage: %s [RUNS [SEED]] | --corpus DIR\n", argv[0]);
        return 2;
    }
    generator[1] = (unsigned short)seed;
    generator[2] = (unsigned short)(seed >> 16);
    uint8_t data[FUZZ_INPUT_MAX];
    size_t samples = 0;
    for (size_t size; (size = fuzz_sample(samples, data)) != 0; samples++)
        run(data, size);
    FUZZ_REQUIRE(samples > 0);
    for (int i = 0; i < runs; i++) {
        size_t size = fuzz_sample(below(samples), data);
        for (size_t changes = 1 + below(4); changes > 0; changes--)
            size = mutate(data, size);
        run(data, size);
    }
    printf("%d mutations of %zu samples, seed %d\n", runs, samples, seed);
    return 0;
}
