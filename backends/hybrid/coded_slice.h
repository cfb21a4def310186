/* One slice of a call in the pipeline of coded_pipeline.h: who has which shard, and where. */
#ifndef ICCL_HYBRID_CODED_SLICE_H
#define ICCL_HYBRID_CODED_SLICE_H

#include "backends/hybrid/shard_map.h"
#include "devices/kernel_call.h"

/* Each is a ring, with a place for as many slices as use it at once. */
enum iccl_coded_buffer {
    /* Messages: for each crossing, those that this rank sends and those that it gets. */
    ICCL_SENT_TERMS,
    ICCL_RECEIVED_TERMS,
    ICCL_SENT_RESULT,
    ICCL_RECEIVED_RESULTS,
    ICCL_MAILBOXES,
    /* Elements. */
    ICCL_NODE_TERMS = ICCL_MAILBOXES, /* the shards that this rank holds, from each of its node */
    ICCL_HELD_TERMS,                  /* those shards, packed */
    ICCL_OWNED,                       /* the result for its own shard */
    ICCL_HELD_RESULTS,
    ICCL_WORKSPACE,
    ICCL_RANGE,
    ICCL_CODED_BUFFERS
};

/* What a call keeps from its first wave to its last, in pinned memory. */
struct iccl_coded_call {
    const struct iccl_shard_map *map;
    enum iccl_codec_id codec;
    double bound; /* the user's E */
    infinicclDataType_t types[ICCL_CROSSINGS];
    /* Only the mailboxes need be in both. On a rank without kernels all is on the host. */
    char *device, *host, *elements;
    size_t starts[ICCL_CODED_BUFFERS + 1], slot_bytes[ICCL_CODED_BUFFERS];
    uint32_t damaged;
    uint64_t lengths[]; /* see iccl_coded_lengths */
};

struct iccl_coded_slice {
    struct iccl_coded_call *coded;
    const struct iccl_shard_map *map;
    const struct iccl_call *call;
    size_t index;
    int self, home; /* this rank and its island */
    struct iccl_range own;
};

/* A shard that this rank holds for its owner. Start with ICCL_BEFORE_HELD. */
struct iccl_held_shard {
    int owner;
    struct iccl_range range; /* in the user's buffer that has all shards */
    size_t first;            /* among the held elements */
    size_t offset;           /* of its message in the mailbox */
};
#define ICCL_BEFORE_HELD ((struct iccl_held_shard){.owner = -1})

size_t iccl_coded_call_bytes(const struct iccl_team *team);
/* Fills in all but the three pointers. */
void iccl_coded_call_init(struct iccl_coded_call *coded, const struct iccl_shard_map *map,
                          const struct iccl_call *call);

struct iccl_coded_slice iccl_coded_slice_at(struct iccl_coded_call *coded,
                                            const struct iccl_call *call, size_t index);

/* The ranks at the other end of a crossing from an owner: its proxies, the root, or only itself. */
int iccl_coded_holders(const struct iccl_coded_slice *slice, enum iccl_crossing crossing);
int iccl_coded_holder(const struct iccl_coded_slice *slice, enum iccl_crossing crossing, int owner,
                      int index);
/* Passes over empty shards. After the last, `first` and `offset` are the totals. */
bool iccl_coded_next_held(const struct iccl_coded_slice *slice, enum iccl_crossing crossing,
                          struct iccl_held_shard *held);
struct iccl_held_shard iccl_coded_all_held(const struct iccl_coded_slice *slice,
                                           enum iccl_crossing crossing);

/* From the start of the call's memory. */
size_t iccl_coded_offset(const struct iccl_coded_slice *slice, enum iccl_coded_buffer buffer);

static inline char *iccl_coded_elements(const struct iccl_coded_slice *slice,
                                        enum iccl_coded_buffer buffer)
{
    return slice->coded->elements + iccl_coded_offset(slice, buffer);
}

/* Of a mailbox's messages, in their order. */
uint64_t *iccl_coded_lengths(const struct iccl_coded_slice *slice, enum iccl_coded_buffer mailbox);

/*
 * How much of a message goes through the vendor's library, at most. That takes its sizes from the
 * host as a call is launched, so it gets what is known beforehand or, if nothing is, all.
 */
size_t iccl_coded_budget(const struct iccl_coded_call *coded, enum iccl_crossing crossing,
                         size_t count);

#endif
