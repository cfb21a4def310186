/*
 * How a writer puts bytes into a ring: through the caches, or past them into memory.
 *
 * Between cores that share a cache the first is twice as fast. Between chiplets or sockets the
 * second is four times as fast, since no line has to be taken from a distant cache. A virtual
 * machine hides which is the case and threads move, so the writer times both ways now and then.
 */
#ifndef ICCL_NATIVE_NONTEMPORAL_H
#define ICCL_NATIVE_NONTEMPORAL_H

#include <stdbool.h>
#include <stddef.h>

/* Less than this always goes through the caches, as the way through memory starts slowly. */
#define ICCL_NONTEMPORAL_FROM 2048

/* Starts as zeros. */
struct iccl_nontemporal {
    bool past_cache;
    bool doubted; /* the latest trial spoke for the other way */
    unsigned until_trial;
};

void iccl_nontemporal_copy(struct iccl_nontemporal *stores, char *to, const char *from,
                           size_t bytes);

#endif
