/* Each term is encoded once and each result once, and its owner adopts what that decodes to. */
#include "backends/hybrid/coded_wave.h"
#include "backends/shape.h"
#include "common/trace/meter.h"
#include "devices/cpu/codecs/message.h"

void iccl_coded_wave_compute(struct iccl_coded_wave *wave, const struct iccl_kernel_call *kernel)
{
    if (!kernel->message_count)
        return;
    /* On a GPU this only shows a trace that the call is compressed. */
    const uint64_t since = iccl_meter_start();
    if (wave->has_kernels) {
        wave->kernels[wave->kernel_count] = *kernel;
        iccl_coded_wave_call(wave, wave->task->call->kind, 0, NULL, NULL, 0)->kernel =
            &wave->kernels[wave->kernel_count++];
    } else if (!wave->task->plans_stream && wave->error == infinicclSuccess) {
        wave->error = iccl_message_run(wave->codec, kernel);
    }
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
}

/* With one term, and as yet no message. */
static struct iccl_kernel_call on_mailbox(const struct iccl_coded_slice *slice,
                                          enum iccl_kernel_kind kind, enum iccl_crossing crossing,
                                          enum iccl_coded_buffer mailbox)
{
    struct iccl_coded_call *coded = slice->coded;
    const size_t offset = iccl_coded_offset(slice, mailbox);
    return (struct iccl_kernel_call){.kind = kind,
                                     .codec = coded->codec,
                                     .type = coded->types[crossing],
                                     .result_type = slice->call->type,
                                     .terms = 1,
                                     .own_term = -1,
                                     .device = coded->device ? coded->device + offset : NULL,
                                     .host = coded->host ? coded->host + offset : NULL,
                                     .workspace = iccl_coded_elements(slice, ICCL_WORKSPACE),
                                     .lengths = iccl_coded_lengths(slice, mailbox),
                                     .damaged = &coded->damaged};
}

/* Launches the kernel when it is full, and goes on with an empty one. */
static void add_message(struct iccl_coded_wave *wave, struct iccl_kernel_call *kernel,
                        struct iccl_coded_message message)
{
    kernel->messages[kernel->message_count++] = message;
    if (kernel->message_count < ICCL_MESSAGES_MAX)
        return;
    iccl_coded_wave_compute(wave, kernel);
    kernel->lengths += ICCL_MESSAGES_MAX;
    kernel->message_count = 0;
}

static struct iccl_coded_message message_of(const struct iccl_coded_slice *slice,
                                            enum iccl_crossing crossing,
                                            enum iccl_coded_buffer buffer, size_t first,
                                            size_t count, size_t offset)
{
    const infinicclDataType_t type =
        buffer == ICCL_HELD_TERMS ? slice->coded->types[ICCL_TO_OWNER] : slice->call->type;
    return (struct iccl_coded_message){
        iccl_coded_elements(slice, buffer) + first * iccl_type_size(type), count, offset,
        iccl_coded_budget(slice->coded, crossing, count)};
}

/* How much of the input this rank's arithmetic can read. */
static size_t readable_input(const struct iccl_coded_wave *wave,
                             const struct iccl_coded_slice *slice)
{
    const struct iccl_team *team = slice->map->team;
    const int blocks = iccl_shape_blocks(team, slice->call, ICCL_INPUT);
    if (!blocks || slice->call->on_device[ICCL_INPUT] != wave->has_kernels)
        return 0;
    const struct iccl_range last = iccl_shape_block(team, slice->call, ICCL_INPUT, blocks - 1);
    return last.offset + last.count;
}

static void find_range(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                       infinicclDataType_t type, const char *elements, size_t count)
{
    const struct iccl_kernel_call kernel = {
        .kind = ICCL_KERNEL_RANGE,
        .type = type,
        .range = (double *)iccl_coded_elements(slice, ICCL_RANGE),
        .workspace = iccl_coded_elements(slice, ICCL_WORKSPACE),
        .message_count = count > 0,
        .messages = {{.elements = (char *)elements, .count = count}}};
    iccl_coded_wave_compute(wave, &kernel);
}

