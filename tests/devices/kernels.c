/*
 * The GPU's kernels against the CPU's codecs and reductions, bit for bit.
 * Usage: kernels [ROUNDS [SEED]]
 */
#include <stdio.h>
#include <string.h>

#include "devices/cpu/codecs/message.h"
#include "devices/cpu/kernels/kernels.h"
#include "tests/devices/on_gpu.h"
#include "tests/reference/shapes.h"

enum { MOST_TERMS = 4, MOST_COUNT = 600000, GUARD = 0x5a };
/* Elements lie up to 7 bytes off their alignment. */
#define SLOT (8 * (size_t)MOST_COUNT + 4096)

/* Each has a slot for every term. The second of a pair is the GPU's. */
static char *inputs[2], *outputs[2], *messages[2], *spilled, *workspace, *fetched;
static double *ranges[2];
static struct {
    uint64_t lengths[2][MOST_TERMS];
    uint32_t damaged[2];
} * words;

static uint64_t seed;
static char trial[200];
static size_t coded, plain, refused, forged;

#define CHECK(condition) ((condition) ? (void)0 : errx(EXIT_FAILURE, "%s: %s", trial, #condition))

static size_t below(size_t limit)
{
    return reference_random(&seed) % limit;
}

static void fill(int slot, size_t skew, infinicclDataType_t type, enum shape shape, size_t count)
{
    char *data = inputs[0] + slot * SLOT + skew;
    for (size_t i = 0; i < count; i++)
        reference_store(type, data, i, shape_element(type, shape, i + 77 * (size_t)slot, &seed));
    copy(inputs[1] + slot * SLOT + skew, data, count * iccl_type_size(type), ICCL_TO_DEVICE);
}

/* The pointers of `call` are the CPU's, and those of the result the GPU's. */
static struct iccl_kernel_call for_gpu(struct iccl_kernel_call call, size_t budget)
{
    const bool writes = call.kind == ICCL_KERNEL_DECODE || call.kind == ICCL_KERNEL_REDUCE;
    char **elements = writes ? outputs : inputs;
    for (int i = 0; i < call.message_count; i++) {
        call.messages[i].elements = elements[1] + (call.messages[i].elements - elements[0]);
        call.messages[i].budget = budget;
    }
    call.own = call.own ? inputs[1] + (call.own - inputs[0]) : NULL;
    call.range = call.range ? ranges[1] : NULL;
    call.device =
        call.kind == ICCL_KERNEL_REDUCE ? inputs[1] + (call.device - inputs[0]) : messages[1];
    call.host = spilled;
    call.workspace = workspace;
    call.lengths = words->lengths[1];
    call.damaged = &words->damaged[1];
    return call;
}

static void run_both(struct iccl_codec *codec, const struct iccl_kernel_call *call, size_t budget)
{
    const struct iccl_kernel_call same = for_gpu(*call, budget);
    words->damaged[0] = words->damaged[1] = 0;
    MUST(gpu->ops->launch(gpu, &same, stream));
    if (codec)
        MUST(iccl_message_run(codec, call));
    MUST(gpu->ops->stream_synchronize(gpu, stream));
}

static size_t output_span(const struct iccl_kernel_call *call, int i)
{
    return call->messages[i].count * iccl_type_size(call->result_type) + 16;
}

static void clear_outputs(const struct iccl_kernel_call *call)
{
    for (int i = 0; i < call->message_count; i++)
        copy(outputs[1] + i * SLOT, memset(outputs[0] + i * SLOT, GUARD, output_span(call, i)),
             output_span(call, i), ICCL_TO_DEVICE);
}

static void compare_outputs(const struct iccl_kernel_call *call)
{
    for (int i = 0; i < call->message_count; i++) {
        copy(fetched, outputs[1] + i * SLOT, output_span(call, i), ICCL_TO_HOST);
        CHECK(memcmp(fetched, outputs[0] + i * SLOT, output_span(call, i)) == 0);
    }
}

