/* Reductions in rank order, of every type and op. */
#ifndef ICCL_CUDA_KERNELS_REDUCE_H
#define ICCL_CUDA_KERNELS_REDUCE_H

#include "devices/cuda/kernels/elements.h"

/* Elements of a thread, whose loads are in flight together. */
#define SHARE (ICCL_REDUCE_BLOCK / THREADS)

/* A block's part of a reduction. */
struct block_terms {
    const char *own, *others;
    char *result;
    unsigned count;
};

DEVICE const char *term_at(const struct iccl_kernel_call *call, struct block_terms terms, int term)
{
    return term == call->own_term ? terms.own : terms.others + term * call->stride;
}

DEVICE void reduce_floats(infinicclDataType_t type, const struct iccl_kernel_call *call,
                          struct block_terms terms, unsigned t)
{
    const bool doubles = type == infinicclFloat64;
    uint64_t sums[SHARE] = {0};
    for (int term = 0; term < call->terms; term++) {
        const char *from = term_at(call, terms, term);
        uint64_t loaded[SHARE];
        UNROLLED_FOR (unsigned k = 0, i = t; k < SHARE; k++, i += THREADS)
            loaded[k] = i < terms.count ? load_element(from, iccl_type_size(type), i) : 0;
        UNROLLED_FOR (unsigned k = 0; k < SHARE; k++)
            sums[k] = term ? fold(doubles, call->op, sums[k], widen(type, loaded[k]))
                           : widen(type, loaded[k]);
    }
    UNROLLED_FOR (unsigned k = 0, i = t; k < SHARE; k++, i += THREADS)
        if (i < terms.count)
            store_element(terms.result, iccl_type_size(call->result_type), i,
                          conclude(call, doubles, sums[k]));
}

DEVICE __int128 fold_integers(infinicclRedOp_t op, __int128 a, __int128 b)
{
    switch (op) {
    case infinicclProd:
        return (uint64_t)a * (uint64_t)b;
    case infinicclMax:
        return a > b ? a : b;
    case infinicclMin:
        return a < b ? a : b;
    case infinicclBitAnd:
        return a & b;
    case infinicclBitOr:
        return a | b;
    case infinicclBitXor:
        return a ^ b;
    default:
        return a + b;
    }
}

DEVICE void reduce_integers(const struct iccl_kernel_call *call, struct block_terms terms,
                            unsigned t)
{
    const unsigned size = iccl_type_size(call->type), unused = 64 - 8 * size;
    SPREAD (i, t, terms.count) {
        __int128 sum = 0;
        for (int term = 0; term < call->terms; term++) {
            const uint64_t bits = load_element(term_at(call, terms, term), size, i);
            const __int128 value = call->type <= infinicclInt64
                                       ? (__int128)((int64_t)(bits << unused) >> unused)
                                       : (__int128)bits;
            sum = term ? fold_integers(call->op, sum, value) : value;
        }
        store_element(terms.result, size, i,
                      (uint64_t)(call->op == infinicclAvg ? sum / call->ranks : sum));
    }
}

DEVICE void reduce_block(const struct iccl_kernel_call *call, struct block_memory *shared,
                         unsigned x, unsigned y)
{
    (void)shared, (void)y;
    const size_t first = (size_t)x * ICCL_REDUCE_BLOCK, size = iccl_type_size(call->type);
    const size_t result_size = iccl_type_size(call->result_type);
    const size_t count = iccl_min(call->messages->count - first, ICCL_REDUCE_BLOCK);
    struct block_terms terms = {
        NULL, NULL, REACH(call->messages->elements + first * result_size, count * result_size),
        (unsigned)count};
    if (call->own_term >= 0)
        terms.own = REACH(call->own + first * size, count * size);
    if (call->terms > 1 || call->own_term < 0)
        terms.others =
            REACH(call->device + first * size, (call->terms - 1) * call->stride + count * size);
    EACH_THREAD (t) {
        if (!iccl_type_is_float(call->type))
            reduce_integers(call, terms, t);
        else if (iccl_type_is_float8(call->type))
            reduce_floats(call->type, call, terms, t);
        else
            FOR_ITS_FLOAT(call->type, reduce_floats, call, terms, t);
    }
}

#endif
