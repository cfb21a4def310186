/* What ranks contribute. Any rank can compute any other's values. */
#include "tests/conformance/conformance.h"

static uint64_t noise(const struct call *call, int source, int block, size_t index)
{
    return mix(call->seed, ((uint64_t)source * MOST_RANKS + block) * PERIOD + index);
}

static uint64_t any_bits(infinicclDataType_t type, uint64_t bits)
{
    return bits >> (64 - 8 * reference_types[type].size);
}

/* From 1 to `most`, with either sign if `signs`. */
static uint64_t whole_number(infinicclDataType_t type, uint64_t bits, uint64_t most, bool signs)
{
    double size = (double)(1 + (bits >> 1) % most);
    return reference_encode(type, signs && (bits & 1) ? -size : size);
}

uint64_t exact_input(const struct call *call, int source, int block, size_t index)
{
    const struct reference_type *facts = &reference_types[call->type];
    uint64_t bits = noise(call, source, block, index), ranks = call->self->size;
    bool vendor = vendor_may_reduce(call->self, call->type);
    bool compares = call->op == infinicclMax || call->op == infinicclMin;

    if (shapes[call->collective].reduces && call->op >= infinicclBitAnd) {
        /* Random bits from many ranks would make And all zeros, and Or all ones. */
        bool counts = call->op == infinicclBitXor || (source + index) % ranks < 3;
        return counts ? any_bits(call->type, bits)
                      : reference_encode(call->type, call->op == infinicclBitAnd ? -1 : 0);
    }
    if (!shapes[call->collective].reduces || (!facts->mantissa && (compares || !vendor))) {
        /* Even factors would soon make every product zero. */
        return any_bits(call->type, bits) | (call->op == infinicclProd && index % 2);
    }
    if (facts->saturation && call->op != infinicclProd) /* most sums stay in range */
        return whole_number(call->type, bits, 100, true);
    if (compares)
        return whole_number(call->type, bits, 60000, true);
    if (call->op == infinicclProd) {
        /* Four factors at most are not 1 or -1: 3^4 fits Int8, and 15^4 fits Float16. */
        bool large = (source + index) % ranks < 4;
        return whole_number(call->type, bits,
                            !large                        ? 1
                            : vendor || facts->saturation ? 3
                                                          : 15,
                            facts->is_signed);
    }
    if (vendor) {
        /* Every partial sum fits Int8 and BFloat16. Without signs, Avg's error stays relative. */
        if (ranks > 127)
            return reference_encode(call->type, (source + index) % ranks < 127);
        return whole_number(call->type, bits, 127 / ranks,
                            facts->is_signed && call->op != infinicclAvg);
    }
    /* Sums are exact in Float32, and mostly not in a half type. */
    return whole_number(call->type, bits, facts->size == 8 ? UINT64_C(1) << 40 : 4000, true);
}

uint64_t inexact_input(const struct call *call, int source, int block, size_t index)
{
    uint64_t bits = noise(call, source, block, index);
    double fraction = (double)(bits >> 11) * 0x1p-53;
    if (call->op == infinicclProd)
        return reference_encode(call->type, 0.9 + fraction / 5);
    /* Sizes far enough apart that even Float32 cannot hold the sum of the half types. */
    return reference_encode(call->type, (1 + fraction) * 64 / (1 << (bits & 2047) % 20));
}
