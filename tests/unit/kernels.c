/* Every kernel of every set that this CPU runs, bit for bit against the scalar reference. */
#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>

#include "common/util/macros.h"
#include "devices/cpu/kernels/copy.h"
#include "devices/cpu/kernels/kernels.h"
#include "tests/reference/reference.h"
#include "tests/unit/unit.h"

enum { MOST_SOURCES = 9, MOST_COUNT = 65536, GUARD = 64, GUARD_BYTE = 0xa5 };
enum { FROM = ICCL_KERNEL_FROM_PARTIAL, TO = ICCL_KERNEL_TO_PARTIAL };

/* Each array ends shortly before a page that faults, often right at it. */
enum { ARRAY_BYTES = 2 << 20, FENCE_BYTES = 64 << 10, ARRAYS = 2 * MOST_SOURCES + 1 };
static char *array_ends[ARRAYS];

static uint64_t seed = 1;

static struct {
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int source_count, ranks;
    size_t count;
    uint64_t values[MOST_COUNT][MOST_SOURCES];
    uint64_t expected[MOST_COUNT];
} trial;

static int map_arrays(void **state)
{
    (void)state;
    for (int i = 0; i < ARRAYS; i++) {
        char *map =
            mmap(NULL, ARRAY_BYTES + FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (map == MAP_FAILED || mprotect(map, ARRAY_BYTES, PROT_READ | PROT_WRITE) != 0)
            return -1;
        array_ends[i] = map + ARRAY_BYTES;
    }
    return 0;
}

static uint64_t below(uint64_t limit)
{
    return reference_random(&seed) % limit;
}

/* Room for trial.count items at any alignment, with guard bytes before it and up to the fence. */
static char *place(int array, size_t item_size)
{
    size_t bytes = trial.count * item_size + (below(2) ? below(GUARD) : 0);
    memset(array_ends[array] - bytes - GUARD, GUARD_BYTE, bytes + GUARD);
    return array_ends[array] - bytes;
}

static void check_guards(int array, const char *start, size_t item_size)
{
    for (const char *at = start - GUARD; at < start; at++)
        assert_int_equal((uint8_t)*at, GUARD_BYTE);
    for (const char *at = start + trial.count * item_size; at < array_ends[array]; at++)
        assert_int_equal((uint8_t)*at, GUARD_BYTE);
}

static void run(const struct iccl_kernel_set *set, int form, void *dst, char **sources, int count)
{
    iccl_kernel_find(set, trial.type, trial.op, form)(dst, (const void *const *)sources, count,
                                                      trial.count, trial.ranks);
}

static void compare(const struct iccl_kernel_set *set, const char *route, const char *result)
{
    for (size_t i = 0; i < trial.count; i++) {
        uint64_t got = reference_load(trial.type, result, i);
        if (got != trial.expected[i])
            fail_msg("%s %s %s, %s, %d sources, element %zu of %zu: got %#" PRIx64
                     ", expected %#" PRIx64,
                     set->name, reference_types[trial.type].name, reference_op_names[trial.op],
                     route, trial.source_count, i, trial.count, got, trial.expected[i]);
    }
}

/* Two routes through the three partial forms that keep the left-to-right order. */
static void check_partial_forms(const struct iccl_kernel_set *set, char **sources)
{
    size_t size = reference_types[trial.type].size;
    size_t partial_size = iccl_kernel_partial_size(trial.type, trial.op);
    int head = 1 + (int)below(trial.source_count), count = trial.source_count - head + 1;
    char *partials[MOST_SOURCES];
    for (int i = 0; i < count; i++) {
        partials[i] = place(MOST_SOURCES + i, partial_size);
        run(set, TO, partials[i], i ? sources + head + i - 1 : sources, i ? 1 : head);
        check_guards(MOST_SOURCES + i, partials[i], partial_size);
    }
    char *result = place(ARRAYS - 1, size);
    run(set, FROM, result, partials, count);
    compare(set, "from partials", result);
    check_guards(ARRAYS - 1, result, size);

    int target = (int)below(count);
    run(set, FROM | TO, partials[target], partials, count);
    check_guards(MOST_SOURCES + target, partials[target], partial_size);
    result = place(ARRAYS - 1, size);
    run(set, FROM, result, &partials[target], 1);
    compare(set, "between partials", result);
}

static void check_set(const struct iccl_kernel_set *set)
{
    size_t size = reference_types[trial.type].size;
    char *sources[MOST_SOURCES];
    for (int s = 0; s < trial.source_count; s++) {
        sources[s] = place(s, size);
        for (size_t i = 0; i < trial.count; i++)
            reference_store(trial.type, sources[s], i, trial.values[i][s]);
    }
    char *result = place(ARRAYS - 1, size);
    run(set, 0, result, sources, trial.source_count);
    compare(set, "direct", result);
    check_guards(ARRAYS - 1, result, size);

    check_partial_forms(set, sources);

    int target = (int)below(trial.source_count);
    run(set, 0, sources[target], sources, trial.source_count);
    compare(set, "in place", sources[target]);
}

static void start_trial(infinicclDataType_t type, int op, int source_count, size_t count)
{
    trial.type = type;
    trial.op = op;
    trial.source_count = trial.ranks = source_count;
    trial.count = count;
}

static void check_trial(void)
{
    for (size_t i = 0; i < trial.count; i++)
        trial.expected[i] = reference_reduce(trial.type, trial.op, trial.values[i],
                                             trial.source_count, trial.ranks);
    for (int i = 0; iccl_kernel_set(i); i++)
        check_set(iccl_kernel_set(i));
}

/* Any bits, ordinary numbers, and the neighbours of zero, infinity and the integer limits. */
static uint64_t draw(infinicclDataType_t type)
{
    int width = 8 * (int)reference_types[type].size;
    uint64_t mask = UINT64_MAX >> (64 - width), sign = below(2) << (width - 1);
    switch (below(12)) {
    case 0:
        return (sign + below(5) - 2) & mask;
    case 1:
        return reference_types[type].mantissa
                   ? (sign | reference_encode(type, INFINITY)) + below(3) - 1
                   : sign;
    case 2:
    case 3:
        return reference_random(&seed) & mask;
    default:
        return reference_encode(type, ((double)below(200001) - 100000) / 9973);
    }
}

static void check_random_values(void)
{
    for (size_t i = 0; i < trial.count; i++)
        for (int s = 0; s < trial.source_count; s++)
            trial.values[i][s] = draw(trial.type);
    check_trial();
}

TEST(the_portable_set_comes_last)
{
    int count = 0;
    for (; iccl_kernel_set(count); count++)
        print_message("testing %s\n", iccl_kernel_set(count)->name);
    assert_in_range(count, 1, 3);
    assert_string_equal(iccl_kernel_set(count - 1)->name, "portable");
    assert_null(iccl_kernel_set(-1));
}

TEST(the_reference_knows_published_encodings)
{
    assert_int_equal(reference_encode(infinicclFloat16, 65519), 0x7bff);
    assert_int_equal(reference_encode(infinicclFloat16, 65520), 0x7c00);
    assert_int_equal(reference_encode(infinicclFloat16, 0x1p-25), 0);
    assert_int_equal(reference_encode(infinicclFloat16, -0x1.8p-24), 0x8002);
    assert_int_equal(reference_encode(infinicclBFloat16, 3.14159), 0x4049);
    assert_int_equal(reference_encode(infinicclFloat8e4m3, 448), 0x7e);
    assert_int_equal(reference_encode(infinicclFloat8e4m3, -0x1p-9), 0x81);
    assert_int_equal(reference_encode(infinicclFloat8e4m3, 19), 0x5a);
    assert_int_equal(reference_encode(infinicclFloat8e5m2, -INFINITY), 0xfb);
    assert_int_equal(reference_encode(infinicclFloat8e5m2, 0x1p-16), 0x01);
    assert_true(reference_decode(infinicclFloat8e4m3, 0x78) == 256);
    assert_true(isnan(reference_decode(infinicclFloat8e4m3, 0xff)));
    assert_true(reference_decode(infinicclFloat8e5m2, 0x7b) == 57344);
    assert_true(reference_decode(infinicclFloat8e5m2, 0x7c) == INFINITY);
    assert_int_equal(reference_encode(infinicclFloat32, 0.1), 0x3dcccccd);
    assert_int_equal(reference_encode(infinicclFloat64, -0.1), 0xbfb999999999999a);
    assert_true(reference_decode(infinicclFloat16, 0x3555) == 0.333251953125);
    assert_int_equal(reference_reduce(infinicclInt8, infinicclAvg, (uint64_t[]){0xfd, 0xfc}, 2, 2),
                     0xfd);
}

TEST(every_tail_length)
{
    for (int t = 0; t < REFERENCE_TYPES; t++) {
        const infinicclDataType_t type = reference_type_at(t);
        for (int op = 0; op < reference_op_count(type); op++) {
            for (size_t count = 0; count <= 130 / reference_types[type].size; count++) {
                start_trial(type, reference_ops[op], 1 + (int)below(3), count);
                check_random_values();
            }
        }
    }
}

TEST(every_source_count)
{
    for (int t = 0; t < REFERENCE_TYPES; t++) {
        const infinicclDataType_t type = reference_type_at(t);
        for (int op = 0; op < reference_op_count(type); op++) {
            for (int source_count = 1; source_count <= MOST_SOURCES; source_count++) {
                start_trial(type, reference_ops[op], source_count, 257 + below(256));
                trial.ranks += (int)below(3);
                check_random_values();
            }
        }
    }
}

/* A partner of similar size makes ties, cancellation, denormals and overflow common. */
TEST(every_half_value)
{
    for (int type = infinicclFloat16; type <= infinicclBFloat16; type++) {
        for (int op = 0; op < reference_op_count(type); op++) {
            start_trial(type, reference_ops[op], 2, 65536);
            trial.ranks = 2 + type % 2;
            for (size_t i = 0; i < trial.count; i++) {
                trial.values[i][0] = i;
                trial.values[i][1] = i ^ (below(65536) & (below(4) ? 0x8fff : 0xffff));
            }
            check_trial();
        }
    }
}

TEST(every_pair_of_float8_values)
{
    for (int type = infinicclFloat8e4m3; type <= infinicclFloat8e5m2; type++) {
        for (int op = 0; op < reference_op_count(type); op++) {
            start_trial(type, reference_ops[op], 2, 65536);
            trial.ranks = 3;
            for (size_t i = 0; i < trial.count; i++) {
                trial.values[i][0] = i % 256;
                trial.values[i][1] = i / 256;
            }
            check_trial();
        }
    }
}

TEST(every_float8_value_widens_exactly)
{
    for (int type = infinicclFloat8e4m3; type <= infinicclFloat8e5m2; type++) {
        start_trial(type, infinicclSum, 1, 256);
        char *source = place(0, 1), *partial = place(1, sizeof(float));
        for (size_t i = 0; i < trial.count; i++)
            reference_store(type, source, i, i);
        for (int set = 0; iccl_kernel_set(set); set++) {
            run(iccl_kernel_set(set), TO, partial, &source, 1);
            for (size_t i = 0; i < trial.count; i++)
                assert_int_equal(reference_load(infinicclFloat32, partial, i),
                                 reference_encode(infinicclFloat32, reference_decode(type, i)));
        }
    }
}

/* Every tie is among the upper halves of a Float32. One bit of the lower half must break it. */
TEST(float8_rounds_once_on_either_side_of_every_tie)
{
    static const int offsets[] = {0, 1, -1, 1 << 12};
    for (int type = infinicclFloat8e4m3; type <= infinicclFloat8e5m2; type++) {
        for (size_t o = 0; o < ICCL_LENGTH(offsets); o++) {
            start_trial(type, infinicclSum, 1, 65536);
            char *partial = place(0, sizeof(float)), *result = place(1, 1);
            for (size_t i = 0; i < trial.count; i++) {
                uint32_t bits = ((uint32_t)i << 16) + offsets[o];
                reference_store(infinicclFloat32, partial, i, bits);
                trial.expected[i] =
                    reference_encode(type, reference_decode(infinicclFloat32, bits));
            }
            for (int set = 0; iccl_kernel_set(set); set++) {
                run(iccl_kernel_set(set), FROM, result, &partial, 1);
                compare(iccl_kernel_set(set), "rounding", result);
            }
        }
    }
}

TEST(special_floats_in_either_order)
{
    static const double specials[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN};
    const size_t count = ICCL_LENGTH(specials);
    for (int type = infinicclFloat16; type < infinicclNumTypes; type++) {
        for (int op = 0; op < reference_op_count(type); op++) {
            start_trial(type, reference_ops[op], 2, count * count);
            for (size_t i = 0; i < trial.count; i++) {
                trial.values[i][0] = reference_encode(type, specials[i / count]);
                trial.values[i][1] = reference_encode(type, specials[i % count]);
            }
            check_trial();
        }
    }
}

/* ranks * largest - 1 is the sum that a rounded quotient gets wrong first. */
TEST(integer_avg_is_exact_at_large_rank_counts)
{
    static const int rank_counts[] = {65535, 65536, 131073, 2097151, 2097152, 8388607};
    for (int type = infinicclUInt8; type <= infinicclUInt64; type++) {
        size_t size = iccl_kernel_partial_size(type, infinicclAvg);
        uint64_t largest = reference_encode(type, -1);
        for (size_t r = 0; r < ICCL_LENGTH(rank_counts); r++) {
            start_trial(type, infinicclAvg, 1, 1);
            trial.ranks = rank_counts[r];
            trial.expected[0] = largest - 1;
            unsigned __int128 sum = (unsigned __int128)largest * trial.ranks - 1;
            char *partial = place(0, size), *result = place(1, reference_types[type].size);
            if (size == sizeof sum)
                memcpy(partial, &sum, size);
            else
                reference_store(size == 4 ? infinicclUInt32 : infinicclUInt64, partial, 0, sum);
            for (int i = 0; iccl_kernel_set(i); i++) {
                run(iccl_kernel_set(i), FROM, result, &partial, 1);
                compare(iccl_kernel_set(i), "many ranks", result);
            }
        }
    }
}

TEST(a_copy_writes_its_bytes_and_no_others_at_any_distance)
{
    enum { PAGE = 4096, ROOM = 2 * PAGE };
    static _Alignas(PAGE) char from[ROOM], to[ROOM], expected[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        from[i] = (char)(1 + i % 251);
    for (size_t start = 0; start < 64; start += 7) {
        for (size_t distance = 0; distance < 34; distance++) {
            for (size_t bytes = 1000; bytes < 1300; bytes += 13) {
                memset(to, 0, ROOM);
                memset(expected, 0, ROOM);
                memcpy(expected + start + distance, from + start, bytes);
                iccl_copy(to + start + distance, from + start, bytes);
                assert_int_equal(memcmp(to, expected, ROOM), 0);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_portable_set_comes_last),
        cmocka_unit_test(the_reference_knows_published_encodings),
        cmocka_unit_test(every_tail_length),
        cmocka_unit_test(every_source_count),
        cmocka_unit_test(every_half_value),
        cmocka_unit_test(every_pair_of_float8_values),
        cmocka_unit_test(every_float8_value_widens_exactly),
        cmocka_unit_test(float8_rounds_once_on_either_side_of_every_tie),
        cmocka_unit_test(special_floats_in_either_order),
        cmocka_unit_test(integer_avg_is_exact_at_large_rank_counts),
        cmocka_unit_test(a_copy_writes_its_bytes_and_no_others_at_any_distance),
    };
    return cmocka_run_group_tests(tests, map_arrays, NULL);
}
