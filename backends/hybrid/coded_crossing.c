/*
 * In one wave the hosts tell each other their messages' lengths. In the next, each message goes
 * through the library up to its budget, and through the hosts beyond.
 */
#include "backends/compression.h"
#include "backends/hybrid/coded_wave.h"
#include "common/trace/meter.h"

/* One end of a message. */
struct crossing_end {
    enum iccl_kind kind;
    int peer;
    size_t count, offset; /* of its elements; in the call's memory */
    uint64_t *length;
};

typedef void crossing_step(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                           enum iccl_crossing crossing, struct crossing_end end);

static void between_hosts(struct iccl_coded_wave *wave, struct crossing_end end, char *data,
                          size_t bytes)
{
    if (wave->task->plans_stream)
        return;
    wave->host_calls[wave->host_count++] = (struct iccl_call){
        .kind = end.kind,
        .type = infinicclUInt8,
        .root = end.peer,
        .count = bytes,
        .send = data,
        .recv = data,
        .signature = {0, iccl_signature_what(end.kind, false, infinicclUInt8, 0, end.peer), bytes},
        .async = wave->task->call->async,
        .internal = true,
        .derived = true};
}

static void announce(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                     enum iccl_crossing crossing, struct crossing_end end)
{
    between_hosts(wave, end, (char *)end.length, sizeof *end.length);
    if (end.kind != ICCL_SEND || wave->task->plans_stream)
        return;
    wave->bytes += end.count * iccl_type_size(slice->coded->types[crossing]);
    wave->wire_bytes += *end.length;
}

static void transfer(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                     enum iccl_crossing crossing, struct crossing_end end)
{
    const struct iccl_coded_call *coded = slice->coded;
    const size_t budget = iccl_coded_budget(coded, crossing, end.count);
    const size_t length =
        wave->task->plans_stream
            ? 0
            : iccl_min(*end.length, iccl_message_capacity(coded->types[crossing], end.count));
    if (budget)
        iccl_coded_wave_call(wave, end.kind, end.peer, coded->device + end.offset,
                             coded->device + end.offset,
                             iccl_compression_has_usual_size(coded->codec) ? budget : length)
            ->type = infinicclUInt8;
    if (end.kind == ICCL_SEND)
        iccl_meter_wire(iccl_min(length, budget));
    if (length > budget)
        between_hosts(wave, end, coded->host + end.offset + budget, length - budget);
}

static void for_each_end(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                         enum iccl_crossing crossing, crossing_step *step)
{
    const bool terms = crossing == ICCL_TO_OWNER;
    const enum iccl_coded_buffer as_holder = terms ? ICCL_SENT_TERMS : ICCL_RECEIVED_RESULTS,
                                 as_owner = terms ? ICCL_RECEIVED_TERMS : ICCL_SENT_RESULT;
    uint64_t *length = iccl_coded_lengths(slice, as_holder);
    for (struct iccl_held_shard held = ICCL_BEFORE_HELD;
         iccl_coded_next_held(slice, crossing, &held);)
        if (held.owner != slice->self)
            step(wave, slice, crossing,
                 (struct crossing_end){terms ? ICCL_SEND : ICCL_RECV, held.owner, held.range.count,
                                       iccl_coded_offset(slice, as_holder) + held.offset,
                                       length++});
    const size_t stride = iccl_message_capacity(slice->coded->types[crossing], slice->own.count);
    for (int i = 0; slice->own.count && i < iccl_coded_holders(slice, crossing); i++) {
        const int peer = iccl_coded_holder(slice, crossing, slice->self, i);
        const size_t message = terms ? i : 0; /* all get the same result */
        if (peer != slice->self)
            step(wave, slice, crossing,
                 (struct crossing_end){terms ? ICCL_RECV : ICCL_SEND, peer, slice->own.count,
                                       iccl_coded_offset(slice, as_owner) + message * stride,
                                       iccl_coded_lengths(slice, as_owner) + message});
    }
}

void iccl_coded_announce_terms(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    for_each_end(wave, slice, ICCL_TO_OWNER, announce);
}

void iccl_coded_send_terms(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    for_each_end(wave, slice, ICCL_TO_OWNER, transfer);
}

void iccl_coded_announce_results(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    for_each_end(wave, slice, ICCL_FROM_OWNER, announce);
}

void iccl_coded_send_results(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    for_each_end(wave, slice, ICCL_FROM_OWNER, transfer);
}