static void check_reduction(infinicclDataType_t type, infinicclRedOp_t op)
{
    const bool widens =
        iccl_type_is_float(type) && iccl_type_size(type) == 2 && op == infinicclSum && below(2);
    const size_t count = 1 + below(2500), skew = below(4) ? 0 : below(8);
    const int terms = 1 + (int)below(MOST_TERMS), own = (int)below(terms + 1) - 1;
    const enum shape shape = !iccl_type_is_float(type) || below(2) ? ANY_BITS : below(SHAPES);
    const struct iccl_kernel_call call = {.kind = ICCL_KERNEL_REDUCE,
                                          .type = type,
                                          .result_type = widens ? infinicclFloat32 : type,
                                          .op = op,
                                          .ranks = terms,
                                          .terms = terms,
                                          .own_term = own,
                                          .own = inputs[0] + MOST_TERMS * SLOT + skew,
                                          .stride = SLOT,
                                          .device = inputs[0] + skew,
                                          .message_count = 1,
                                          .messages = {{outputs[0] + skew, count, 0, 0}}};
    snprintf(trial, sizeof trial, "%s of %d terms of %zu x %s, shape %d", iccl_op_name(op), terms,
             count, iccl_type_name(type), shape);
    const void *sources[MOST_TERMS];
    for (int term = 0; term < terms; term++) {
        fill(term == own ? MOST_TERMS : term, skew, type, shape, count);
        sources[term] = term == own ? call.own : call.device + term * SLOT;
    }
    clear_outputs(&call);
    run_both(NULL, &call, 0);
    iccl_kernel_find(iccl_kernel_set(0), type, op, widens ? ICCL_KERNEL_TO_PARTIAL : 0)(
        outputs[0] + skew, sources, terms, count, terms);
    compare_outputs(&call);
}

static void check_encoding(struct iccl_codec *codec, struct iccl_kernel_call call, size_t budget,
                           enum shape shape)
{
    if (call.range) {
        struct iccl_kernel_call range = call;
        range.kind = ICCL_KERNEL_RANGE;
        range.message_count = 1;
        run_both(codec, &range, 0);
        copy(fetched, ranges[1], sizeof(double), ICCL_TO_HOST);
        CHECK(*(double *)fetched == *ranges[0]);
    }
    run_both(codec, &call, budget);
    for (int i = 0; i < call.message_count; i++) {
        const size_t count = call.messages[i].count, length = words->lengths[0][i];
        CHECK(words->lengths[1][i] == length);
        memcpy(fetched, spilled + i * SLOT, length);
        copy(fetched, messages[1] + i * SLOT, iccl_min(length, budget), ICCL_TO_HOST);
        CHECK(memcmp(fetched, messages[0] + i * SLOT, length) == 0);
        CHECK(length <= iccl_message_capacity(call.type, count));
        if ((call.codec == ICCL_CODEC_INT8 || call.codec == ICCL_CODEC_INT4) && shape <= NOISY)
            CHECK(length <= iccl_message_usual_bytes(call.codec, call.type, count));
        *(length < iccl_message_capacity(call.type, count) ? &coded : &plain) += 1;
    }
}

/* Changes a bit of the first message. A forger mends the checksum of its first frame. */
static void damage(const struct iccl_kernel_call *call, size_t budget, bool forges)
{
    const size_t count = iccl_message_count_in(call->type, call->messages->count, 0);
    char *frame = messages[0] + iccl_message_table_bytes(call->type, call->messages->count);
    const size_t length = *(uint16_t *)messages[0], all = words->lengths[0][0];
    if (forges && length < count * iccl_type_size(call->type)) {
        const size_t bytes = length - ICCL_FRAME_HEAD;
        frame[ICCL_FRAME_HEAD + below(below(2) ? bytes : iccl_min(bytes, 48))] ^=
            (char)(1 << below(8));
        *(uint64_t *)frame =
            iccl_frame_checksum(call->codec, call->type, count, frame + ICCL_FRAME_HEAD, bytes);
    } else {
        messages[0][below(below(4) ? all : 2)] ^= (char)(1 << below(8));
    }
    const size_t capacity = iccl_message_capacity(call->type, call->messages->count);
    memcpy(spilled, messages[0], capacity);
    copy(messages[1], messages[0], iccl_min(capacity, budget), ICCL_TO_DEVICE);
}

/* It reduces, so that a NaN from a forged step has the same bits everywhere. */
static void check_damage(struct iccl_codec *codec, struct iccl_kernel_call call, size_t budget)
{
    const bool forges = below(3);
    call.reduces = true;
    call.message_count = call.terms = 1;
    call.own_term = -1;
    damage(&call, budget, forges);
    clear_outputs(&call);
    run_both(codec, &call, budget);
    CHECK(words->damaged[0] == words->damaged[1]);
    refused += words->damaged[0];
    forged += forges && !words->damaged[0];
    if (!words->damaged[0])
        compare_outputs(&call);
}

