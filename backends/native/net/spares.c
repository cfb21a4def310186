#include "backends/native/net/spares.h"

#include <stdlib.h>

#include "common/util/macros.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(block, bytes) ((void)0)
#endif

#define LEAST_BYTES ((size_t)256)
#define MOST_IDLE_BYTES (64 * ICCL_MIB)

/* The block follows. */
struct iccl_spare {
    _Alignas(64) struct iccl_spares *owner;
    struct iccl_spare *next;
    int size;
};

void *iccl_spare_take(struct iccl_spares *spares, size_t bytes)
{
    int size = 0;
    while (LEAST_BYTES << size < bytes)
        size++;
    struct iccl_spare *spare = spares->idle[size];
    if (spare) {
        spares->idle[size] = spare->next;
        spares->idle_bytes -= LEAST_BYTES << size;
        ASAN_UNPOISON_MEMORY_REGION(spare + 1, bytes);
    } else if ((spare = aligned_alloc(sizeof *spare, sizeof *spare + (LEAST_BYTES << size)))) {
        *spare = (struct iccl_spare){spares, NULL, size};
    }
    return spare ? spare + 1 : NULL;
}

void iccl_spare_give_back(void *block)
{
    if (!block)
        return;
    struct iccl_spare *spare = (struct iccl_spare *)block - 1;
    struct iccl_spares *spares = spare->owner;
    if (spares->idle_bytes >= MOST_IDLE_BYTES) {
        free(spare);
        return;
    }
    ASAN_POISON_MEMORY_REGION(block, LEAST_BYTES << spare->size);
    spare->next = spares->idle[spare->size];
    spares->idle[spare->size] = spare;
    spares->idle_bytes += LEAST_BYTES << spare->size;
}

void iccl_spares_release(struct iccl_spares *spares)
{
    for (int size = 0; size < ICCL_SPARE_SIZES; size++)
        for (struct iccl_spare *spare; (spare = spares->idle[size]); free(spare))
            spares->idle[size] = spare->next;
    spares->idle_bytes = 0;
}
