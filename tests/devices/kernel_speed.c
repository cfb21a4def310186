/*
 * Times each kernel beside a copy on the device, in turns, and prints the medians in GB/s of the
 * elements. The data is a wave with noise. Usage: kernel_speed [ELEMENTS]
 */
#include <stdio.h>

#include "common/util/clock.h"
#include "tests/devices/on_gpu.h"
#include "tests/reference/shapes.h"

enum { COPY, ENCODE, DECODE, DECODE_AND_REDUCE, REDUCE, COLUMNS };
enum { BATCHES = 5, LAUNCHES = 4 };

static char *input, *output, *message, *workspace;
static uint64_t *words; /* the length, and whether a frame was damaged */
static size_t count = 16 << 20;

/* Both reductions have two terms, of which the second is the input. */
static struct iccl_kernel_call describe(enum iccl_codec_id codec, infinicclDataType_t type,
                                        int column)
{
    return (struct iccl_kernel_call){
        .kind = column == ENCODE   ? ICCL_KERNEL_ENCODE
                : column == REDUCE ? ICCL_KERNEL_REDUCE
                                   : ICCL_KERNEL_DECODE,
        .codec = codec,
        .type = type,
        .reduces = column > DECODE,
        .result_type = type,
        .terms = 1 + (column > DECODE),
        .own_term = column > DECODE ? 1 : -1,
        .own = input,
        .bound = 2e-3 * shape_scale(type, SMOOTH),
        .device = column == REDUCE ? workspace : message,
        .workspace = workspace,
        .lengths = words,
        .damaged = (uint32_t *)&words[1],
        .message_count = 1,
        .messages = {{column == ENCODE ? input : output, count, 0, SIZE_MAX - 7}}};
}

static double speed_of(enum iccl_codec_id codec, infinicclDataType_t type, int column)
{
    const struct iccl_kernel_call call = describe(codec, type, column);
    const size_t bytes = count * iccl_type_size(type);
    const uint64_t start = iccl_now();
    for (int i = 0; i < LAUNCHES; i++)
        MUST(column == COPY ? gpu->ops->copy(gpu, output, input, bytes, ICCL_ON_DEVICE, stream)
                            : gpu->ops->launch(gpu, &call, stream));
    MUST(gpu->ops->stream_synchronize(gpu, stream));
    return LAUNCHES * (double)bytes / (double)(iccl_now() - start);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_row(enum iccl_codec_id codec, infinicclDataType_t type)
{
    double speeds[COLUMNS][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        for (int column = 0; column < COLUMNS; column++)
            speeds[column][batch] = speed_of(codec, type, column);
    if (words[1])
        errx(EXIT_FAILURE, "%s has refused its own frames", iccl_codec_names[codec]);
    printf("| `%s` | %s | %.2f |", iccl_codec_names[codec], iccl_type_name(type),
           (double)(count * iccl_type_size(type)) / (double)words[0]);
    for (int column = 0; column < COLUMNS; column++) {
        qsort(speeds[column], BATCHES, sizeof(double), compare);
        printf(" %.4g |", speeds[column][BATCHES / 2]);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    static const enum iccl_codec_id codecs[] = {ICCL_CODEC_INT8, ICCL_CODEC_INT4, ICCL_CODEC_ABS,
                                                ICCL_CODEC_EXPONENT};
    if (argc > 1)
        count = strtoull(argv[1], NULL, 10);
    open_gpu();
    const size_t bytes = iccl_message_capacity(infinicclFloat32, count);
    char *host = allocate(false, bytes);
    char **buffers[] = {&input, &output, &message, &workspace};
    for (size_t i = 0; i < ICCL_LENGTH(buffers); i++)
        *buffers[i] = allocate(true, bytes);
    words = (uint64_t *)allocate(false, 2 * sizeof *words);
    words[1] = 0;
    printf("GB/s of %zu elements:\n\n| Codec | Type | Ratio | Copy | Encode | Decode | Decode and "
           "reduce | Plain reduction |\n|---|---|--:|--:|--:|--:|--:|--:|\n",
           count);
    uint64_t seed = 1;
    for (infinicclDataType_t type = infinicclBFloat16; type <= infinicclFloat32; type++) {
        for (size_t i = 0; i < count; i++)
            reference_store(type, host, i, shape_element(type, SMOOTH, i, &seed));
        copy(input, host, count * iccl_type_size(type), ICCL_TO_DEVICE);
        for (size_t i = 0; i < ICCL_LENGTH(codecs); i++)
            print_row(codecs[i], type);
    }
    return 0;
}
