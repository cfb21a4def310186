#include "tools/bench/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/types.h"

#define PIECE ((size_t)16384) /* elements reduced at a time */

static double short_float_value(uint16_t bits, int fraction_bits)
{
    int all_set = (1 << (15 - fraction_bits)) - 1, exponent = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1), shift = all_set / 2 + fraction_bits;
    double magnitude = exponent == all_set ? (fraction ? NAN : INFINITY)
                       : exponent ? ldexp(fraction + (1 << fraction_bits), exponent - shift)
                                  : ldexp(fraction, 1 - shift);
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* Its top exponent holds numbers, but for one NaN. */
static double e4m3_value(uint8_t bits)
{
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    double magnitude = (bits & 0x7f) == 0x7f ? NAN
                       : exponent            ? ldexp(fraction + 8, exponent - 10)
                                             : ldexp(fraction, -9);
    return bits & 0x80 ? -magnitude : magnitude;
}

static __int128 integer_value(infinicclDataType_t type, const void *elements, size_t index)
{
    int unused = 64 - 8 * (int)iccl_type_size(type);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + index * iccl_type_size(type), iccl_type_size(type));
    return type >= infinicclUInt8 ? (__int128)bits : (int64_t)(bits << unused) >> unused;
}

long double iccl_element_value(infinicclDataType_t type, const void *elements, size_t index)
{
    if (type == infinicclFloat32)
        return ((const float *)elements)[index];
    if (type == infinicclFloat64)
        return ((const double *)elements)[index];
    if (type == infinicclFloat8e4m3)
        return e4m3_value(((const uint8_t *)elements)[index]);
    if (type == infinicclFloat8e5m2)
        return short_float_value(((const uint8_t *)elements)[index] << 8, 10);
    if (!iccl_type_is_float(type))
        return (long double)integer_value(type, elements, index);
    return short_float_value(((const uint16_t *)elements)[index],
                             type == infinicclFloat16 ? 10 : 7);
}

/* One element's reduction so far. */
struct running {
    __int128 integer;
    long double real;
    long double most, least; /* magnitudes that a partial result may reach, in any order */
};

static void add_integer(struct running *running, infinicclRedOp_t op, __int128 value, bool first)
{
    __int128 *result = &running->integer;
    if (first || (op == infinicclMax && value > *result) || (op == infinicclMin && value < *result))
        *result = value;
    else if (op == infinicclProd)
        *result = (uint64_t)*result * (uint64_t)value;
    else if (op == infinicclSum || op == infinicclAvg)
        *result += value;
    else if (op == infinicclBitAnd)
        *result &= value;
    else if (op == infinicclBitOr)
        *result |= value;
    else if (op == infinicclBitXor)
        *result ^= value;
}

static void add_real(struct running *running, infinicclRedOp_t op, long double value, bool first)
{
    long double *result = &running->real, magnitude = fabsl(value);
    if (first)
        *running =
            (struct running){.real = op == infinicclProd, .most = op == infinicclProd, .least = 1};
    if (op == infinicclProd) {
        *result *= value;
        if (isfinite(value) && value != 0)
            *(magnitude > 1 ? &running->most : &running->least) *= magnitude;
    } else if (op == infinicclSum || op == infinicclAvg) {
        *result += value;
        running->most += isfinite(value) ? magnitude : 0;
    } else if (first || isnan(value) || (op == infinicclMax ? value > *result : value < *result)) {
        *result = value;
    }
}

static const struct {
    double epsilon, smallest, largest;
} limits[ICCL_TYPES] = {[infinicclFloat16] = {0x1p-10, 0x1p-14, 65504},
                        [infinicclBFloat16] = {0x1p-7, FLT_MIN, 0x1.fep127},
                        [infinicclFloat32] = {FLT_EPSILON, FLT_MIN, FLT_MAX},
                        [infinicclFloat64] = {DBL_EPSILON, DBL_MIN, DBL_MAX},
                        [ICCL_INDEX_E4M3] = {0x1p-3, 0x1p-6, 448},
                        [ICCL_INDEX_E5M2] = {0x1p-2, 0x1p-14, 57344}};

