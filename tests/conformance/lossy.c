/*
 * Lossy compression: the bound holds for each element of the final result, what cannot be coded
 * passes exactly, and all ranks get the same bits. These cases need ICCL_COMPRESS_WHEN=always on
 * several nodes, or everywhere, and fail if nothing was compressed.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/conformance/conformance.h"

enum data { SMOOTH, NOISY, SAME_ON_ALL_RANKS, DENORMAL, WITH_HOLES, DATA_KINDS };

/* A ring of Sends and Recvs takes Bcast's place. */
static const enum collective kinds[] = {ALL_REDUCE, ALL_REDUCE, REDUCE,  REDUCE_SCATTER, BROADCAST,
                                        ALL_GATHER, GATHER,     SCATTER, ALL_TO_ALL,     BCAST};

struct trial {
    struct call call;
    enum data data;
    double scale; /* ordinary values lie within this of 0 */
    double bound;
    double largest_error;
};

static uint64_t input(const struct trial *t, int rank, size_t index)
{
    static const double holes[] = {NAN, INFINITY, -INFINITY, -1e34};
    if (t->data == SAME_ON_ALL_RANKS)
        rank = 0;
    uint64_t random = mix(t->call.seed + rank, index);
    if (t->data == WITH_HOLES && mix(t->call.seed, index / 3) % 97 == 0 && random % 2)
        return reference_encode(t->call.type, holes[random / 2 % LENGTH(holes)]);
    double phase = fabs((double)((index + 131 * rank) % 2000) / 500 - 2) - 1;
    double noise = (double)(random >> 11) / 0x1p52 - 1;
    return reference_encode(t->call.type, t->scale * (t->data == NOISY ? noise : phase));
}

static double value(const struct trial *t, int rank, size_t index)
{
    return reference_decode(t->call.type, input(t, rank, index));
}

/* The true result for element `index` of the inputs, and how far plain rounding may take it. */
static double reduced(const struct trial *t, size_t index, double *rounding)
{
    int size = t->call.self->size;
    infinicclRedOp_t op = t->call.op;
    double result = value(t, 0, index), magnitude = fabs(result);
    for (int rank = 1; rank < size; rank++) {
        double x = value(t, rank, index);
        magnitude += fabs(x);
        if (op == infinicclSum || op == infinicclAvg || isnan(x) || isnan(result))
            result += x;
        else
            result = op == infinicclMax ? fmax(result, x) : fmin(result, x);
    }
    if (op == infinicclMax || op == infinicclMin)
        return result;
    double divisor = op == infinicclAvg ? size : 1;
    int mantissa = reference_types[t->call.type].mantissa;
    result /= divisor;
    *rounding = ldexp(magnitude / divisor * size, -(mantissa < 23 ? 23 : mantissa)) +
                ldexp(fabs(result) + t->bound, -mantissa) + reference_decode(t->call.type, 1);
    return result;
}

static double expected(const struct trial *t, size_t index, double *rounding)
{
    const struct call *call = &t->call;
    const struct shape *shape = &shapes[call->collective];
    int rank = call->self->rank, size = call->self->size;
    size_t at = index % call->count + (shape->send_split ? rank * call->count : 0);
    if (shape->reduces)
        return reduced(t, at, rounding);
    if (call->collective == BCAST)
        return value(t, (rank + size - 1) % size, at);
    return value(t, shape->recv_split ? (int)(index / call->count) : call->root, at);
}

static void check_bound(struct trial *t, const char *result, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double rounding = 0, truth = expected(t, i, &rounding);
        double got = reference_decode(t->call.type, reference_load(t->call.type, result, i));
        double error = fabs(got - truth);
        bool special = !isfinite(truth) || fabs(truth) > 1e30;
        if (isnan(truth) ? isnan(got)
                         : got == truth || error <= (special ? 0 : t->bound) + rounding) {
            if (!special && error > rounding)
                t->largest_error = fmax(t->largest_error, error);
            continue;
        }
        fail(t->call.self,
             "%s %s of %zu x %s, data %d, element %zu: got %.17g, not within %g of %.17g",
             shapes[t->call.collective].name, reference_op_names[t->call.op], t->call.count,
             reference_types[t->call.type].name, t->data, i, got, t->bound, truth);
        return;
    }
}

static void check_same_bits(const struct rank *self, const char *result, size_t bytes)
{
    uint64_t hash = 0, highest;
    for (size_t i = 0; i < bytes; i++)
        hash = hash * 1000003 + (unsigned char)result[i];
    MUST(self,
         infinicclAllReduce(&hash, &highest, 1, infinicclUInt64, infinicclMax, self->comm, NULL));
    if (hash != highest)
        fail(self, "another rank got other bits");
}

static void check_input_kept(const struct call *call, const char *input, size_t bytes)
{
    char *now = allocate(call->self, bytes);
    memory_copy(call->self, now, call->send.pointer, bytes);
    if (memcmp(now, input, bytes) != 0)
        fail(call->self, "%s changed its send buffer", shapes[call->collective].name);
    free(now);
}

static void pass_round(const struct call *call)
{
    const struct rank *self = call->self;
    MUST(self, infinicclGroupStart());
    MUST(self, infinicclSend(call->send.pointer, call->count, call->type,
                             (self->rank + 1) % self->size, self->comm, NULL));
    MUST(self, infinicclRecv(call->recv.pointer, call->count, call->type,
                             (self->rank + self->size - 1) % self->size, self->comm, NULL));
    MUST(self, infinicclGroupEnd());
}

