/* The messages between nodes: a header and a body, over TCP or as a UCX active message. */
#ifndef ICCL_NATIVE_WIRE_H
#define ICCL_NATIVE_WIRE_H

#include "backends/link.h"
#include "backends/native/rank_status.h"

#define ICCL_WIRE_FRAGMENT_BYTES (2 * ICCL_MIB) /* the longest body */
#define ICCL_WIRE_LANES ICCL_LANE_NODE_BCAST    /* the lanes before this one cross the network */

enum iccl_wire_type {
    ICCL_WIRE_DATA,   /* `number` is the fragment's place in its lane */
    ICCL_WIRE_CREDIT, /* only for its `credit` */
    ICCL_WIRE_ASK,    /* carries a struct iccl_wire_question */
    ICCL_WIRE_ANSWER, /* carries a struct iccl_status_report */
    ICCL_WIRE_ALARM,  /* `number` is the error; carries its message, with the NUL */
    ICCL_WIRE_PACE,   /* a probe of `bytes` took `number` nanoseconds to fetch */
    ICCL_WIRE_LEFT,   /* the sender is gone, having taken `number` fragments of Sends at most */
    /* A probe on TCP is a rendezvous, or the receiver could not tell when it set out. */
    ICCL_WIRE_READY_TO_SEND, /* fragment `number` */
    ICCL_WIRE_CLEAR_TO_SEND,
    ICCL_WIRE_TYPES, /* that a channel takes */
    /* See mailbox.h. `bytes` is the receiver's rank, and `number` the sender's key. */
    ICCL_WIRE_MAILBOX = ICCL_WIRE_TYPES
};

enum iccl_wire_flags {
    ICCL_WIRE_LAST = 1,         /* fragment of its message */
    ICCL_WIRE_PROBE = 2,        /* the receiver is to time it */
    ICCL_WIRE_WANTS_CREDIT = 4, /* the rest of its message waits until this is consumed */
    ICCL_WIRE_ALARMED = 8       /* a LEFT, which on UCX may overtake the alarm that says why */
};

struct iccl_wire_header {
    uint64_t key; /* of the receiver's channel */
    int32_t source;
    uint8_t type, lane, flags;
    uint8_t element; /* the infinicclDataType_t in a compressed frame */
    uint32_t length; /* of the body */
    uint32_t bytes;  /* of the data, if the body is such a frame; else 0 */
    uint64_t number;
    uint64_t credit; /* all that the sender has consumed of the same lane in the other direction */
    struct iccl_signature signature;
};

/* All that an answer needs, even from a process that has closed the channel. */
struct iccl_wire_question {
    uint64_t key; /* the asker's */
    int64_t rank; /* that is asked */
};

/*
 * Whether a message is well formed and from another rank of a communicator. `body` has the header's
 * length, or is NULL while the transport still has it.
 */
bool iccl_wire_is_sound(const struct iccl_wire_header *header, const void *body, int rank,
                        int size);
/* Whether it is a question, for whatever channel. */
bool iccl_wire_is_question(const struct iccl_wire_header *header, const void *body);

#endif
