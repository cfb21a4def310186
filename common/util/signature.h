/* A call's signature: all that ranks must agree on, in 16 bytes that travel with each message. */
#ifndef ICCL_UTIL_SIGNATURE_H
#define ICCL_UTIL_SIGNATURE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util/macros.h"
#include "common/util/types.h"
#include "infiniccl/infiniccl.h"

/* 0 leaves out signatures and call records. It serves only to measure what they cost. */
#ifndef ICCL_WATCHED
#define ICCL_WATCHED 1
#endif

enum iccl_kind {
    ICCL_BARRIER,
    ICCL_ALL_REDUCE,
    ICCL_REDUCE,
    ICCL_BROADCAST,
    ICCL_REDUCE_SCATTER,
    ICCL_ALL_GATHER,
    ICCL_GATHER,
    ICCL_SCATTER,
    ICCL_ALL_TO_ALL,
    ICCL_SEND,
    ICCL_RECV,
    ICCL_KINDS
};

extern const char *const iccl_kind_names[ICCL_KINDS];

static inline bool iccl_kind_is_collective(enum iccl_kind kind)
{
    return kind < ICCL_SEND;
}

static inline bool iccl_kind_reduces(enum iccl_kind kind)
{
    return kind == ICCL_ALL_REDUCE || kind == ICCL_REDUCE || kind == ICCL_REDUCE_SCATTER;
}

static inline bool iccl_kind_has_root(enum iccl_kind kind)
{
    return kind == ICCL_REDUCE || kind == ICCL_BROADCAST || kind == ICCL_GATHER ||
           kind == ICCL_SCATTER;
}

struct iccl_signature {
    uint32_t sequence; /* counts a communicator's collectives from 1, and wraps; 0 in Send, Recv */
    uint32_t what;     /* see iccl_signature_what */
    uint64_t count;    /* a hash of the counts if they vary; see also ICCL_SIGNATURE_COUNT */
};

/*
 * Once a collective has started, only these bits hold its count. The next says that ranks which
 * only send may end it at once. The rest are a hash of all such calls so far, so that a later call
 * finds a mismatch among ranks that all only sent.
 */
#define ICCL_SIGNATURE_COUNT ((UINT64_C(1) << 47) - 1)
#define ICCL_SIGNATURE_DEFERS (UINT64_C(1) << 47)
#define ICCL_SIGNATURE_HISTORY (~UINT64_C(0) << 48)

static inline bool iccl_signature_defers(const struct iccl_signature *signature)
{
    return signature->count & ICCL_SIGNATURE_DEFERS;
}

_Static_assert(ICCL_TYPES <= 16, "a signature has four bits for the type");
_Static_assert(ICCL_OPS <= 8, "a signature has three bits for the op");

static inline uint32_t iccl_signature_what(enum iccl_kind kind, bool varies,
                                           infinicclDataType_t type, infinicclRedOp_t op, int root)
{
    return (uint32_t)kind | (uint32_t)varies << 4 | iccl_type_index(type) << 5 |
           iccl_op_index(op) << 9 | (uint32_t)root << 12;
}

static inline enum iccl_kind iccl_signature_kind(const struct iccl_signature *signature)
{
    return (enum iccl_kind)(signature->what & 15);
}

static inline bool iccl_signature_varies(const struct iccl_signature *signature)
{
    return signature->what >> 4 & 1;
}

/* May be out of range, if the signature comes from outside. */
static inline infinicclDataType_t iccl_signature_type(const struct iccl_signature *signature)
{
    return iccl_type_at(signature->what >> 5 & 15);
}

static inline infinicclRedOp_t iccl_signature_op(const struct iccl_signature *signature)
{
    return iccl_op_at(signature->what >> 9 & 7);
}

static inline int iccl_signature_root(const struct iccl_signature *signature)
{
    return (int)(signature->what >> 12);
}

static inline bool iccl_signature_equal(const struct iccl_signature *a,
                                        const struct iccl_signature *b)
{
    return !ICCL_WATCHED ||
           (a->sequence == b->sequence && a->what == b->what && a->count == b->count);
}

/* Whether collective `a` comes before `b`. */
static inline bool iccl_sequence_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Returned by value, so that `iccl_signature_text(&signature).text` can be passed to printf. */
struct iccl_signature_text {
    char text[112];
};

/* "AllReduce #7". Both take any bits, since a signature may come from another process. */
struct iccl_signature_text iccl_signature_name(const struct iccl_signature *signature);
/* "AllReduce #7 (1024 x Float32, Sum)" */
struct iccl_signature_text iccl_signature_text(const struct iccl_signature *signature);

#endif
