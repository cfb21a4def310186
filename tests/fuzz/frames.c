/*
 * The decoders. An input is a codec, a type, a count and a code. Its checksum is made right, as
 * otherwise next to nothing would get past that.
 */
#include <string.h>

#include "common/util/types.h"
#include "config.h"
#include "devices/cpu/codecs/codec.h"
#include "devices/cpu/codecs/frame.h"
#include "tests/fuzz/fuzz.h"

/* The second gives samples of the strong form. */
static const char *const settings[] = {
    "abs:1",    "abs:1", "int8", "int4", "exponent",
#ifdef HAVE_ZSTD
    "lossless",
#endif
#ifdef HAVE_ZFP
    "zfp:1",
#endif
};

struct head {
    uint8_t codec, type;
    uint16_t count;
};

#define COUNT_MAX 1100

static struct iccl_codec *codec_at(size_t index)
{
    static struct iccl_codec *codecs[ICCL_LENGTH(settings)];
    FUZZ_REQUIRE(codecs[index] ||
                 iccl_codec_open(settings[index], &codecs[index]) == infinicclSuccess);
    return codecs[index];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct head head;
    if (size < sizeof head)
        return 0;
    memcpy(&head, data, sizeof head);
    size_t index = head.codec % ICCL_LENGTH(settings), count = head.count % (COUNT_MAX + 1);
    infinicclDataType_t type = iccl_type_at(head.type % ICCL_TYPES);
    size_t code_bytes = size - sizeof head, bytes = count * iccl_type_size(type);
    struct iccl_compress compress;
    iccl_compress_parse(settings[index], &compress);

    uint8_t *frame = malloc(ICCL_FRAME_HEAD + code_bytes);
    uint8_t *first = calloc(bytes + 1, 1), *second = malloc(bytes + 1);
    FUZZ_REQUIRE(frame && first && second);
    memset(second, 0xff, bytes + 1);
    uint64_t checksum =
        iccl_frame_checksum(compress.id, type, count, data + sizeof head, code_bytes);
    memcpy(frame, &checksum, sizeof checksum);
    memcpy(frame + ICCL_FRAME_HEAD, data + sizeof head, code_bytes);

    struct iccl_codec *codec = codec_at(index);
    size = ICCL_FRAME_HEAD + code_bytes;
    infinicclResult_t result = iccl_codec_decode(codec, type, frame, size, first, count);
    FUZZ_REQUIRE(result == infinicclSuccess || result == infinicclRemoteError);
    /* What is accepted sets every element, and nothing else. */
    if (result == infinicclSuccess) {
        FUZZ_REQUIRE(iccl_codec_decode(codec, type, frame, size, second, count) == result);
        FUZZ_REQUIRE(memcmp(first, second, bytes) == 0);
    }
    FUZZ_REQUIRE(first[bytes] == 0 && second[bytes] == 0xff);
    free(frame);
    free(first);
    free(second);
    return 0;
}

#define SAMPLES (4 * ICCL_LENGTH(settings))

/* Values that rise slowly from 1, with some NaNs near the end. Returns the input's size. */
static size_t write_sample(size_t index, uint8_t *data)
{
    static const uint64_t ones[] = {0x3c00, 0x3f80, 0x3f800000, 0x3ff0000000000000};
    struct head head = {index / 4, infinicclFloat16 + index % 4,
                        index < 4 || index == 6 ? COUNT_MAX : 290};
    size_t size = iccl_type_size(head.type);
    uint8_t values[COUNT_MAX * sizeof(double)], frame[sizeof values];
    for (size_t i = 0; i < head.count; i++) {
        uint64_t bits = i > 260 && i % 16 < 3 ? ~(i / 64 % 2 * i % 4)
                                              : ones[index % 4] + (i / 8 << (size * 8 - 16));
        memcpy(values + i * size, &bits, size);
    }
    iccl_codec_set_form(codec_at(head.codec), head.codec == 1 ? ICCL_FORM_STRONG : ICCL_FORM_FAST);
    size_t bytes =
        iccl_codec_encode(codec_at(head.codec), head.type, values, head.count, 0.05, frame);
    FUZZ_REQUIRE(bytes > ICCL_FRAME_HEAD && bytes <= FUZZ_INPUT_MAX);
    memcpy(data, &head, sizeof head);
    memcpy(data + sizeof head, frame + ICCL_FRAME_HEAD, bytes - ICCL_FRAME_HEAD);
    return sizeof head + bytes - ICCL_FRAME_HEAD;
}

size_t fuzz_sample(size_t index, uint8_t *data)
{
    static uint8_t samples[SAMPLES][FUZZ_INPUT_MAX];
    static size_t sizes[SAMPLES];
    if (index >= SAMPLES)
        return 0;
    if (!sizes[index])
        sizes[index] = write_sample(index, samples[index]);
    memcpy(data, samples[index], sizes[index]);
    return sizes[index];
}
