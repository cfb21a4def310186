/* A call as the API hands it to a backend: validated, and with nothing left implicit. */
#ifndef ICCL_CALL_H
#define ICCL_CALL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/util/signature.h"
#include "infiniccl/infiniccl.h"

/* A Send of this size returns before its Recv is posted. */
#define ICCL_EAGER_BYTES (4 * ICCL_KIB)

/*
 * Where each rank's block lies in a buffer, in elements. NULL arrays mean `count` each, packed.
 * Staging makes forms that the API cannot: ReduceScatter with gaps, and AllToAllV in place.
 */
struct iccl_blocks {
    const size_t *counts, *offsets;
};

/* What lossy compression must know of an AllToAllV that is one stage of the user's collective. */
struct iccl_error_share {
    double share;  /* of the user's error bound, for each block */
    double spread; /* the blocks may range this many times wider than the user's inputs */
    /* A rank's blocks are all the same data, at offset 0, and all must arrive as the same bits. The
     * send buffer may be changed to those bits. */
    bool replicated;
    size_t longest; /* elements in the longest block of any rank */
};

enum iccl_call_side { ICCL_INPUT, ICCL_OUTPUT, ICCL_SIDES };

/* How a call on device memory that needs the host relates to its stream. */
enum iccl_ordering {
    ICCL_BESIDE_STREAM,  /* it follows `posted`, and works on a side stream */
    ICCL_ON_STREAM,      /* its device's part is enqueued at once; see stream_work.h */
    ICCL_ON_STREAM_WHOLE /* and all its input is copied before the stream waits for anything */
};

struct iccl_call {
    enum iccl_kind kind;
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int root;     /* or the peer */
    size_t count; /* with blocks, the largest count; 0 for AllToAllV, where ranks share none */
    /* Never NULL: a buffer that this rank does not use points to a placeholder. */
    const char *send;
    char *recv;
    struct iccl_blocks send_blocks, recv_blocks;
    void *stream;
    const struct iccl_error_share *part; /* NULL if the call stands by itself */
    struct iccl_signature signature;
    bool async; /* no caller waits for it, so any thread may advance it, and none may block in it */
    bool alone; /* outside any group, so its thread has no other call to start */
    /* The library's own exchange. It starts no vendor's library and follows no option, which other
     * ranks may be changing just then. */
    bool internal;
    bool derived; /* it serves another call, and is started in the course of a poll */
    bool on_device[ICCL_SIDES];
    bool captured;       /* a graph is recording its stream */
    bool follows_bridge; /* in its group, so the bridge must launch it, to keep their order */
    bool in_frames;      /* the router's word to the bridge that GPUs compress it */
    enum iccl_ordering ordering;
    const struct iccl_kernel_call *kernel; /* if not NULL, a derived call is only this */
    struct iccl_lease *posted; /* an event behind what `stream` held when it was made; or NULL */
    atomic_int *load;          /* the count in struct iccl_device_load that includes it; or NULL */

    /* From iccl_backend_start on. */
    bool ended;
    int group;                          /* how many calls from here on run as one */
    struct iccl_call *next, *successor; /* among those that run; on its lane */
    void *state;                        /* the backend's, while it runs */
    struct iccl_lease *staging;         /* the backend's, from its `post` on */
};

/* A call that serves `call`. It bears its signature, so a mismatch is told in the user's terms. */
static inline void iccl_call_derive(struct iccl_call *inner, const struct iccl_call *call,
                                    enum iccl_kind kind, const char *send, char *recv)
{
    *inner = (struct iccl_call){.kind = kind,
                                .type = call->type,
                                .send = send,
                                .recv = recv,
                                .signature = call->signature,
                                .async = call->async,
                                .derived = true};
}

static inline bool iccl_call_sums(const struct iccl_call *call)
{
    return iccl_kind_reduces(call->kind) && (call->op == infinicclSum || call->op == infinicclAvg);
}

/* The op for some of its terms: only the last step of an Avg divides. */
static inline infinicclRedOp_t iccl_call_partial_op(const struct iccl_call *call)
{
    return call->op == infinicclAvg ? infinicclSum : call->op;
}

static inline bool iccl_call_is_on_device(const struct iccl_call *call)
{
    return call->on_device[ICCL_INPUT] || call->on_device[ICCL_OUTPUT];
}

static inline bool iccl_call_follows_stream(const struct iccl_call *call)
{
    return call->posted || call->ordering != ICCL_BESIDE_STREAM;
}

struct iccl_range {
    size_t offset, count;
};

static inline bool iccl_call_varies(const struct iccl_call *call)
{
    return call->send_blocks.counts || call->recv_blocks.counts;
}

static inline struct iccl_range iccl_call_block(const struct iccl_call *call,
                                                const struct iccl_blocks *blocks, int rank)
{
    if (blocks->counts)
        return (struct iccl_range){blocks->offsets[rank], blocks->counts[rank]};
    return (struct iccl_range){(size_t)rank * call->count, call->count};
}

/* The `index`th slice of `length` elements; empty past the end. */
static inline struct iccl_range iccl_range_slice(struct iccl_range range, size_t length,
                                                 size_t index)
{
    size_t start = iccl_min(index * length, range.count);
    return (struct iccl_range){range.offset + start, iccl_min(length, range.count - start)};
}

#endif
