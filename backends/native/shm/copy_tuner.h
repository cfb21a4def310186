/*
 * Finds the fastest way of copying for the collectives on one node, by timing the program's calls.
 *
 * The winner depends on the processor, on how far apart the cores are, and on whether the program
 * has just written its buffers, and the last two change while it runs. So each collective and size
 * class keeps trying the methods that lost, the more seldom the more they lost by. The node's first
 * rank decides, and announces a trial before the others reach it.
 *
 * A method changes neither the algorithm nor a bit of the result, and each fragment says how it
 * travels. Ranks that miss an announcement only spoil that trial.
 */
#ifndef ICCL_NATIVE_COPY_TUNER_H
#define ICCL_NATIVE_COPY_TUNER_H

#include <stdatomic.h>

#include "backends/call.h"
#include "backends/native/shm/ring.h"

/* How bytes get to another rank, and whether the output is written with non-temporal stores. */
struct iccl_copy_method {
    enum iccl_ring_mode mode;
    bool streams;
};

#define ICCL_COPY_METHODS 7
#define ICCL_COPY_SIZES 17 /* powers of two from ICCL_NONTEMPORAL_FROM; the last has no end */
#define ICCL_COPY_CLASSES (ICCL_ALL_TO_ALL * ICCL_COPY_SIZES)

/* In the first rank's shared memory, for each class. It starts as zeros. */
struct iccl_copy_class {
    _Alignas(128) _Atomic uint64_t announcement;
    /* Of a trial's last call: how many ranks have ended it, and when the last began and ended. */
    _Alignas(128) _Atomic uint64_t began;
    _Atomic uint64_t ended,
        first_began; /* that with its bits inverted, so that it too only rises */
    atomic_int reports;
    /* The first rank's. */
    float costs[ICCL_COPY_METHODS], latest; /* nanoseconds a byte, or 0; `latest` is the best's */
    uint32_t due[ICCL_COPY_METHODS];        /* the call from which each is to be timed again */
    uint32_t beaten_at[ICCL_COPY_METHODS];  /* the call until which each was the best, or 0 */
    uint32_t quiet_until;
    size_t timed_bytes;
};

/* One rank's. It starts as zeros, but for the first five. */
struct iccl_copy_tuner {
    struct iccl_copy_class *classes; /* ICCL_COPY_CLASSES of them */
    int ranks;
    bool decides, may_cma, oversubscribed;
    struct iccl_copy_class *timed; /* if the running call is to be timed */
    uint32_t calls[ICCL_COPY_CLASSES];
};

/* What all ranks know of a collective. */
struct iccl_copy_call {
    enum iccl_kind kind;
    size_t bytes;  /* its count, which is at least ICCL_NONTEMPORAL_FROM */
    size_t output; /* the bytes of the largest output */
    bool defers;   /* so a rank may be many calls ahead */
};

/* The call's method. The mode is ICCL_RING_UNTUNED unless another has proved faster. */
struct iccl_copy_method iccl_copy_tuner_begin(struct iccl_copy_tuner *tuner,
                                              const struct iccl_copy_call *call);
/* If `timed` is set: when this rank began the call and ended it, on the node's clock. */
void iccl_copy_tuner_report(struct iccl_copy_tuner *tuner, uint64_t began, uint64_t ended);

#endif
