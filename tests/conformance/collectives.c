/* Each collective over types, ops, counts, roots and sizes. */
#include <stdlib.h>

#include "common/util/clock.h"
#include "tests/conformance/conformance.h"

static void run_counts(struct rank *self, int collective, infinicclDataType_t type, int op,
                       size_t turn)
{
    const size_t counts[] = {131, 0, 1, self->size - 1, 1 | draw_size(self, 12)};
    struct call call;
    for (size_t i = 0; i < LENGTH(counts); i++) {
        if (options.quick && i && i != 1 + turn % (LENGTH(counts) - 1))
            continue;
        call_describe(&call, self, collective, type, op, counts[i]);
        call.placement = (turn + i) % PLACEMENTS;
        call_run(&call);
    }
}

void test_grid(struct rank *self, int collective)
{
    size_t turn = 0;
    for (int t = 0; t < REFERENCE_TYPES; t++) {
        const infinicclDataType_t type = reference_type_at(t);
        /* The 8-bit floats differ only in their kernels, so a quick run takes them in turn. */
        if (options.quick && reference_types[type].saturation && (t + collective) % 2)
            continue;
        for (int op = 0; op < (shapes[collective].reduces ? reference_op_count(type) : 1); op++)
            run_counts(self, collective, type, reference_ops[op], turn++);
    }
    if (shapes[collective].reduces) { /* the other cases draw no bitwise op */
        struct call call;
        call_describe(&call, self, collective, infinicclInt64, infinicclBitXor,
                      40001 / (shapes[collective].send_split ? self->size : 1));
        call_run(&call);
    }
}

void test_roots(struct rank *self, int variant)
{
    (void)variant;
    struct call call;
    for (int collective = 0; collective < COLLECTIVES; collective++) {
        if (!shapes[collective].root_sends && !shapes[collective].root_receives)
            continue;
        for (int root = 0; root < self->size; root++) {
            for (int form = 0; form < (options.quick ? 2 : 4); form++) {
                call_describe_any(&call, self, collective, draw_size(self, form < 2 ? 10 : 19));
                call.root = root;
                call.placement = form % 2 ? IN_PLACE : OUT_OF_PLACE;
                call.null_unused = (form + form / 2 + root) % 2;
                call_run(&call);
            }
        }
    }
}

/* Thresholds tend to be powers of two, so each octave gets one of them and a size inside it. */
void test_sizes(struct rank *self, int variant)
{
    (void)variant;
    struct call call;
    for (int collective = 0; collective < COLLECTIVES; collective++) {
        for (size_t bytes = 8; bytes <= (options.quick ? 512 * KIB : 4 * MIB); bytes *= 2) {
            if (options.quick && bytes < 512 * KIB && draw(self, 2))
                continue;
            call_describe_any(&call, self, collective, bytes + draw(self, bytes / 2));
            call_run(&call);
            if (options.quick || bytes > 512 * KIB)
                continue;
            call_describe_any(&call, self, collective, 0);
            call.count = bytes / reference_types[call.type].size + draw(self, 3) - 1;
            call_run(&call);
        }
    }
}

/*
 * A node tries its ways of copying in turn as a size comes again. The sizes are where it first may
 * use non-temporal stores, process_vm_readv, several long fragments, and such stores for the
 * output.
 */
void test_repeats(struct rank *self, int variant)
{
    (void)variant;
    static const size_t sizes[] = {2 * KIB, 32 * KIB, 128 * KIB, 8 * MIB};
    static const enum collective collectives[] = {
        ALL_REDUCE, BROADCAST, ALL_GATHER, REDUCE, REDUCE_SCATTER, GATHER, SCATTER, ALL_TO_ALL};
    struct call call;
    for (size_t i = 0; i < (options.quick ? 3 : LENGTH(collectives)); i++) {
        for (size_t size = 0; size < LENGTH(sizes) - options.quick; size++) {
            for (int repeat = 0; repeat < (options.quick ? 30 : 100); repeat++) {
                call_describe(&call, self, collectives[i], infinicclInt64, infinicclSum,
                              (sizes[size] + draw(self, sizes[size] / 2)) / sizeof(int64_t));
                call_run(&call);
            }
        }
    }
}

/* With nothing between the calls, fast ranks run ahead and reuse what slow ones still read. */
void test_back_to_back(struct rank *self, int variant)
{
    (void)variant;
    enum { BURST = 40 };
    struct call *calls = allocate(self, BURST * sizeof *calls);
    for (int burst = 0; burst < (options.quick ? 2 : 2 * COLLECTIVES); burst++) {
        for (int i = 0; i < BURST; i++) {
            int collective = burst % 2 ? burst / 2 : (int)draw(self, COLLECTIVES);
            call_describe_any(&calls[i], self, collective, draw_size(self, i % 8 ? 9 : 17));
            if (burst % 2)
                calls[i].root = calls[0].root;
            call_prepare(&calls[i]);
        }
        for (int i = 0; i < BURST; i++)
            call_start(&calls[i]);
        for (int i = 0; i < BURST; i++)
            call_finish(&calls[i]);
    }
    free(calls);
}

/*
 * No rank may leave before a late one has come. Nodes share no clock, so each rank starts its own
 * before the late one can start to wait. A slow machine only lengthens what is measured.
 */
void test_barrier(struct rank *self, int variant)
{
    (void)variant;
    const uint64_t delay = 3 * ICCL_MILLISECOND, clock_drift = delay / 10;
    for (int late = 0; late < self->size; late += options.quick ? 2 : 1) {
        uint64_t start = iccl_now();
        int32_t token = 0;
        MUST(self,
             infinicclAllReduce(&token, &token, 1, infinicclInt32, infinicclSum, self->comm, NULL));
        if (self->rank == late)
            iccl_sleep(delay);
        MUST(self, infinicclBarrier(self->comm, NULL));
        MUST(self, infinicclStreamSynchronize(NULL));
        if (iccl_now() - start < delay - clock_drift)
            fail(self, "left a Barrier before rank %d entered it", late);
    }
    for (int i = 0; i < 100; i++)
        MUST(self, infinicclBarrier(self->comm, NULL));
}