static void run(struct trial *t)
{
    struct call *call = &t->call;
    const struct rank *self = call->self;
    const struct shape *shape = &shapes[call->collective];
    size_t size = reference_types[call->type].size;
    size_t sent = call->count * (shape->send_split ? self->size : 1);
    size_t received = call->count * (shape->recv_split ? self->size : 1);
    char *host = allocate(self, (sent + received) * size), *result = host + sent * size;
    for (size_t i = 0; i < sent; i++)
        reference_store(call->type, host, i, input(t, self->rank, i));
    char *memory = memory_allocate(self, (sent + received) * size);
    memory_copy(self, memory, host, sent * size);
    bool in_place = call->placement == IN_PLACE && sent == received && call->collective != BCAST;
    call->send.pointer = memory;
    call->recv.pointer = in_place ? memory : memory + sent * size;

    if (call->collective == BCAST)
        pass_round(call);
    else
        MUST(self, call_invoke(call));
    MUST(self, infinicclStreamSynchronize(NULL));
    memory_copy(self, result, call->recv.pointer, received * size);
    if (!shape->root_receives || self->rank == call->root)
        check_bound(t, result, received);
    if (!in_place)
        check_input_kept(call, host, sent * size);
    if (call->collective == ALL_REDUCE || call->collective == ALL_GATHER ||
        call->collective == BROADCAST)
        check_same_bits(self, result, received * size);
    memory_free(self, memory);
    free(host);
}

static void describe(struct trial *t, struct rank *self, int round)
{
    static const infinicclRedOp_t ops[] = {infinicclSum, infinicclSum, infinicclAvg, infinicclMax,
                                           infinicclMin};
    enum collective collective = kinds[round % LENGTH(kinds)];
    const struct shape *shape = &shapes[collective];
    infinicclDataType_t type = infinicclFloat16 + draw(self, 4);
    /* One trial in seven takes several slices. */
    size_t count = round % 7 ? 2100 + draw_size(self, 12) : 150000 + draw(self, 50000);
    if (round % 7 == 0 && (shape->send_split || shape->recv_split || options.quick))
        count /= self->size;
    *t = (struct trial){.data = draw(self, DATA_KINDS)};
    call_describe(&t->call, self, collective, type, ops[draw(self, LENGTH(ops))], count);
    /* BFloat16 goes far beyond Float16's 65504. */
    t->scale = t->data == DENORMAL         ? 100 * reference_decode(type, 1)
               : type == infinicclBFloat16 ? 1e6
                                           : 100;
    if (type == infinicclFloat64 && t->data == DENORMAL)
        t->scale *= 1e12;
}

static bool is_sum(const struct call *call)
{
    return shapes[call->collective].reduces &&
           (call->op == infinicclSum || call->op == infinicclAvg);
}

/* Fails unless some rank has seen an error. */
static void check_approximated(const struct rank *self, double share_of_bound, const char *what)
{
    MUST(self, infinicclAllReduce(&share_of_bound, &share_of_bound, 1, infinicclFloat64,
                                  infinicclMax, self->comm, NULL));
    if (share_of_bound < 0.001)
        fail(self, "no %s was changed, so none was compressed; set ICCL_COMPRESS_WHEN", what);
}

/* A codec from the environment touches only sums, unless ICCL_COMPRESS_CALLS says `all`. */
static void test_launched(struct rank *self)
{
    static const infinicclRedOp_t ops[] = {infinicclSum, infinicclMax, infinicclAvg, infinicclMin};
    const char *codec = getenv("ICCL_COMPRESS"), *calls = getenv("ICCL_COMPRESS_CALLS");
    if (!codec || strncmp(codec, "abs:", 4) != 0)
        give_up(self, "launched_codec", "it needs ICCL_COMPRESS=abs:E");
    const bool all = calls && strcmp(calls, "all") == 0;
    double largest[2] = {0, 0}; /* by is_sum */
    for (size_t round = 0; round < LENGTH(ops) * LENGTH(kinds); round++) {
        struct trial t = {.data = NOISY, .scale = 100};
        call_describe(&t.call, self, kinds[round % LENGTH(kinds)], infinicclFloat32 + draw(self, 2),
                      ops[round / LENGTH(kinds)], 2100 + draw_size(self, 12));
        const bool sum = is_sum(&t.call);
        t.bound = all || sum ? strtod(codec + 4, NULL) : 0;
        run(&t);
        if (t.bound)
            largest[sum] = fmax(largest[sum], t.largest_error / t.bound);
    }
    check_approximated(self, largest[true], "sum");
    if (all)
        check_approximated(self, largest[false], "call but a sum");
}

/* A codec from CommSetOption touches every call. */
static void test_set(struct rank *self, int variant)
{
    double largest = 0;
    for (int round = 0; round < (options.quick ? 20 : 60); round++) {
        struct trial t;
        char setting[64];
        describe(&t, self, round);
        double share = pow(10, -1 - (double)draw(self, 3));
        bool relative = draw(self, 2);
        /* The inputs' range is at most twice the scale, as the type rounds it. */
        t.bound = share * 2 * reference_decode(t.call.type, reference_encode(t.call.type, t.scale));
        snprintf(setting, sizeof setting, "%s:%.17g", relative ? "rel" : "abs",
                 relative ? share : t.bound);
        if (variant == LOSSY_QUANTISED) {
            snprintf(setting, sizeof setting, "int8");
            t.bound = 0.1 * t.scale * self->size;
        }
        MUST(self, infinicclCommSetOption(self->comm, "compress", setting));
        run(&t);
        if (!is_sum(&t.call))
            largest = fmax(largest, t.largest_error / t.bound);
    }
    MUST(self, infinicclCommSetOption(self->comm, "compress", "none"));
    check_approximated(self, largest, "call but a sum");
}

void test_lossy(struct rank *self, int variant)
{
    if (variant == LOSSY_LAUNCHED)
        test_launched(self);
    else
        test_set(self, variant);
}
