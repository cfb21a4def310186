/* The arithmetic contract, on the inputs that have broken other libraries. */
#include <math.h>

#include "tests/conformance/conformance.h"

enum { LAST_REDUCTION = REDUCE_SCATTER_V };

static const struct row {
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int ranks;
    bool binds_vendors;
    double inputs[4], result;
} rows[] = {
    {infinicclFloat16, infinicclSum, 2, true, {1, 2}, 3},
    {infinicclBFloat16, infinicclSum, 2, true, {1, 2}, 3},
    {infinicclInt64, infinicclAvg, 3, true, {1e9, 1e9, 1e9}, 1e9},
    {infinicclInt64, infinicclAvg, 3, false, {0x1p62, 0x1p62, 0x1p62}, 0x1p62},
    {infinicclInt8, infinicclAvg, 2, false, {100, 100}, 100},
    {infinicclInt8, infinicclAvg, 2, false, {-3, -4}, -3},
    {infinicclInt32, infinicclAvg, 2, false, {-3, -4}, -3},
    {infinicclFloat16, infinicclAvg, 2, false, {60000, 60000}, 60000},
    {infinicclFloat16, infinicclSum, 3, false, {2048, 1, 1}, 2050},
    {infinicclBFloat16, infinicclSum, 3, false, {256, 1, 1}, 258},
    {infinicclFloat8e4m3, infinicclSum, 3, true, {16, 1, 1}, 18},
    {infinicclFloat8e5m2, infinicclAvg, 2, true, {57344, 40960}, 49152},
    {infinicclInt8, infinicclSum, 2, false, {100, 100}, -56},
    {infinicclInt32, infinicclSum, 4, true, {1, 2, 3, 4}, 10},
    {infinicclFloat32, infinicclMin, 4, false, {1, NAN, 3, 4}, NAN},
};

static uint64_t row_input(const struct call *call, int source, int block, size_t index)
{
    (void)block, (void)index;
    const struct row *row = call->context;
    return reference_encode(row->type, row->inputs[source % row->ranks]);
}

static void run_row(struct rank *self, const struct row *row)
{
    uint64_t inputs[LENGTH(row->inputs)];
    for (int i = 0; i < row->ranks; i++)
        inputs[i] = reference_encode(row->type, row->inputs[i]);
    if (reference_reduce(row->type, row->op, inputs, row->ranks, row->ranks) !=
        reference_encode(row->type, row->result))
        fail(self, "the reference disagrees with row %td", row - rows);
    if (self->vendor_arithmetic && !row->binds_vendors)
        return;

    struct call call;
    for (int collective = 0; collective <= LAST_REDUCTION; collective++) {
        for (int large = 0; large <= !options.quick; large++) {
            call_describe(&call, self, collective, row->type, row->op, large ? 20011 : 131);
            call.input = row_input;
            call.context = row;
            call.placement = large ? OUT_OF_PLACE : IN_PLACE;
            call.tolerance.any_nan = true;
            call_run(&call);
        }
    }
}

/* Each row runs on all ranks with its inputs repeated, and on exactly as many as it names. */
void test_known_values(struct rank *self, int variant)
{
    (void)variant;
    for (size_t i = 0; i < LENGTH(rows); i++)
        run_row(self, &rows[i]);
    for (int ranks = 2; ranks <= 4 && ranks < self->size && !options.quick; ranks++) {
        int stride = (self->size - 1) / (ranks - 1);
        bool chosen = self->rank % stride == 0 && self->rank / stride < ranks;
        struct rank few = split(self, chosen ? 0 : -1, 0);
        if (!few.comm)
            continue;
        for (size_t i = 0; i < LENGTH(rows); i++)
            if (rows[i].ranks == ranks)
                run_row(&few, &rows[i]);
        MUST(self, infinicclCommDestroy(few.comm));
    }
}

/* Each rank in turn holds the NaN, of either sign, and some elements have none. */
static uint64_t nan_input(const struct call *call, int source, int block, size_t index)
{
    if (index % (call->self->size + 1) != (size_t)source)
        return exact_input(call, source, block, index);
    uint64_t sign = reference_encode(call->type, mix(call->seed, index) % 2 ? -0.0 : 0.0);
    return reference_encode(call->type, NAN) | sign;
}

void test_nan(struct rank *self, int variant)
{
    (void)variant;
    struct call call;
    for (int type = infinicclFloat16; type < infinicclNumTypes; type++) {
        for (int op = 0; op < infinicclNumOps; op++) {
            /* Any arithmetic carries a NaN through a sum or a product. */
            if (self->vendor_arithmetic && (op == infinicclMax || op == infinicclMin))
                continue;
            for (int collective = 0; collective <= LAST_REDUCTION; collective++) {
                call_describe(&call, self, collective, type, op,
                              131 + draw_size(self, options.quick ? 8 : 14));
                call.input = nan_input;
                call.tolerance.any_nan = true;
                call_run(&call);
            }
        }
    }
}

