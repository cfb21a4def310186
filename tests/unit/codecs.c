/* Each codec by itself. tests/conformance/lossy.c has the bound of whole collectives. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/types.h"
#include "config.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/codec.h"
#include "devices/cpu/codecs/loops.h"
#include "devices/cpu/codecs/rice.h"
#include "tests/reference/shapes.h"
#include "tests/unit/unit.h"

#define PLUGIN "plugin:examples/.libs/codec_plugin.so"
#define GUARD 0x5a

struct block {
    infinicclDataType_t type;
    size_t count, bytes;
    double scale;
    char *data, *frame, *decoded; /* each unaligned, with a guard byte after it */
};

static uint64_t seed;

static size_t below(size_t limit)
{
    return reference_random(&seed) % limit;
}

static double at(const struct block *block, const char *array, size_t index)
{
    return reference_decode(block->type, reference_load(block->type, array, index));
}

static struct block make(infinicclDataType_t type, enum shape shape, size_t count)
{
    struct block block = {.type = type, .count = count, .bytes = count * iccl_type_size(type)};
    block.scale = shape_scale(type, shape);
    char **arrays[] = {&block.data, &block.frame, &block.decoded};
    for (size_t i = 0; i < ICCL_LENGTH(arrays); i++)
        *arrays[i] = (char *)memset(malloc(block.bytes + 2), GUARD, block.bytes + 2) + 1;
    for (size_t i = 0; i < count; i++)
        reference_store(type, block.data, i, shape_element(type, shape, i, &seed));
    return block;
}

static void discard(struct block *block)
{
    assert_int_equal(block->frame[block->bytes], GUARD);
    assert_int_equal(block->decoded[block->bytes], GUARD);
    free(block->data - 1);
    free(block->frame - 1);
    free(block->decoded - 1);
}

static struct iccl_codec *must_open(const char *setting)
{
    struct iccl_codec *codec = NULL;
    if (iccl_codec_open(setting, &codec) != infinicclSuccess)
        fail_msg("%s", iccl_error_message());
    return codec;
}

/* Returns the ratio, which is 1 if the block would travel as it is. */
static double round_trip(struct iccl_codec *codec, struct block *b, double bound)
{
    size_t bytes = iccl_codec_encode(codec, b->type, b->data, b->count, bound, b->frame);
    assert_true(bytes < b->bytes);
    if (!bytes) {
        memcpy(b->decoded, b->data, b->bytes);
        return 1;
    }
    assert_int_equal(iccl_codec_decode(codec, b->type, b->frame, bytes, b->decoded, b->count),
                     infinicclSuccess);
    return (double)b->bytes / (double)bytes;
}

static void assert_within(const struct block *b, double bound)
{
    for (size_t i = 0; i < b->count; i++) {
        double value = at(b, b->data, i), got = at(b, b->decoded, i);
        if (reference_load(b->type, b->data, i) != reference_load(b->type, b->decoded, i) &&
            !(fabs(got - value) <= bound))
            fail_msg("%s[%zu] of %zu: %.17g is not within %g of %.17g", iccl_type_name(b->type), i,
                     b->count, got, bound, value);
    }
}

static void check_bound(const char *setting, int rounds, double least_ratio)
{
    struct iccl_codec *codec = must_open(setting);
    for (int round = 0; round < rounds; round++) {
        struct block b = make(infinicclFloat16 + round % 4, round / 4 % SHAPES, 1 + below(3000));
        double bound =
            below(20) ? b.scale * exp2(-(double)below(30) + shape_uniform(&seed) - 1) : 0;
        round_trip(codec, &b, bound);
        assert_within(&b, bound);
        discard(&b);
    }
    for (int type = infinicclFloat16; type < infinicclNumTypes; type++) {
        struct block b = make(type, MASKED, ICCL_CODEC_BLOCK_MAX / iccl_type_size(type));
        assert_true(round_trip(codec, &b, b.scale / 100) >= least_ratio * iccl_type_size(type));
        assert_within(&b, b.scale / 100);
        discard(&b);
    }
    iccl_codec_close(codec);
}

