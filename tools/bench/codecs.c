/* iccl-bench codecs: each codec's ratio, speed and error on one core, with no link involved. */
#include "config.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/types.h"
#include "devices/cpu/codecs/codec.h"
#include "tools/bench/modes.h"
#include "tools/bench/reference.h"
#include "tools/bench/results.h"
#include "tools/common/exit.h"
#include "tools/common/statistics.h"

#define MOST_BYTES (32 * ICCL_MIB)
#define PATTERN_BYTES (4 * ICCL_MIB)
#define BLOCK_BYTES (256 * ICCL_KIB) /* as the native backend cuts a message */

struct input {
    infinicclDataType_t type;
    size_t count, bytes;
    char *elements, *frames, *decoded; /* a block has the same offset in each */
};

struct codec_entry {
    const char *name;
    struct iccl_codec *codec;
    double bound, *encode_times, *decode_times;
    size_t wire_bytes;
    double max_error, rms_error;
};

static struct input read_input(const struct iccl_bench_options *options)
{
    struct iccl_data_request request = options->data;
    struct iccl_data data;
    int type = options->type;
    if (!options->shape_given)
        request.shape = ICCL_SHAPE_SMOOTH;
    if (iccl_data_open(&data, &request, 1, &type, options->type_given) != infinicclSuccess)
        errx(EXIT_USAGE, "%s", iccl_error_message());
    size_t size = iccl_type_size(type);
    size_t count =
        data.files ? iccl_min(data.files->count, MOST_BYTES / size) : PATTERN_BYTES / size;
    struct input input = {
        type, count, count * size, zeroed(count, size), zeroed(count, size), zeroed(count, size)};
    struct iccl_trial trial = {&(struct iccl_side){.ranks = 1},
                               {.id = ICCL_BENCH_BROADCAST, .type = type, .count = count}};
    iccl_data_read(&data, &trial, 0, 0, count, input.elements);
    iccl_data_close(&data);
    return input;
}

static infinicclResult_t open_entry(struct codec_entry *entry, const char *name,
                                    const struct input *input)
{
    *entry = (struct codec_entry){.name = name};
    ICCL_TRY(iccl_codec_open(name, &entry->codec));
    if (iccl_codec_is_lossy(entry->codec) && !iccl_codec_may_change(input->type)) {
        iccl_codec_close(entry->codec);
        return iccl_fail(infinicclInvalidArgument,
                         "%s is lossy, and so only for floats of 16 bits or more", name);
    }
    entry->bound = iccl_codec_bound(entry->codec, input->type, input->elements, input->count, 1);
    return infinicclSuccess;
}

/* Gives each codec with two forms a second entry, after its first. Returns how many there are. */
static int add_strong_forms(struct codec_entry *entries, int count, const struct input *input)
{
    for (int i = 0; i < count; i++) {
        if (!iccl_codec_has_forms(entries[i].codec))
            continue;
        struct codec_entry *strong = &entries[++i];
        memmove(strong + 1, strong, (count++ - i) * sizeof *strong);
        must(open_entry(strong, entries[i - 1].name, input));
        iccl_codec_set_form(strong->codec, ICCL_FORM_STRONG);
        strong->name = lasting_text("%s/strong", strong->name);
    }
    return count;
}

/* The codecs that were named, or else all that can be had, with one bound. Returns how many. */
static int open_entries(const struct iccl_bench_list *names, const struct input *input,
                        struct codec_entry *entries)
{
    for (int i = 0; i < names->count; i++)
        if (open_entry(&entries[i], names->items[i], input) != infinicclSuccess)
            errx(EXIT_USAGE, "--compress: %s", iccl_error_message());
    if (names->count)
        return names->count;
    int count = open_entry(entries, "rel:1e-3", input) == infinicclSuccess;
    double bound = count && entries->bound ? entries->bound : 1e-3;
    const char *others[] = {lasting_text("zfp:%.3g", bound), lasting_text("sz3:%.3g", bound),
                            "int8", "int4", "lossless"};
    for (size_t i = count ? 0 : ICCL_LENGTH(others) - 1; i < ICCL_LENGTH(others); i++) {
        if (open_entry(&entries[count], others[i], input) == infinicclSuccess)
            count++;
        else
            warnx("left out: %s", iccl_error_message());
    }
    return count;
}

static void time_batch(struct codec_entry *entry, const struct input *input, int batch)
{
    size_t lengths[MOST_BYTES / BLOCK_BYTES] = {0}, size = iccl_type_size(input->type);
    entry->wire_bytes = 0;
    uint64_t start = iccl_now();
    for (size_t at = 0; at < input->bytes; at += BLOCK_BYTES) {
        size_t bytes = iccl_min(input->bytes - at, BLOCK_BYTES);
        size_t length = iccl_codec_encode(entry->codec, input->type, input->elements + at,
                                          bytes / size, entry->bound, input->frames + at);
        lengths[at / BLOCK_BYTES] = length;
        entry->wire_bytes += length ? length : bytes;
    }
    uint64_t middle = iccl_now();
    for (size_t at = 0; at < input->bytes; at += BLOCK_BYTES) {
        size_t bytes = iccl_min(input->bytes - at, BLOCK_BYTES), length = lengths[at / BLOCK_BYTES];
        if (!length)
            memcpy(input->decoded + at, input->elements + at, bytes);
        else
            must(iccl_codec_decode(entry->codec, input->type, input->frames + at, length,
                                   input->decoded + at, bytes / size));
    }
    entry->encode_times[batch] = (double)(middle - start);
    entry->decode_times[batch] = (double)(iccl_now() - middle);
}

