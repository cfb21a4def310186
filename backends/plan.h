/*
 * An algorithm does no I/O: it writes steps into a plan, one *wave* at a time. The steps of a wave
 * run together, and the next wave is written when all have ended, so a plan stays small whatever
 * the message size. Algorithms overlap their stages by giving each a different slice of the data.
 *
 * Messages on one lane between two ranks match in the order of their steps. An empty message is
 * still a message. No algorithm may rely on a send ending before its receive has begun. Both
 * ends of a message are in waves of the same number, so a call costs the sum of its waves.
 */
#ifndef ICCL_BACKENDS_PLAN_H
#define ICCL_BACKENDS_PLAN_H

#include "backends/call.h"
#include "common/util/error.h"

enum iccl_lane {
    ICCL_LANE_PAIR,       /* collectives, to one rank */
    ICCL_LANE_P2P,        /* Send and Recv */
    ICCL_LANE_NODE_BCAST, /* collectives: written once, and read by every other rank of the node */
    ICCL_LANE_DOMAIN_BCAST, /* likewise, of its innermost domain; see native/algorithms/domains.h */
    ICCL_LANES
};

enum iccl_action {
    ICCL_STEP_SEND,
    ICCL_STEP_RECV,
    ICCL_STEP_REDUCE,
    ICCL_STEP_COPY,
    ICCL_STEP_SEAL,
    ICCL_STEP_CALL, /* a group of `count` calls on another backend, which the plan's owner polls */
    /* Copies that end once they are on the side stream. An empty one only waits for `posted`. */
    ICCL_STEP_TO_HOST,
    ICCL_STEP_TO_DEVICE,
    /* Ends when all steps before it, and the side stream, have. No later step begins before. */
    ICCL_STEP_FENCE
};

#define ICCL_PARCEL_BYTES (512 * ICCL_KIB)

/* A compressed message, kept for sending on: see native/algorithms/coding.h. */
struct iccl_parcel {
    size_t bytes; /* 0 if the message travels as it is */
    char frame[ICCL_PARCEL_BYTES];
};

struct iccl_link;

/* One end of a message, or a reduction's source in this rank's own memory. */
struct iccl_port {
    int peer; /* -1: `data`. A node broadcast is sent to the sender's own rank. */
    enum iccl_lane lane;
    const char *data;
    /* The engine's. */
    struct iccl_link *link;
    uint32_t turn;
};

struct iccl_step {
    enum iccl_action action;
    int form;     /* of a reduction: enum iccl_kernel_form */
    bool may_cma; /* the receiver of this send only copies, so it may read our buffer itself */
    /* This step overwrites what these sends read, so it stays behind each of them. */
    int first_guard, guards;
    bool is_guard;           /* the engine's: such a send has to copy, or both ends would wait */
    struct iccl_port *ports; /* one for a send or a receive; a reduction's sources, in order */
    int port_count;
    const char *from;
    char *to;
    size_t count; /* bytes; elements in a reduction */
    const struct iccl_call *call;
    /* Compression: see native/algorithms/coding.h. `bound` is a share of the user's until the coder
     * has prepared it.
     */
    bool coded;
    infinicclDataType_t element;
    double bound;
    struct iccl_parcel *parcel;
    struct iccl_backend *part; /* of a call */
    struct iccl_call *calls;
    /* The engine's. */
    size_t posted, done;
    bool ended;
};

/*
 * A stream of ours for a call's work on the device. Nothing is put on it before the caller's stream
 * has reached the call, so it never stands behind a kernel that waits for another rank.
 */
struct iccl_side_stream {
    const struct iccl_device *device;
    void *stream;
    void *posted; /* the call's event, until it has happened */
    bool waits;   /* a step is waiting for one of the two */
    bool is_late; /* and that for the caller's earlier work */
};

struct iccl_plan {
    const struct iccl_layout *layout; /* of the native backend */
    const struct iccl_call *call;
    bool deterministic;
    struct iccl_parcel *parcels;   /* two, if the call is compressed */
    char *scratch;                 /* ICCL_SCRATCH_BYTES; it keeps its contents from wave to wave */
    struct iccl_side_stream *side; /* NULL unless the call has device memory */
    struct iccl_step *steps;
    struct iccl_port *ports;
    int step_count, port_count, capacity;
};

/* Address space: a call touches only what it needs. */
#define ICCL_SCRATCH_BYTES (64 * ICCL_MIB)

/* Makes room for `capacity` steps and as many ports in an empty plan. */
infinicclResult_t iccl_plan_reserve(struct iccl_plan *plan, int capacity);
void iccl_plan_release(struct iccl_plan *plan);

static inline void iccl_plan_clear(struct iccl_plan *plan)
{
    plan->step_count = plan->port_count = 0;
}

static inline struct iccl_step *iccl_plan_step(struct iccl_plan *plan, enum iccl_action action,
                                               const char *from, char *to, size_t count)
{
    struct iccl_step *step = &plan->steps[plan->step_count++];
    step->action = action;
    step->may_cma = step->is_guard = step->coded = step->ended = false;
    step->parcel = NULL;
    step->guards = step->port_count = 0;
    step->ports = &plan->ports[plan->port_count];
    step->from = from;
    step->to = to;
    step->count = count;
    step->call = plan->call;
    step->posted = step->done = 0;
    return step;
}

/* Its sources follow, as ports. */
static inline struct iccl_step *iccl_plan_reduce(struct iccl_plan *plan, char *to, size_t count,
                                                 int form)
{
    struct iccl_step *step = iccl_plan_step(plan, ICCL_STEP_REDUCE, NULL, to, count);
    step->form = form;
    return step;
}

static inline void iccl_plan_copy(struct iccl_plan *plan, const char *from, char *to, size_t bytes)
{
    if (from != to && bytes)
        iccl_plan_step(plan, ICCL_STEP_COPY, from, to, bytes);
}

#endif