TEST(abs_keeps_its_bound)
{
    check_bound("abs:1", 2000, 2);
}

/* Noise of -1, 0 and 1, added up along each axis, which the Lorenzo predictor undoes. */
static struct block make_cube(infinicclDataType_t type, size_t row, size_t rows, size_t count)
{
    struct block b = make(type, SPARSE, count);
    const size_t strides[] = {1, row, row * rows, SIZE_MAX};
    double *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (double)below(3) - 1;
    for (size_t axis = 0; axis < 3; axis++)
        for (size_t i = 0; i < count; i++)
            values[i] += i % strides[axis + 1] >= strides[axis] ? values[i - strides[axis]] : 0;
    for (size_t i = 0; i < count; i++)
        reference_store(type, b.data, i, reference_encode(type, values[i]));
    free(values);
    return b;
}

static struct block make_any(int round)
{
    const infinicclDataType_t type = infinicclFloat16 + round % 4;
    const size_t count = 1 + below(round % 5 ? 3000 : 12000);
    return round % 7 ? make(type, round / 4 % SHAPES, count)
                     : make_cube(type, 16 + below(40), 2 + below(20), count);
}

/* So the strong form keeps the bound too. One codec keeps its strides from block to block. */
TEST(both_forms_decode_to_what_the_sender_adopts)
{
    struct iccl_codec *sender = must_open("abs:1"), *receiver = must_open("abs:1");
    for (int round = 0; round < 1000; round++) {
        struct block b = make_any(round);
        double bound =
            below(20) ? b.scale * exp2(-(double)below(34) + shape_uniform(&seed) - 1) : 0;
        char *adopted = memcpy(malloc(b.bytes), b.data, b.bytes);
        assert_int_equal(
            iccl_codec_adopt(sender, b.type, adopted, b.count, bound, NULL, 0, adopted), 0);
        for (int form = ICCL_FORM_FAST; form <= ICCL_FORM_STRONG; form++) {
            iccl_codec_set_form(sender, form);
            size_t bytes = iccl_codec_encode(sender, b.type, b.data, b.count, bound, b.frame);
            if (!bytes)
                continue;
            assert_int_equal(
                iccl_codec_decode(receiver, b.type, b.frame, bytes, b.decoded, b.count), 0);
            assert_memory_equal(b.decoded, adopted, b.bytes);
        }
        free(adopted);
        discard(&b);
    }
    iccl_codec_close(sender);
    iccl_codec_close(receiver);
}

TEST(the_strong_form_is_shorter)
{
    for (int round = 0; round < 4 * (MASKED + 1); round++) {
        struct iccl_codec *codec = must_open("abs:1");
        struct block b = make(infinicclFloat16 + round % 4, round / 4, 20000);
        double fast = round_trip(codec, &b, b.scale / 100);
        iccl_codec_set_form(codec, ICCL_FORM_STRONG);
        assert_true(round_trip(codec, &b, b.scale / 100) > 1.03 * fast);
        discard(&b);
        iccl_codec_close(codec);
    }
}

/* Either may predict better alone. The first block has neither, and one would not gain so much. */
TEST(the_strong_form_finds_rows_and_planes)
{
    for (int round = 0; round < 8; round++) {
        struct iccl_codec *codec = must_open("abs:1");
        struct block b = make_cube(infinicclFloat32, 40 + below(40), 20 + below(40), 131072);
        iccl_codec_set_form(codec, ICCL_FORM_STRONG);
        double first = round_trip(codec, &b, 0);
        assert_true(round_trip(codec, &b, 0) > 2.2 * first);
        assert_within(&b, 0);
        discard(&b);
        iccl_codec_close(codec);
    }
}

