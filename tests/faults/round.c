#include "tests/faults/round.h"

#include <string.h>
#include <unistd.h>

const char *const round_call_names[CALLS] = {"all_reduce", "reduce", "broadcast", "reduce_scatter",
                                             "all_gather", "gather", "scatter",   "all_to_all",
                                             "barrier",    "ring",   "chain",     "recv"};

static int32_t value(const struct round *round, int rank, size_t index)
{
    return (rank + 1) * (int32_t)(round->number % 997 + 1) + (int32_t)(index % 1009);
}

size_t round_elements(const struct round *round)
{
    bool blocks = round->call >= REDUCE_SCATTER && round->call <= ALL_TO_ALL;
    return round->count * (blocks ? round->size : 1);
}

static infinicclResult_t pass_on(const struct round *r)
{
    int next = (r->rank + 1) % r->size, before = (r->rank + r->size - 1) % r->size;
    infinicclResult_t result = r->call == RING ? infinicclGroupStart() : infinicclSuccess;
    if (r->call == RING || r->rank)
        result = infinicclRecv(r->recv, r->count, r->type, before, r->comm, NULL);
    if (result == infinicclSuccess && (r->call == RING || next))
        result = infinicclSend(r->send, r->count, r->type, next, r->comm, NULL);
    infinicclResult_t queued = r->call == RING ? infinicclGroupEnd() : infinicclSuccess;
    return result == infinicclSuccess ? queued : result;
}

static infinicclResult_t make_call(const struct round *r)
{
    switch (r->call) {
    case ALL_REDUCE:
        return infinicclAllReduce(r->send, r->recv, r->count, r->type, r->op, r->comm, NULL);
    case REDUCE:
        return infinicclReduce(r->send, r->recv, r->count, r->type, r->op, r->root, r->comm, NULL);
    case BROADCAST:
        return infinicclBroadcast(r->send, r->recv, r->count, r->type, r->root, r->comm, NULL);
    case REDUCE_SCATTER:
        return infinicclReduceScatter(r->send, r->recv, r->count, r->type, r->op, r->comm, NULL);
    case ALL_GATHER:
        return infinicclAllGather(r->send, r->recv, r->count, r->type, r->comm, NULL);
    case GATHER:
        return infinicclGather(r->send, r->recv, r->count, r->type, r->root, r->comm, NULL);
    case SCATTER:
        return infinicclScatter(r->send, r->recv, r->count, r->type, r->root, r->comm, NULL);
    case ALL_TO_ALL:
        return infinicclAllToAll(r->send, r->recv, r->count, r->type, r->comm, NULL);
    case BARRIER:
        return infinicclBarrier(r->comm, NULL);
    case RECV:
        return infinicclRecv(r->recv, r->count, r->type, (r->rank + 1) % r->size, r->comm, NULL);
    default:
        return pass_on(r);
    }
}

bool round_use_device(struct round *round, size_t elements)
{
    return !infinicclMemAlloc((void **)&round->device[0], elements * sizeof *round->send) &&
           !infinicclMemAlloc((void **)&round->device[1], elements * sizeof *round->recv);
}

infinicclResult_t round_run(const struct round *r)
{
    const size_t bytes = round_elements(r) * sizeof *r->recv;
    for (size_t i = 0, end = round_elements(r); i < end; i++)
        r->send[i] = value(r, r->rank, i);
    memset(r->recv, 0xff, bytes);
    if (!r->device[0])
        return make_call(r);
    struct round on_device = *r;
    on_device.send = r->device[0];
    on_device.recv = r->device[1];
    infinicclResult_t result = infinicclMemcpy(on_device.send, r->send, bytes);
    if (result == infinicclSuccess)
        result = infinicclMemcpy(on_device.recv, r->recv, bytes);
    return result == infinicclSuccess ? make_call(&on_device) : result;
}

infinicclResult_t round_finish(const struct round *r)
{
    if (!r->device[0])
        return infinicclSuccess;
    infinicclResult_t error =
        infinicclMemcpy(r->recv, r->device[1], round_elements(r) * sizeof *r->recv);
    const int looks = round_is_right(r) ? 1 : 500;
    for (int i = 0; i < looks && error == infinicclSuccess; i++) {
        if (i)
            usleep(10000);
        infinicclCommGetAsyncError(r->comm, &error);
    }
    if (error != infinicclSuccess)
        infinicclGetLastError(r->comm);
    return error;
}

static int32_t reduced(const struct round *r, size_t index)
{
    int32_t first = value(r, 0, index), last = value(r, r->size - 1, index);
    return r->op == infinicclMax ? last : (first + last) * r->size / 2;
}

static int32_t expected(const struct round *r, int block, size_t i)
{
    size_t own = r->rank * r->count + i;
    switch (r->call) {
    case ALL_REDUCE:
    case REDUCE:
        return reduced(r, i);
    case BROADCAST:
        return value(r, r->root, i);
    case REDUCE_SCATTER:
        return reduced(r, own);
    case ALL_GATHER:
    case GATHER:
        return value(r, block, i);
    case SCATTER:
        return value(r, r->root, own);
    case ALL_TO_ALL:
        return value(r, block, own);
    default:
        return value(r, (r->rank + r->size - 1) % r->size, i);
    }
}

bool round_is_right(const struct round *r)
{
    if (r->call == BARRIER || (r->call == CHAIN && !r->rank) ||
        ((r->call == REDUCE || r->call == GATHER) && r->rank != r->root))
        return true;
    int blocks = r->call == ALL_GATHER || r->call == GATHER || r->call == ALL_TO_ALL ? r->size : 1;
    for (int block = 0; block < blocks; block++)
        for (size_t i = 0; i < r->count; i++)
            if (r->recv[block * r->count + i] != expected(r, block, i))
                return false;
    return true;
}
