/* A refused call does nothing, so one rank can make it alone and the communicator goes on. */
#include "tests/conformance/conformance.h"

#define REFUSED(call) EXPECT(self, call, infinicclInvalidArgument)

struct arguments {
    const char *fault;
    void *send, *recv;
    size_t count;
    int type, op, root;
    infinicclComm_t comm;
};

enum { SEND = COLLECTIVES, RECV, FUNCTIONS };

static infinicclResult_t attempt(const struct rank *self, int function, const struct arguments *a)
{
    if (function == SEND)
        return infinicclSend(a->send, a->count, a->type, a->root, a->comm, NULL);
    if (function == RECV)
        return infinicclRecv(a->recv, a->count, a->type, a->root, a->comm, NULL);
    struct rank caller = {.comm = a->comm};
    struct call call = {.self = &caller,
                        .collective = function,
                        .type = a->type,
                        .op = a->op,
                        .count = a->count,
                        .root = a->root,
                        .packed = true,
                        .send.pointer = a->send,
                        .recv.pointer = a->recv};
    for (int rank = 0; rank < self->size; rank++)
        call.send.counts[rank] = call.recv.counts[rank] = a->count;
    return call_invoke(&call);
}

static void expect_refusal(const struct rank *self, int function, const struct arguments *a)
{
    const char *name = function == SEND   ? "Send"
                       : function == RECV ? "Recv"
                                          : shapes[function].name;
    infinicclResult_t result = attempt(self, function, a);
    if (result != infinicclInvalidArgument)
        fail(self, "%s with %s: got %s, expected InvalidArgument", name, a->fault,
             infinicclGetErrorString(result));
    else if (!*infinicclGetLastError(a->comm))
        fail(self, "%s with %s: GetLastError is empty", name, a->fault);
}

#define SPOIL(field, value)                      \
    do {                                         \
        struct arguments spoilt = good;          \
        spoilt.fault = #field " = " #value;      \
        spoilt.field = (value);                  \
        expect_refusal(self, function, &spoilt); \
    } while (0)

static void spoil_each_argument(const struct rank *self, int function, struct arguments good)
{
    const struct shape *shape = function < COLLECTIVES ? &shapes[function] : NULL;
    SPOIL(comm, NULL);
    SPOIL(type, infinicclNumTypes);
    SPOIL(type, infinicclFloat8e4m3 - 1);
    SPOIL(type, infinicclFloat8e5m2 + 1);
    SPOIL(type, -1);
    SPOIL(count, SIZE_MAX);
    SPOIL(count, SIZE_MAX / 4 + 2);
    if (function != BCAST && function != RECV)
        SPOIL(send, NULL);
    if (function != SEND)
        SPOIL(recv, NULL);
    if (shape && shape->reduces) {
        SPOIL(op, infinicclNumOps);
        SPOIL(op, infinicclBitAnd - 1);
        SPOIL(op, infinicclBitXor + 1);
        SPOIL(op, -1);
        good.op = infinicclBitOr;
        SPOIL(type, infinicclFloat16);
        SPOIL(type, infinicclFloat32);
        SPOIL(type, infinicclFloat8e4m3);
        SPOIL(type, infinicclFloat8e5m2);
    }
    if (!shape || shape->root_sends || shape->root_receives) {
        SPOIL(root, self->size);
        SPOIL(root, -1);
    }
    if (shape && (shape->send_split || shape->recv_split) && self->size > 1)
        SPOIL(count, SIZE_MAX / 4 / self->size + 1);
}

static void spoil_lists(const struct rank *self, void *send, void *recv)
{
    const infinicclDataType_t type = infinicclInt32;
    infinicclComm_t comm = self->comm;
    size_t ones[MOST_RANKS], far[MOST_RANKS];
    for (int rank = 0; rank < self->size; rank++) {
        ones[rank] = 1;
        far[rank] = SIZE_MAX - rank;
    }
    REFUSED(infinicclReduceScatterV(send, recv, NULL, type, infinicclSum, comm, NULL));
    REFUSED(infinicclAllGatherV(send, recv, NULL, NULL, type, comm, NULL));
    REFUSED(infinicclGatherV(send, recv, NULL, NULL, type, 0, comm, NULL));
    REFUSED(infinicclScatterV(send, recv, NULL, NULL, type, 0, comm, NULL));
    REFUSED(infinicclAllToAllV(send, NULL, NULL, recv, ones, NULL, type, comm, NULL));
    REFUSED(infinicclAllToAllV(send, ones, NULL, recv, NULL, NULL, type, comm, NULL));
    REFUSED(infinicclAllGatherV(send, recv, ones, far, type, comm, NULL));
    REFUSED(infinicclGatherV(send, recv, ones, far, type, self->rank, comm, NULL));
    REFUSED(infinicclScatterV(send, recv, ones, far, type, self->rank, comm, NULL));
    REFUSED(infinicclAllToAllV(send, ones, far, recv, ones, NULL, type, comm, NULL));
    REFUSED(infinicclAllToAllV(send, ones, NULL, recv, ones, far, type, comm, NULL));
}

static void make_bad_calls(const struct rank *self)
{
    struct buffer send, recv;
    buffer_create(&send, self, infinicclInt32, self->size, 0);
    buffer_create(&recv, self, infinicclInt32, self->size, 0);
    buffer_upload(&send);
    buffer_upload(&recv);
    struct arguments good = {.send = send.data,
                             .recv = recv.data,
                             .count = 1,
                             .type = infinicclInt32,
                             .op = infinicclSum,
                             .root = self->rank,
                             .comm = self->comm};
    for (int function = 0; function < FUNCTIONS; function++)
        spoil_each_argument(self, function, good);
    spoil_lists(self, send.data, recv.data);
    REFUSED(infinicclBarrier(NULL, NULL));
    REFUSED(infinicclCommSplit(self->comm, 0, 0, NULL));
    buffer_finish(&send, (struct tolerance){0}, "the send buffer of refused calls");
    buffer_finish(&recv, (struct tolerance){0}, "the recv buffer of refused calls");
}

void test_invalid_arguments(struct rank *self, int variant)
{
    (void)variant;
    if (self->rank == self->size - 1)
        make_bad_calls(self);
    exercise(self);

    REFUSED(infinicclCommSetOption(self->comm, "colour", "yes"));
    REFUSED(infinicclCommSetOption(self->comm, "deterministic", "perhaps"));
    REFUSED(infinicclCommSetOption(self->comm, NULL, "yes"));
    REFUSED(infinicclCommSetOption(self->comm, "timeout", NULL));
    exercise(self);

    infinicclResult_t error = infinicclInternalError;
    MUST(self, infinicclCommGetAsyncError(self->comm, &error));
    EXPECT(self, error, infinicclSuccess);
}
