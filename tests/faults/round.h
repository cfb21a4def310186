/* One call with known values, and the check of its result. */
#ifndef ICCL_TESTS_ROUND_H
#define ICCL_TESTS_ROUND_H

#include <stdbool.h>
#include <stdint.h>

#include "infiniccl/infiniccl.h"

enum round_call {
    ALL_REDUCE,
    REDUCE,
    BROADCAST,
    REDUCE_SCATTER,
    ALL_GATHER,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    BARRIER,
    COLLECTIVES,
    RING = COLLECTIVES, /* a group: Send to the next rank, Recv from the one before */
    CHAIN,              /* without a group: Recv from the rank before, then Send to the next */
    RECV,               /* from the next rank, which never sends */
    CALLS
};

extern const char *const round_call_names[CALLS];

struct round {
    infinicclComm_t comm;
    int rank, size;
    long number;
    enum round_call call;
    size_t count;
    infinicclDataType_t type; /* of four bytes */
    infinicclRedOp_t op;      /* Sum or Max */
    int root;
    int32_t *send, *recv; /* of round_elements each */
    int32_t *device[2];   /* NULL, or what the call gets in their place */
};

size_t round_elements(const struct round *round);
/* Fills the buffers and makes the call. */
infinicclResult_t round_run(const struct round *round);
/* Gives the round device buffers for so many elements, which stay. */
bool round_use_device(struct round *round, size_t elements);
/*
 * After the call has succeeded: waits for its result, and returns the error if that was only on the
 * stream. A vendor's library may deliver a wrong value before the mismatch is known.
 */
infinicclResult_t round_finish(const struct round *round);
bool round_is_right(const struct round *round);

#endif
