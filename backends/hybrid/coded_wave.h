/* The stages of coded_pipeline.h, each of which adds one slice's work to a wave. */
#ifndef ICCL_HYBRID_CODED_WAVE_H
#define ICCL_HYBRID_CODED_WAVE_H

#include "backends/hybrid/coded_slice.h"
#include "backends/task.h"
#include "devices/cpu/codecs/codec.h"

struct iccl_coded_wave {
    struct iccl_runner_task *task;
    bool has_kernels;
    struct iccl_codec *codec; /* of a rank that has none */
    infinicclResult_t error;  /* of that codec's work */
    /* For the island, in their order; and for the backend between the islands. */
    struct iccl_call *island_calls, *host_calls;
    struct iccl_kernel_call *kernels;
    int island_count, host_count, kernel_count;
    uint64_t bytes, wire_bytes; /* that this rank has encoded, and what they came to */
};

/* Adds a call for the island, whose buffers are ours until the caller says otherwise. */
static inline struct iccl_call *iccl_coded_wave_call(struct iccl_coded_wave *wave,
                                                     enum iccl_kind kind, int peer,
                                                     const char *send, char *recv, size_t count)
{
    struct iccl_call *call = &wave->island_calls[wave->island_count++];
    iccl_call_derive(call, wave->task->call, kind, send, recv);
    call->root = peer;
    call->count = count;
    call->stream = wave->task->side.stream;
    call->on_device[ICCL_INPUT] = call->on_device[ICCL_OUTPUT] = wave->has_kernels;
    return call;
}

/* Adds a kernel; or, on a rank without, does its work at once. */
void iccl_coded_wave_compute(struct iccl_coded_wave *wave, const struct iccl_kernel_call *kernel);

typedef void iccl_coded_stage(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice);

/* In coded_island.c: between the user's buffers and the held shards. */
iccl_coded_stage iccl_coded_collect, iccl_coded_reduce_node, iccl_coded_deliver;
/* In coded_arithmetic.c. The second also encodes the result. */
iccl_coded_stage iccl_coded_encode_terms, iccl_coded_reduce_terms, iccl_coded_decode_results;
/* In coded_crossing.c. */
iccl_coded_stage iccl_coded_announce_terms, iccl_coded_send_terms, iccl_coded_announce_results,
    iccl_coded_send_results;

#endif