/* `rel` takes the range of this rank's input or, failing that, of what it is about to encode. */
static struct iccl_kernel_call encoder(struct iccl_coded_wave *wave,
                                       const struct iccl_coded_slice *slice,
                                       enum iccl_crossing crossing, size_t count)
{
    const bool terms = crossing == ICCL_TO_OWNER;
    struct iccl_kernel_call kernel =
        on_mailbox(slice, ICCL_KERNEL_ENCODE, crossing, terms ? ICCL_SENT_TERMS : ICCL_SENT_RESULT);
    const struct iccl_error_share part = iccl_shard_map_share(slice->map, slice->call, crossing);
    const size_t input = readable_input(wave, slice);
    kernel.bound = part.share * slice->coded->bound;
    if (kernel.codec != ICCL_CODEC_REL)
        return kernel;
    kernel.range = (double *)iccl_coded_elements(slice, ICCL_RANGE);
    kernel.bound /= (input ? 1 : part.spread) + slice->coded->bound;
    if (!input)
        find_range(wave, slice, kernel.type,
                   iccl_coded_elements(slice, terms ? ICCL_HELD_TERMS : ICCL_OWNED), count);
    else if (terms && !slice->index)
        find_range(wave, slice, slice->call->type, slice->call->send, input);
    return kernel;
}

void iccl_coded_encode_terms(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    struct iccl_kernel_call kernel =
        encoder(wave, slice, ICCL_TO_OWNER, iccl_coded_all_held(slice, ICCL_TO_OWNER).first);
    for (struct iccl_held_shard held = ICCL_BEFORE_HELD;
         iccl_coded_next_held(slice, ICCL_TO_OWNER, &held);)
        if (held.owner != slice->self)
            add_message(wave, &kernel,
                        message_of(slice, ICCL_TO_OWNER, ICCL_HELD_TERMS, held.first,
                                   held.range.count, held.offset));
    iccl_coded_wave_compute(wave, &kernel);
}

static bool result_crosses(const struct iccl_coded_slice *slice)
{
    return iccl_coded_holders(slice, ICCL_FROM_OWNER) > 1 ||
           iccl_coded_holder(slice, ICCL_FROM_OWNER, slice->self, 0) != slice->self;
}

void iccl_coded_reduce_terms(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    const size_t count = slice->own.count;
    if (!count)
        return;
    struct iccl_kernel_call kernel =
        on_mailbox(slice, ICCL_KERNEL_DECODE, ICCL_TO_OWNER, ICCL_RECEIVED_TERMS);
    kernel.reduces = iccl_kind_reduces(slice->call->kind);
    kernel.op = slice->call->op;
    kernel.ranks = slice->map->team->size;
    kernel.terms = iccl_coded_holders(slice, ICCL_TO_OWNER);
    kernel.stride = iccl_message_capacity(kernel.type, count);
    for (struct iccl_held_shard held = ICCL_BEFORE_HELD;
         iccl_coded_next_held(slice, ICCL_TO_OWNER, &held);) {
        if (held.owner != slice->self)
            continue;
        kernel.own_term = kernel.terms > 1 ? slice->home : 0;
        kernel.own =
            iccl_coded_elements(slice, ICCL_HELD_TERMS) + held.first * iccl_type_size(kernel.type);
    }
    add_message(wave, &kernel, message_of(slice, ICCL_TO_OWNER, ICCL_OWNED, 0, count, 0));
    iccl_coded_wave_compute(wave, &kernel);
    if (!result_crosses(slice))
        return;
    kernel = encoder(wave, slice, ICCL_FROM_OWNER, count);
    add_message(wave, &kernel, message_of(slice, ICCL_FROM_OWNER, ICCL_OWNED, 0, count, 0));
    iccl_coded_wave_compute(wave, &kernel);
}

void iccl_coded_decode_results(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    struct iccl_kernel_call others = on_mailbox(slice, ICCL_KERNEL_DECODE, ICCL_FROM_OWNER,
                                                ICCL_RECEIVED_RESULTS),
                            own = on_mailbox(slice, ICCL_KERNEL_DECODE, ICCL_FROM_OWNER,
                                             ICCL_SENT_RESULT);
    own.own_term = result_crosses(slice) ? -1 : 0;
    own.own = iccl_coded_elements(slice, ICCL_OWNED);
    for (struct iccl_held_shard held = ICCL_BEFORE_HELD;
         iccl_coded_next_held(slice, ICCL_FROM_OWNER, &held);) {
        const bool is_own = held.owner == slice->self;
        add_message(wave, is_own ? &own : &others,
                    message_of(slice, ICCL_FROM_OWNER, ICCL_HELD_RESULTS, held.first,
                               held.range.count, is_own ? 0 : held.offset));
    }
    iccl_coded_wave_compute(wave, &own);
    iccl_coded_wave_compute(wave, &others);
}
