/*
 * A wrapper: a preloaded library that defines some of the API's functions, and so comes between any
 * program and libinfiniccl. This one counts AllReduce calls, and says so when the program ends.
 *
 *   cc -shared -fPIC $(pkg-config --cflags infiniccl) wrapper_plugin.c -o count.so -ldl
 *   srun --iccl -n 4 env LD_PRELOAD=./count.so ./app
 *
 * In a bench.yaml, that is `preload: [count.so]`.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for RTLD_NEXT */
#endif
#include <dlfcn.h>
#include <stdio.h>

#include <infiniccl/infiniccl.h>

typedef infinicclResult_t all_reduce(const void *, void *, size_t, infinicclDataType_t,
                                     infinicclRedOp_t, infinicclComm_t, void *);

static all_reduce *next; /* the library's function, or the next wrapper's */
static size_t calls, elements;

infinicclResult_t infinicclAllReduce(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, infinicclRedOp_t op,
                                     infinicclComm_t comm, void *stream)
{
    /* Ranks may be threads. */
    all_reduce *function = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!function) {
        *(void **)&function = dlsym(RTLD_NEXT, "infinicclAllReduce");
        __atomic_store_n(&next, function, __ATOMIC_RELAXED);
    }
    __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&elements, count, __ATOMIC_RELAXED);
    return function(send, recv, count, type, op, comm, stream);
}

/* Shells on the way to the program load the wrapper too, and have nothing to say. */
__attribute__((destructor)) static void report(void)
{
    if (calls)
        fprintf(stderr, "wrapper: %zu AllReduce calls, %zu elements\n", calls, elements);
}