/*
 * Two ranks in turn hold any of the 256 values, and the others the identity. So infinities, NaNs,
 * denormals and overflow all come up, and the order does not matter.
 */
static uint64_t any_float8_input(const struct call *call, int source, int block, size_t index)
{
    if ((source + index) % call->self->size < 2)
        return mix(call->seed + source, (uint64_t)block * PERIOD + index) % 256;
    return reference_encode(call->type, call->op == infinicclProd);
}

static void run_float8(struct rank *self, infinicclDataType_t type, infinicclRedOp_t op)
{
    struct call call;
    call_describe(&call, self, draw(self, LAST_REDUCTION + 1), type, op,
                  PERIOD + draw_size(self, 12));
    call.input = any_float8_input;
    call_run(&call);
}

/* A lossy codec must leave these types exact, and their Float32 partial results too. */
void test_float8(struct rank *self, int variant)
{
    (void)variant;
    struct rank coded = split(self, 0, 0);
    MUST(self, infinicclCommSetOption(coded.comm, "deterministic", "no"));
    MUST(self, infinicclCommSetOption(coded.comm, "compress", "int4"));
    for (int type = infinicclFloat8e4m3; type <= infinicclFloat8e5m2; type++) {
        for (int op = 0; op < infinicclNumOps; op++)
            run_float8(self, type, op);
        run_float8(&coded, type, infinicclSum);
    }
    MUST(self, infinicclCommDestroy(coded.comm));
}

static void compare_with_rank_0(struct rank *self, const struct call *call)
{
    size_t bytes = call->count * reference_types[call->type].size;
    struct buffer first;
    buffer_create(&first, self, call->type, call->count, 0);
    buffer_upload(&first);
    memory_copy(self, first.image + first.start, call->recv.pointer, bytes);
    MUST(self, infinicclBroadcast(call->recv.pointer, first.data, call->count, call->type, 0,
                                  self->comm, NULL));
    buffer_finish(&first, (struct tolerance){0}, "rank 0's inexact AllReduce, against ours");
}

void test_same_bits(struct rank *self, int variant)
{
    (void)variant;
    static const infinicclRedOp_t ops[] = {infinicclSum, infinicclProd, infinicclAvg};
    struct call call;
    for (int type = infinicclFloat16; type < infinicclNumTypes; type++) {
        for (size_t op = 0; op < LENGTH(ops); op++) {
            for (size_t count = 16; count <= (options.quick ? 4 * KIB : 64 * KIB); count *= 16) {
                call_describe(&call, self, ALL_REDUCE, type, ops[op], count + draw(self, count));
                call.input = inexact_input;
                call.tolerance.units = 4 * self->size;
                call_prepare(&call);
                call_start(&call);
                compare_with_rank_0(self, &call);
                call_finish(&call);
            }
        }
    }
}

/*
 * Two ranks hold a large value and its negative, which swallow what is added between them. Without
 * that, rounding to a half type would hide nearly every change of order.
 */
static uint64_t cancelling_input(const struct call *call, int source, int block, size_t index)
{
    uint64_t ranks = call->self->size, bits = mix(call->seed, index);
    uint64_t plus = bits % ranks, minus = (bits >> 32) % ranks, rank = source;
    if (call->op == infinicclProd || plus == minus || (rank != plus && rank != minus))
        return inexact_input(call, source, block, index);
    return reference_encode(call->type, rank == plus ? 32768 : -32768);
}

static void run_deterministic(struct rank *self, int collective, int type, size_t bytes)
{
    static const infinicclRedOp_t ops[] = {infinicclSum, infinicclSum, infinicclProd, infinicclAvg};
    size_t blocks = shapes[collective].send_split ? self->size : 1;
    size_t count = 1 + (bytes + draw(self, bytes)) / reference_types[type].size / blocks;
    struct call call;
    call_describe(&call, self, collective, type, ops[draw(self, LENGTH(ops))], count);
    call.input = cancelling_input;
    call_run(&call);
}

/* The second order interleaves the ranks of different nodes. The promise binds every backend. */
void test_deterministic(struct rank *self, int variant)
{
    (void)variant;
    for (int order = options.quick; order < 2; order++) {
        struct rank ordered = split(self, 0, order ? self->rank % 2 : 0);
        ordered.vendor_arithmetic = false;
        MUST(&ordered, infinicclCommSetOption(ordered.comm, "deterministic", "yes"));
        for (int collective = 0; collective <= LAST_REDUCTION; collective++) {
            for (int type = infinicclFloat16; type < infinicclNumTypes; type++)
                for (size_t bytes = 32; bytes <= (options.quick ? 8 : 128) * KIB; bytes *= 16)
                    run_deterministic(&ordered, collective, type, bytes);
            run_deterministic(&ordered, collective, infinicclFloat8e5m2, KIB);
            run_deterministic(&ordered, collective, infinicclFloat16 + (int)draw(&ordered, 4),
                              options.quick ? 256 * KIB : MIB);
        }
        exercise(&ordered);
        MUST(self, infinicclCommDestroy(ordered.comm));
    }
}
