/*
 * The rendezvous' decoders. The first byte picks one. Whatever it accepts must be in range and
 * must encode to the same bytes again.
 */
#include <string.h>

#include "pmix/wire.h"
#include "tests/fuzz/fuzz.h"

enum { ID, HELLO, HEADER, RESULT, PARSERS };
enum { RANKS = 3 };

static const struct iccl_keys keys = {"a token", "and the secret."};

static void check_id(const uint8_t *data)
{
    infinicclUniqueId bytes, again;
    struct iccl_id id;
    memcpy(&bytes, data, sizeof bytes);
    if (iccl_id_decode(&bytes, &id) != infinicclSuccess)
        return;
    size_t used = id.count4 * sizeof *id.v4 + id.count6 * sizeof *id.v6;
    FUZZ_REQUIRE(used <= ICCL_ID_ADDRESS_BYTES);
    iccl_id_encode(&id, &again);
    /* Padding and the 4-byte checksum over it may differ. */
    FUZZ_REQUIRE(memcmp(&bytes, &again, sizeof bytes - 4 - ICCL_ID_ADDRESS_BYTES + used) == 0);
}

static void check_hello(const uint8_t *data)
{
    struct iccl_hello hello;
    unsigned char again[ICCL_HELLO_BYTES];
    if (!iccl_hello_decode(&keys, data, &hello))
        return;
    FUZZ_REQUIRE(0 <= hello.rank && hello.rank < hello.size && hello.size <= ICCL_RANKS_MAX);
    size_t name = strnlen(hello.node, ICCL_NODE_MAX);
    FUZZ_REQUIRE(name < ICCL_NODE_MAX);
    iccl_hello_encode(&keys, &hello, again);
    FUZZ_REQUIRE(memcmp(data, again, ICCL_HELLO_BYTES - ICCL_NODE_MAX + name) == 0);
}

static void check_header(const uint8_t *data)
{
    struct iccl_header header;
    unsigned char again[ICCL_HEADER_BYTES];
    if (!iccl_header_decode(data, RANKS, &header))
        return;
    FUZZ_REQUIRE(header.bytes <= (header.kind == ICCL_FRAME_RESULT ? RANKS * (ICCL_BLOB_LIMIT + 4)
                                                                   : ICCL_BLOB_LIMIT));
    if (header.kind == ICCL_FRAME_ERROR)
        FUZZ_REQUIRE(header.value > infinicclSuccess && header.value < infinicclNumResults);
    iccl_header_encode(header, again);
    FUZZ_REQUIRE(memcmp(data, again, sizeof again) == 0);
}

static void check_result(const uint8_t *data, size_t size)
{
    struct iccl_blob *all;
    if (iccl_result_decode((struct iccl_blob){data, size}, RANKS, &all) != infinicclSuccess) {
        FUZZ_REQUIRE(!all);
        return;
    }
    size_t bytes;
    unsigned char *again = iccl_result_encode(all, RANKS, &bytes);
    FUZZ_REQUIRE(again && bytes == ICCL_HEADER_BYTES + size);
    FUZZ_REQUIRE(memcmp(data, again + ICCL_HEADER_BYTES, size) == 0);
    free(again);
    free(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size-- == 0)
        return 0;
    int parser = *data++ % PARSERS;
    /* Records of a fixed size come from the end, so that a read past them is seen. */
    if (parser == ID && size >= INFINICCL_UNIQUE_ID_BYTES)
        check_id(data + size - INFINICCL_UNIQUE_ID_BYTES);
    if (parser == HELLO && size >= ICCL_HELLO_BYTES)
        check_hello(data + size - ICCL_HELLO_BYTES);
    if (parser == HEADER && size >= ICCL_HEADER_BYTES)
        check_header(data + size - ICCL_HEADER_BYTES);
    if (parser == RESULT)
        check_result(data, size);
    return 0;
}

static size_t sample_result(uint8_t *data)
{
    const struct iccl_blob blobs[RANKS] = {{"first", 5}, {NULL, 0}, {"third", 6}};
    size_t bytes;
    unsigned char *frame = iccl_result_encode(blobs, RANKS, &bytes);
    FUZZ_REQUIRE(frame);
    memcpy(data, frame + ICCL_HEADER_BYTES, bytes - ICCL_HEADER_BYTES);
    free(frame);
    return bytes - ICCL_HEADER_BYTES;
}

size_t fuzz_sample(size_t index, uint8_t *data)
{
    static const struct iccl_header headers[] = {{ICCL_FRAME_BLOB, 0, ICCL_BLOB_LIMIT},
                                                 {ICCL_FRAME_RESULT, 0, 99},
                                                 {ICCL_FRAME_GIVE_UP, ICCL_SECOND, 0},
                                                 {ICCL_FRAME_ERROR, infinicclRemoteError, 40}};
    switch (index) {
    case 0:
        *data++ = ID;
        iccl_id_encode(&(struct iccl_id){.keys = keys, .port = 4000, .count4 = 5, .count6 = 4},
                       (infinicclUniqueId *)data);
        return 1 + INFINICCL_UNIQUE_ID_BYTES;
    case 1:
        *data++ = HELLO;
        iccl_hello_encode(&keys, &(struct iccl_hello){2, RANKS, 77, "node-17"}, data);
        return 1 + ICCL_HELLO_BYTES;
    case 2:
        *data++ = RESULT;
        return 1 + sample_result(data);
    default:
        if (index - 3 >= ICCL_LENGTH(headers))
            return 0;
        *data++ = HEADER;
        iccl_header_encode(headers[index - 3], data);
        return 1 + ICCL_HEADER_BYTES;
    }
}