/* A NaN or an infinity that has not kept its bits is an infinite error. */
static void measure_error(struct codec_entry *entry, const struct input *input)
{
    size_t size = iccl_type_size(input->type);
    long double squares = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (memcmp(input->elements + i * size, input->decoded + i * size, size) == 0)
            continue;
        long double error = fabsl(iccl_element_value(input->type, input->decoded, i) -
                                  iccl_element_value(input->type, input->elements, i));
        entry->max_error = isnan(error) ? INFINITY : fmax(entry->max_error, (double)error);
        squares += error * error;
    }
    entry->rms_error = (double)sqrtl(squares / input->count);
}

static bool is_sound(const struct codec_entry *entry)
{
    bool bounded = entry->bound > 0 || !iccl_codec_is_lossy(entry->codec);
    return bounded ? entry->max_error <= entry->bound : isfinite(entry->max_error);
}

/* The link speed is that at which the bytes saved take as long as encoding and decoding do. */
static json_t *make_row(const struct codec_entry *entry, const struct input *input, int batches)
{
    double bytes = (double)input->bytes, wire_bytes = (double)entry->wire_bytes;
    double encoding = sort_for_median(entry->encode_times, batches);
    double decoding = sort_for_median(entry->decode_times, batches);
    return json_pack(
        "{so so so so so so so so sb}", "codec", iccl_json_text(entry->name), "ratio",
        iccl_json_number(bytes / wire_bytes), "encode_gb_per_s", iccl_json_number(bytes / encoding),
        "decode_gb_per_s", iccl_json_number(bytes / decoding), "bound",
        iccl_json_number(entry->bound ? entry->bound : NAN), "max_abs",
        iccl_json_number(entry->max_error), "rms", iccl_json_number(entry->rms_error),
        "pays_below_gbit_per_s", iccl_json_number(8 * (bytes - wire_bytes) / (encoding + decoding)),
        "sound", is_sound(entry));
}

static void print_table(const json_t *rows, const struct input *input, const char *source)
{
    printf("# %zu x %s of %s, on one core\n", input->count, iccl_bench_type_name(input->type),
           source);
    printf("# %-16s %8s %11s %11s %10s %10s %10s %17s\n", "codec", "ratio", "encode GB/s",
           "decode GB/s", "bound", "max_abs", "rms", "pays below Gbit/s");
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        double bound = iccl_json_get_number(row, "bound");
        printf("  %-16s %8.2f %11.2f %11.2f %10s %10.3g %10.3g %17.1f\n", text_of(row, "codec"),
               iccl_json_get_number(row, "ratio"), iccl_json_get_number(row, "encode_gb_per_s"),
               iccl_json_get_number(row, "decode_gb_per_s"),
               isnan(bound) ? "N/A" : lasting_text("%.3g", bound),
               iccl_json_get_number(row, "max_abs"), iccl_json_get_number(row, "rms"),
               iccl_json_get_number(row, "pays_below_gbit_per_s"));
    }
}

static void report(const struct iccl_bench_options *options, const struct input *input,
                   json_t *rows)
{
    const char *source =
        options->data.path
            ? options->data.path
            : iccl_shape_names[options->shape_given ? options->data.shape : ICCL_SHAPE_SMOOTH];
    json_t *document = json_pack("{si ss ss so ss sI so}", "format", ICCL_BENCH_FORMAT, "kind",
                                 "codecs", "library", "InfiniCCL " PACKAGE_VERSION, "data",
                                 iccl_json_text(source), "type", iccl_bench_type_name(input->type),
                                 "count", (json_int_t)input->count, "results", rows);
    if (!options->json)
        print_table(rows, input, source);
    must(iccl_results_write(options, document));
    json_decref(document);
}

int iccl_codecs_run(const struct iccl_bench_options *options)
{
    struct input input = read_input(options);
    struct codec_entry entries[2 * ICCL_BENCH_LIST_MAX];
    int count = open_entries(&options->values, &input, entries);
    struct codec_entry *end = entries + add_strong_forms(entries, count, &input);
    for (struct codec_entry *entry = entries; entry < end; entry++) {
        entry->encode_times = zeroed(options->batches, 2 * sizeof(double));
        entry->decode_times = entry->encode_times + options->batches;
        time_batch(entry, &input, 0);
        measure_error(entry, &input);
    }
    for (int batch = 0; batch < options->batches; batch++)
        for (struct codec_entry *entry = entries; entry < end; entry++)
            time_batch(entry, &input, batch);

    json_t *rows = json_array();
    int status = end > entries ? EXIT_SUCCESS : EXIT_FAILURE;
    for (struct codec_entry *entry = entries; entry < end; entry++) {
        json_array_append_new(rows, make_row(entry, &input, options->batches));
        if (!is_sound(entry)) {
            warnx("%s is off by %g, which is more than it may be", entry->name, entry->max_error);
            status = EXIT_FAILURE;
        }
        iccl_codec_close(entry->codec);
        free(entry->encode_times);
    }
    report(options, &input, rows);
    free(input.elements);
    free(input.frames);
    free(input.decoded);
    return status;
}