static void check_decoding(struct iccl_codec *codec, struct iccl_kernel_call call, size_t budget,
                           bool reduces)
{
    call.kind = ICCL_KERNEL_DECODE;
    for (int i = 0; i < call.message_count; i++)
        call.messages[i].elements = outputs[0] + (call.messages[i].elements - inputs[0]);
    if (reduces) {
        call.reduces = true;
        call.op = below(infinicclNumOps);
        call.terms = call.message_count;
        call.ranks = call.terms + (int)below(3);
        call.message_count = 1;
        call.own_term = (int)below(call.terms + 1) - 1;
        if (call.type == infinicclFloat32 && (call.op == infinicclSum || call.op == infinicclAvg))
            call.result_type = infinicclFloat16 + below(3);
    }
    clear_outputs(&call);
    run_both(codec, &call, budget);
    CHECK(!words->damaged[0] && !words->damaged[1]);
    compare_outputs(&call);
    check_damage(codec, call, budget);
}

static void check_codec(const char *setting, infinicclDataType_t type, enum shape shape,
                        size_t most)
{
    struct iccl_codec *codec;
    MUST(iccl_codec_open(setting, &codec));
    const bool reduces = below(2), relative = iccl_compress_id(setting) == ICCL_CODEC_REL;
    const size_t skew = below(4) ? 0 : below(8), count = most - below(most - most / 8);
    const size_t budget = below(3) ? 8 * below(count) : below(2) * SLOT;
    struct iccl_kernel_call call = {
        .kind = ICCL_KERNEL_ENCODE,
        .codec = iccl_compress_id(setting),
        .type = type,
        .result_type = type,
        .terms = 1,
        .own_term = -1,
        .own = inputs[0] + skew,
        .stride = SLOT,
        .bound = (below(20) != 0) * (relative ? 1 : shape_scale(type, shape)) *
                 exp2(-(double)below(3000) / 100),
        .range = relative ? ranges[0] : NULL,
        .host = messages[0],
        .lengths = words->lengths[0],
        .damaged = &words->damaged[0],
        .message_count = most == MOST_COUNT ? 1 : 1 + (int)below(MOST_TERMS)};
    for (int i = 0; i < call.message_count; i++) {
        call.messages[i] = (struct iccl_coded_message){
            inputs[0] + i * SLOT + skew, reduces || !i ? count : 1 + below(most), i * SLOT, 0};
        fill(i, skew, type, shape, call.messages[i].count);
    }
    snprintf(trial, sizeof trial, "%s of %zu x %s, shape %d, bound %g", setting, count,
             iccl_type_name(type), shape, call.bound);
    check_encoding(codec, call, budget, shape);
    check_decoding(codec, call, budget, reduces);
    iccl_codec_close(codec);
}

int main(int argc, char **argv)
{
    static const char *const settings[] = {"abs:1", "rel:0.1", "int8", "int4", "exponent"};
    const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 4;
    seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    open_gpu();
    for (int side = 0; side < 2; side++) {
        inputs[side] = allocate(side, (MOST_TERMS + 1) * SLOT);
        outputs[side] = allocate(side, MOST_TERMS * SLOT);
        messages[side] = allocate(side, MOST_TERMS * SLOT);
        ranges[side] = (double *)allocate(side, sizeof(double));
    }
    spilled = allocate(false, MOST_TERMS * SLOT);
    workspace = allocate(true, MOST_TERMS * SLOT);
    fetched = allocate(false, SLOT);
    words = (void *)allocate(false, sizeof *words);

    for (long round = 0; round < rounds; round++) {
        for (int type = 0; type < REFERENCE_TYPES; type++)
            for (int op = 0; op < reference_op_count(reference_type_at(type)); op++)
                check_reduction(reference_type_at(type), reference_ops[op]);
        for (size_t i = 0; i < ICCL_LENGTH(settings) * 4 * SHAPES; i++)
            check_codec(settings[i / 4 / SHAPES], infinicclFloat16 + i % 4, i / 4 % SHAPES,
                        below(3) ? 10000 : 1 + below(300));
        /* More frames than a block has threads. */
        check_codec(settings[round % ICCL_LENGTH(settings)], infinicclFloat64 - round % 2, HOLES,
                    MOST_COUNT);
    }
    snprintf(trial, sizeof trial, "%zu coded messages, %zu plain, %zu refused and %zu forged",
             coded, plain, refused, forged);
    CHECK(coded && plain && refused && forged);
    printf("The same bits as the CPU's in %s\n", trial);
    return 0;
}