TEST(zfp_keeps_its_bound)
{
#ifdef HAVE_ZFP
    check_bound("zfp:1", 1000, 0.6);
#else
    print_message("configure did not find zfp\n");
    skip();
#endif
}

/* Users build SZ3 themselves, so both outcomes are right. */
TEST(sz3_keeps_its_bound_or_says_what_to_install)
{
    struct iccl_codec *codec = NULL;
    if (iccl_codec_open("sz3:1", &codec) == infinicclSuccess)
        check_bound("sz3:1", 500, 2);
    else
        assert_contains(iccl_error_message(), "install SZ3");
    print_message("SZ3 is %sinstalled\n", codec ? "" : "not ");
    iccl_codec_close(codec);
}

TEST(rel_follows_the_range_without_fill_values)
{
    struct iccl_codec *codec = must_open("rel:0.01");
    for (int round = 0; round < 16; round++) {
        struct block b = make(infinicclFloat16 + round % 4, round / 4, 2000 + below(50000));
        double share = iccl_codec_bound(codec, b.type, b.data, b.count, 1) / (0.02 * b.scale);
        assert_true(share > 0.9 && share <= 1);
        discard(&b);
    }
    assert_true(iccl_codec_bound(codec, infinicclFloat32, NULL, 0, 1) == 0);
    iccl_codec_close(codec);
}

TEST(rel_sees_a_single_extreme_anywhere)
{
    struct iccl_codec *codec = must_open("rel:0.25");
    for (int round = 0; round < 200; round++) {
        struct block b =
            make(infinicclFloat16 + round % 4, HOLES, 2 + below(round % 3 ? 70 : 5000));
        const double end = b.type == infinicclBFloat16 ? 0x1p21 : 0x1p8;
        const size_t low = below(b.count), high = (low + 1 + below(b.count - 1)) % b.count;
        reference_store(b.type, b.data, low, reference_encode(b.type, -end));
        reference_store(b.type, b.data, high, reference_encode(b.type, 4 * end));
        assert_true(iccl_codec_bound(codec, b.type, b.data, b.count, 1) == end);
        discard(&b);
    }
    iccl_codec_close(codec);
}

static double relative_rms_error(const struct block *b)
{
    double error = 0, signal = 0;
    for (size_t i = 0; i < b->count; i++) {
        error += pow(at(b, b->decoded, i) - at(b, b->data, i), 2);
        signal += pow(at(b, b->data, i), 2);
    }
    return sqrt(error / signal);
}

static void check_quantiser(const char *setting, double least_ratio, double most_error)
{
    struct iccl_codec *codec = must_open(setting);
    for (int round = 0; round < 8 * SHAPES; round++) {
        enum shape shape = round / 4 % SHAPES;
        struct block b = make(infinicclFloat16 + round % 4, shape, 8000 + below(1000));
        double ratio = round_trip(codec, &b, 0);
        if (shape == SMOOTH || shape == NOISY || shape == SPARSE) {
            assert_true(ratio >= least_ratio * iccl_type_size(b.type));
            assert_true(relative_rms_error(&b) < most_error);
        }
        assert_within(&b, shape == TOP_OF_TYPE ? 0 : 6 * most_error * b.scale);
        discard(&b);
    }
    iccl_codec_close(codec);
}

/* Among SPARSE's zeros each value is an outlier, and the error stays as small. */
TEST(int8_and_int4_have_small_errors)
{
    check_quantiser("int8", 0.88, 0.008);
    check_quantiser("int4", 1.65, 0.12);
}

