/* Verdicts of iccl-status that the native backend never gives cause for. */
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "tests/unit/unit.h"
#include "tools/status/status.h"

#define NOW (100 * ICCL_SECOND)
#define AHEAD (ICCL_RECORD_CALLS + 4)

static struct iccl_record records[2];

/* The calls stall, the first with that count. */
static void post(int rank, enum iccl_kind kind, int calls, uint64_t count, bool waits)
{
    struct iccl_record *record = &records[rank];
    *record = (struct iccl_record){.state = ICCL_RECORD_READY, .rank = rank, .size = 2};
    uint32_t what = iccl_signature_what(kind, false, infinicclInt32, infinicclSum,
                                        iccl_kind_is_collective(kind) ? 0 : !rank);
    struct iccl_signature first = {iccl_kind_is_collective(kind), what, count};
    iccl_record_begin(record, &first);
    for (int i = 2; i <= calls; i++)
        iccl_record_begin(record, &(struct iccl_signature){(uint32_t)i, what, 1});
    iccl_record_unawaited(record, calls - waits);
    iccl_record_stall(record, &first, waits ? &first : NULL, NOW - 10 * ICCL_SECOND);
    iccl_record_stall(record, &first, waits ? &first : NULL, NOW);
}

static void expect(enum verdict_kind kind, const char *text)
{
    struct view views[2];
    for (int rank = 0; rank < 2; rank++) {
        struct view view = {.node = "n1", .pid = rank};
        assert_true(view_of_record(&view, &records[rank], NOW));
        char *line = view_format(&view);
        assert_true(view_parse(&views[rank], line, strlen(line)));
        free(line);
    }
    struct verdict verdict = judge(&(struct survey){{views, 2}, 1, 0}, -1);
    if (verdict.kind != kind || !strstr(verdict.text, text))
        fail_msg("wanted %d with '%s', found %d: %s", kind, text, verdict.kind, verdict.text);
}

static void a_signature_names_a_bitwise_op(void **state)
{
    (void)state;
    struct iccl_signature signature = {
        7, iccl_signature_what(ICCL_REDUCE, false, infinicclUInt8, infinicclBitXor, 2), 5};
    assert_string_equal(iccl_signature_text(&signature).text,
                        "Reduce #7 (5 x UInt8, BitXor, root 2)");
}

/* Traces keep these bits, so those of the older types must stay. */
static void a_signature_names_a_type_beyond_the_gap(void **state)
{
    (void)state;
    struct iccl_signature signature = {
        7, iccl_signature_what(ICCL_REDUCE, false, infinicclFloat8e5m2, infinicclSum, 2), 5};
    assert_string_equal(iccl_signature_text(&signature).text,
                        "Reduce #7 (5 x Float8e5m2, Sum, root 2)");
    assert_int_equal(iccl_signature_what(0, false, infinicclFloat64, 0, 0), 11 << 5);
    signature.what = ICCL_REDUCE | 14 << 5;
    assert_string_equal(iccl_signature_text(&signature).text, "Reduce #7");
}

static void a_mismatch_is_found_behind_more_calls_than_a_record_keeps(void **state)
{
    (void)state;
    post(0, ICCL_ALL_REDUCE, AHEAD, 1, true);
    post(1, ICCL_ALL_REDUCE, AHEAD, 2, false);
    expect(MISMATCHED, "rank 1 on n1 called AllReduce #1 (2 x");
}

static void a_rank_that_has_posted_is_not_called_absent(void **state)
{
    (void)state;
    post(0, ICCL_ALL_REDUCE, 1, 1, true);
    post(1, ICCL_ALL_REDUCE, AHEAD, 1, false);
    expect(UNREACHABLE, "no data moves");
    post(0, ICCL_RECV, 1, 1, true);
    post(1, ICCL_SEND, 1, 1, false);
    expect(UNREACHABLE, "no data moves");
}

static void a_rank_whose_requests_stand_still_while_it_computes_is_named(void **state)
{
    (void)state;
    post(0, ICCL_ALL_REDUCE, 1, 1, true);
    post(1, ICCL_ALL_REDUCE, 1, 1, false);
    records[1].callers_only = true;
    expect(NEVER_ENTERED, "rank 1 on n1 has not entered RequestWait");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_names_a_bitwise_op),
        cmocka_unit_test(a_signature_names_a_type_beyond_the_gap),
        cmocka_unit_test(a_mismatch_is_found_behind_more_calls_than_a_record_keeps),
        cmocka_unit_test(a_rank_that_has_posted_is_not_called_absent),
        cmocka_unit_test(a_rank_whose_requests_stand_still_while_it_computes_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
