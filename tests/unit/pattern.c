/* iccl-bench's expected results, against the reference arithmetic, at any number of ranks. */
#include "tools/bench/pattern.h"
#include "tests/reference/reference.h"
#include "tests/unit/unit.h"

#define COUNT 40
#define MOST_RANKS 3000

static uint64_t element(const struct iccl_pattern *pattern, int rank, size_t index)
{
    uint64_t stored = 0;
    iccl_pattern_write(pattern, rank, index, 1, &stored);
    return reference_load(pattern->type, &stored, 0);
}

static void check(infinicclDataType_t type, infinicclRedOp_t op, int ranks)
{
    static uint64_t forwards[MOST_RANKS], backwards[MOST_RANKS];
    struct iccl_pattern pattern = iccl_pattern_make(type, op, ranks, 7);
    for (size_t i = 0; i < COUNT; i++) {
        for (int rank = 0; rank < ranks; rank++)
            forwards[rank] = backwards[ranks - 1 - rank] = element(&pattern, rank, i);
        uint64_t expected = element(&pattern, ICCL_PATTERN_REDUCED, i);
        if (reference_reduce(type, op, forwards, ranks, ranks) != expected ||
            reference_reduce(type, op, backwards, ranks, ranks) != expected)
            fail_msg("%s of %s on %d ranks, element %zu", reference_op_names[op],
                     reference_types[type].name, ranks, i);
    }
}

TEST(the_expected_result_is_right_in_either_order)
{
    static const int rank_counts[] = {1, 2, 3, 7, 64, 300, MOST_RANKS};
    for (size_t i = 0; i < sizeof rank_counts / sizeof *rank_counts; i++)
        for (int t = 0; t < REFERENCE_TYPES; t++)
            for (int op = 0; op < reference_op_count(reference_type_at(t)); op++)
                check(reference_type_at(t), reference_ops[op], rank_counts[i]);
}

TEST(data_is_not_zero_and_differs_by_rank_place_and_seed)
{
    for (int t = 0; t < REFERENCE_TYPES; t++) {
        const infinicclDataType_t type = reference_type_at(t);
        struct iccl_pattern pattern = iccl_pattern_make(type, infinicclSum, 2, 1);
        struct iccl_pattern reseeded = iccl_pattern_make(type, infinicclSum, 2, 2);
        int repeats = 0;
        for (size_t i = 0; i < COUNT; i++) {
            uint64_t value = element(&pattern, 0, i);
            assert_true(reference_decode(type, value) != 0);
            repeats += (value == element(&pattern, 1, i)) + (value == element(&reseeded, 0, i)) +
                       (value == element(&pattern, 0, i + 4096));
        }
        /* The 8-bit floats have so few exact values that some repeat by chance. */
        assert_in_range(repeats, 0, COUNT / 4 + COUNT / pattern.largest * 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_expected_result_is_right_in_either_order),
        cmocka_unit_test(data_is_not_zero_and_differs_by_rank_place_and_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
