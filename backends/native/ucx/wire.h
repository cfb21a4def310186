/* The messages between nodes. Each is a UCX active message with this header. */
#ifndef ICCL_NATIVE_WIRE_H
#define ICCL_NATIVE_WIRE_H

#include "backends/link.h"
#include "backends/native/rank_status.h"

/* Each costs a round trip, and over TCP a second copy of its first segment. */
#define ICCL_WIRE_FRAGMENT_BYTES (2 * ICCL_MIB)
#define ICCL_WIRE_LANES ICCL_LANE_NODE_BCAST /* the lanes before this one cross the network */

enum iccl_wire_type {
    ICCL_WIRE_DATA,   /* `number` is the fragment's place in its lane */
    ICCL_WIRE_CREDIT, /* `number` is all that the lane's reader has consumed */
    ICCL_WIRE_ASK,    /* carries a struct iccl_wire_question */
    ICCL_WIRE_ANSWER, /* carries a struct iccl_status_report */
    ICCL_WIRE_ALARM,  /* `number` is the error; carries its message, with the NUL */
    ICCL_WIRE_PACE,   /* a probe of `bytes` took `number` nanoseconds to fetch */
    ICCL_WIRE_LEFT,   /* the sender is gone, having taken `number` fragments of Sends at most */
};

struct iccl_wire_header {
    uint64_t key; /* of the receiver's channel */
    int32_t source;
    uint8_t type, lane, last, probe;
    uint32_t bytes;   /* of the data, if the body is a compressed frame; else 0 */
    uint32_t element; /* the infinicclDataType_t in that frame */
    uint64_t number;
    struct iccl_signature signature;
};

/* All that an answer needs, even from a process that has closed the channel. */
struct iccl_wire_question {
    uint64_t worker, key; /* the asker's */
    int64_t rank;         /* that is asked */
};

struct iccl_wire_message {
    const void *header, *body; /* `body` is NULL while it is still with the sender */
    size_t header_bytes, body_bytes;
};

/* Whether a message is well formed and from another rank of this communicator. */
bool iccl_wire_read(const struct iccl_wire_message *message, uint64_t key, int rank, int size,
                    struct iccl_wire_header *header);
/* Whether it is a question, for whatever channel. */
bool iccl_wire_read_question(const struct iccl_wire_message *message,
                             struct iccl_wire_question *question);

#endif