static double saturated(infinicclDataType_t type, double value)
{
    const double largest = limits[iccl_type_index(type)].largest;
    return iccl_type_is_float8(type) && fabs(value) > largest ? copysign(largest, value) : value;
}

/* Infinite where some order of the ranks leaves the type's range, so that any result is fair. */
static double slack_of(const struct running *running, const struct iccl_bench_call *call, int ranks)
{
    const unsigned type = iccl_type_index(call->type);
    /* No backend rounds an 8-bit float more than once. */
    const int roundings = iccl_type_is_float8(call->type) ? 1 : ranks;
    double relative = roundings * limits[type].epsilon, smallest = limits[type].smallest;
    if (call->op == infinicclMax || call->op == infinicclMin)
        return 0;
    if (running->most * (1 + relative) > limits[type].largest || running->least < smallest)
        return INFINITY;
    long double scale = call->op == infinicclProd  ? fabsl(running->real)
                        : call->op == infinicclAvg ? running->most / ranks
                                                   : running->most;
    return isfinite(running->real) ? (double)(relative * (scale + smallest)) : 0;
}

/* Elements `at` to `at + count` of the output, from the inputs' elements from `first` on. */
static void reduce_piece(struct iccl_reference *reference, const struct iccl_data *data,
                         const struct iccl_trial *trial, size_t first, size_t at, size_t count)
{
    static struct running running[PIECE];
    const struct iccl_bench_call *call = &trial->call;
    size_t size = iccl_type_size(call->type);
    int ranks = trial->side->ranks, divisor = call->op == infinicclAvg ? ranks : 1;
    void *input = zeroed(count, size);
    for (int rank = 0; rank < ranks; rank++) {
        iccl_data_read(data, trial, rank, first, count, input);
        for (size_t i = 0; i < count; i++) {
            if (reference->slack)
                add_real(&running[i], call->op, iccl_element_value(call->type, input, i), !rank);
            else
                add_integer(&running[i], call->op, integer_value(call->type, input, i), !rank);
        }
    }
    free(input);
    for (size_t i = 0; i < count; i++) {
        if (reference->slack) {
            reference->values[at + i] = saturated(call->type, (double)(running[i].real / divisor));
            reference->slack[at + i] = slack_of(&running[i], call, ranks);
        } else {
            /* NOLINTNEXTLINE(*NonNullParamChecker): it has `slack` or `bits` */
            memcpy(reference->bits + (at + i) * size, &(uint64_t){running[i].integer / divisor},
                   size);
        }
    }
}

struct iccl_reference iccl_reference_make(const struct iccl_data *data,
                                          const struct iccl_trial *trial)
{
    const struct iccl_bench_call *call = &trial->call;
    size_t size = iccl_type_size(call->type);
    bool reduces = iccl_collectives[call->id].reduces;
    struct iccl_reference reference = {0};
    for (int i = 0; i < iccl_trial_parts(trial); i++)
        reference.count += iccl_trial_part(trial, i).count;
    reference.values = zeroed(reference.count, sizeof(double));
    if (reduces && iccl_type_is_float(call->type))
        reference.slack = zeroed(reference.count, sizeof(double));
    else
        reference.bits = zeroed(reference.count, size);

    for (int i = 0; i < iccl_trial_parts(trial); i++) {
        struct iccl_trial_part part = iccl_trial_part(trial, i);
        for (size_t at = 0; reduces && at < part.count; at += PIECE)
            reduce_piece(&reference, data, trial, part.first + at, at,
                         iccl_min(part.count - at, PIECE));
        if (!reduces)
            iccl_data_read(data, trial, part.source, part.first, part.count,
                           reference.bits + (part.start - call->recv));
    }
    for (size_t i = 0; reference.bits && i < reference.count; i++)
        reference.values[i] = (double)iccl_element_value(call->type, reference.bits, i);
    return reference;
}

void iccl_reference_free(struct iccl_reference *reference)
{
    free(reference->values);
    free(reference->slack);
    free(reference->bits);
}