TEST(lossless_is_exact_for_every_type)
{
#ifdef HAVE_ZSTD
    struct iccl_codec *codec = must_open("lossless");
    for (int round = 0; round < 4 * SHAPES * ICCL_TYPES; round++) {
        enum shape shape = round / ICCL_TYPES % SHAPES;
        struct block b = make(infinicclFloat32, shape, 2 * (1 + below(3000)));
        b.type = iccl_type_at(round % ICCL_TYPES);
        b.count = b.bytes / iccl_type_size(b.type);
        double ratio = round_trip(codec, &b, 0);
        assert_memory_equal(b.data, b.decoded, b.bytes);
        assert_true(shape == ANY_BITS ? ratio == 1
                                      : shape != SPARSE || b.bytes < 2000 || ratio > 2);
        discard(&b);
    }
    iccl_codec_close(codec);
#else
    print_message("configure did not find zstd\n");
    skip();
#endif
}

/* Of values that are spread evenly, an exponent has two bits of information. */
TEST(exponent_is_exact_for_floats_and_declines_the_rest)
{
    struct iccl_codec *codec = must_open("exponent");
    for (int round = 0; round < 16 * SHAPES; round++) {
        enum shape shape = round / 4 % SHAPES;
        struct block b = make(infinicclFloat16 + round % 4, shape, 1 + below(6000));
        double bits = 8.0 * (double)iccl_type_size(b.type), ratio = round_trip(codec, &b, 0);
        assert_memory_equal(b.data, b.decoded, b.bytes);
        if (shape == NOISY && b.count > 2000)
            assert_true(bits - bits / ratio > (b.type == infinicclFloat16 ? 2 : 5.5));
        b.type = iccl_type_size(b.type) == 2 ? infinicclInt16 : infinicclInt32;
        assert_int_equal(iccl_codec_encode(codec, b.type, b.data, b.count, 0, b.frame), 0);
        discard(&b);
    }
    iccl_codec_close(codec);
}

TEST(lossy_codecs_decline_the_8_bit_floats)
{
    static const char *const settings[] = {"abs:50", "int4"};
    for (int round = 0; round < 4; round++) {
        struct iccl_codec *codec = must_open(settings[round / 2]);
        struct block b = make(infinicclFloat8e4m3 + round % 2, SPARSE, 5000);
        assert_int_equal(iccl_codec_encode(codec, b.type, b.data, b.count, 50, b.frame), 0);
        discard(&b);
        iccl_codec_close(codec);
    }
}

static void assert_same_bits(const infinicclCodec *codec, void *fastest, void *portable,
                             struct block b)
{
    double bound = b.scale * exp2(-(double)below(28));
    size_t bytes = codec->encode(fastest, b.type, b.data, b.count, bound, b.frame, b.bytes);
    assert_int_equal(codec->encode(portable, b.type, b.data, b.count, bound, b.decoded, b.bytes),
                     bytes);
    if (bytes) {
        assert_memory_equal(b.frame, b.decoded, bytes);
        assert_int_equal(codec->decode(fastest, b.type, b.frame, bytes, b.data, b.count), 0);
        assert_int_equal(codec->decode(portable, b.type, b.frame, bytes, b.decoded, b.count), 0);
        assert_memory_equal(b.data, b.decoded, b.bytes);
    }
    discard(&b);
}

TEST(every_instruction_set_gives_the_same_bits)
{
    const infinicclCodec *const codecs[] = {&iccl_codec_grid, &iccl_codec_int8, &iccl_codec_int4};
    void *portable = (void *)&iccl_codec_loops_portable, *fastest;
    iccl_codec_loops_open("", &fastest, NULL);
    for (int round = 0; round < 12 * 4 * SHAPES; round++)
        assert_same_bits(codecs[round % 3], fastest, portable,
                         make(infinicclFloat16 + round % 4, round / 12 % SHAPES, 1 + below(3000)));
    struct iccl_rice *rices[] = {iccl_rice_make(fastest), iccl_rice_make(portable)};
    for (int round = 0; round < 300; round++)
        assert_same_bits(&iccl_codec_grid_strong, rices[0], rices[1], make_any(round));
    free(rices[0]);
    free(rices[1]);
}

