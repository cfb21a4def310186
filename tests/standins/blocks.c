/*
 * Runs the threads of a phase one after the other, each time in another order, and a grid's blocks
 * from the last to the first. Shared memory starts as garbage. So a kernel that depends on any of
 * those gives other bits than the CPU's codecs.
 */
#include "tests/standins/blocks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/standins/standin.h"

static _Thread_local unsigned phases;

static void *reach(const void *pointer, size_t bytes)
{
    void *contents = standin_reach(pointer, bytes);
    if (contents || standin_is_pinned(pointer) || !bytes)
        return contents ? contents : (void *)pointer;
    fputs("nvidia stand-in: a kernel uses memory that is neither the device's nor pinned\n",
          stderr);
    abort();
}

#define PUN(name, from, to)           \
    static inline to name(from value) \
    {                                 \
        return (union {               \
                   from before;       \
                   to after;          \
               }){value}              \
            .after;                   \
    }
PUN(bits_of_single, float, uint32_t)
PUN(single_of, uint32_t, float)
PUN(bits_of_double, double, uint64_t)
PUN(double_of, uint64_t, double)

#define DEVICE static inline
#define EACH_THREAD(t)                                                                             \
    for (unsigned leap = 2 * (++phases * 37) + 1, t = phases * 11 % THREADS, left = THREADS; left; \
         left--, t = (t + leap) % THREADS)
#define UNROLLED_FOR(...) for (__VA_ARGS__)
#define ROLLED_FOR(...) for (__VA_ARGS__)
#define ATOMIC_ADD(word, value) (*(word) += (value))
#define ATOMIC_OR(word, value) (*(word) |= (value))
#define REACH(pointer, bytes) ((char *)reach(pointer, bytes))
#define count_ones(word) ((unsigned)__builtin_popcount(word))
#define lowest_one(word) ((unsigned)__builtin_ctz(word))
#define bit_width(word) ((word) ? 32 - (unsigned)__builtin_clz(word) : 0)

#include "devices/cuda/kernels/messages.h"
#include "devices/cuda/kernels/range.h"
#include "devices/cuda/kernels/reduce.h"

_Static_assert(sizeof(struct block_memory) <= 48 * 1024, "a block's static shared memory");
_Static_assert(sizeof(struct iccl_kernel_call) <= 4096, "a kernel's parameters");

const struct entry *entry_find(const char *name)
{
#define ENTRY(name) {"iccl_" #name, name##_block},
    static const struct entry entries[] = {ICCL_CUDA_KERNELS(ENTRY)};
    for (size_t i = 0; i < ICCL_LENGTH(entries); i++)
        if (strcmp(entries[i].name, name) == 0)
            return &entries[i];
    return NULL;
}

void entry_run(const struct entry *entry, const struct iccl_kernel_call *call, unsigned columns,
               unsigned rows)
{
    struct block_memory shared;
    for (unsigned block = columns * rows; block--;) {
        if (entry->run != reduce_block || block + 1 == columns * rows)
            memset(&shared, (int)(++phases | 0x40), sizeof shared);
        entry->run(call, &shared, block % columns, block / columns);
    }
}