static void assert_refused(struct iccl_codec *codec, const struct block *b,
                           infinicclDataType_t type, size_t bytes, size_t count)
{
    assert_int_equal(iccl_codec_decode(codec, type, b->frame, bytes, b->decoded, count),
                     infinicclRemoteError);
}

static void check_damage(enum iccl_codec_form form)
{
    struct iccl_codec *codec = must_open("abs:1"), *other = must_open("int8");
    struct block b = make(infinicclBFloat16, HOLES, 1500);
    iccl_codec_set_form(codec, form);
    size_t bytes = iccl_codec_encode(codec, b.type, b.data, b.count, 1e4, b.frame);
    assert_true(bytes > 0);
    for (size_t bit = 0; bit < 8 * bytes; bit++) {
        assert_refused(codec, &b, b.type, bit / 8, b.count);
        ((uint8_t *)b.frame)[bit / 8] ^= 1 << bit % 8;
        assert_refused(codec, &b, b.type, bytes, b.count);
        ((uint8_t *)b.frame)[bit / 8] ^= 1 << bit % 8;
    }
    assert_refused(codec, &b, b.type, bytes + 1, b.count);
    assert_refused(codec, &b, b.type, bytes, b.count - 1);
    assert_refused(codec, &b, infinicclFloat16, bytes, b.count);
    assert_refused(other, &b, b.type, bytes, b.count);
    assert_contains(iccl_error_message(), "damaged");
    assert_int_equal(iccl_codec_decode(codec, b.type, b.frame, bytes, b.decoded, b.count), 0);
    discard(&b);
    iccl_codec_close(codec);
    iccl_codec_close(other);
}

TEST(every_cut_and_every_flipped_bit_is_an_error)
{
    check_damage(ICCL_FORM_FAST);
    check_damage(ICCL_FORM_STRONG);
}

TEST(the_sample_plugin_works)
{
    struct iccl_codec *codec = must_open(PLUGIN ":0.5");
    struct block b = make(infinicclFloat32, SPARSE, 5000);
    assert_true(iccl_codec_bound(codec, b.type, b.data, b.count, 1) == 0.5);
    assert_true(round_trip(codec, &b, 0.5) > 8);
    assert_within(&b, 0.5);
    discard(&b);
    iccl_codec_close(codec);
}

TEST(a_plugin_that_cannot_be_used_is_explained)
{
    static const char *const cases[][2] = {{"plugin:absent.so", "./absent.so: cannot open"},
                                           {"plugin:Makefile", "infiniccl/codec.h"},
                                           {PLUGIN ":much", "argument 'much'"},
                                           {PLUGIN, "is lossy"}};
    struct iccl_settings settings = {.deterministic = true};
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        snprintf(settings.compress, sizeof settings.compress, "%s", cases[i][0]);
        assert_int_equal(iccl_codec_check(&settings), infinicclInvalidArgument);
        assert_contains(iccl_error_message(), cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(abs_keeps_its_bound),
        cmocka_unit_test(both_forms_decode_to_what_the_sender_adopts),
        cmocka_unit_test(the_strong_form_is_shorter),
        cmocka_unit_test(the_strong_form_finds_rows_and_planes),
        cmocka_unit_test(zfp_keeps_its_bound),
        cmocka_unit_test(sz3_keeps_its_bound_or_says_what_to_install),
        cmocka_unit_test(rel_follows_the_range_without_fill_values),
        cmocka_unit_test(rel_sees_a_single_extreme_anywhere),
        cmocka_unit_test(int8_and_int4_have_small_errors),
        cmocka_unit_test(lossless_is_exact_for_every_type),
        cmocka_unit_test(exponent_is_exact_for_floats_and_declines_the_rest),
        cmocka_unit_test(lossy_codecs_decline_the_8_bit_floats),
        cmocka_unit_test(every_instruction_set_gives_the_same_bits),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_an_error),
        cmocka_unit_test(the_sample_plugin_works),
        cmocka_unit_test(a_plugin_that_cannot_be_used_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
