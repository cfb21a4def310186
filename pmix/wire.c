#include "pmix/wire.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

/* The last byte is the version of everything in this file. */
static const unsigned char magic[4] = {0xcc, 'i', 'l', 1};

enum { LENGTH_BYTES = 4, CHECKSUM_BYTES = 4 };
enum { CHECKSUM_AT = INFINICCL_UNIQUE_ID_BYTES - CHECKSUM_BYTES };

_Static_assert(sizeof magic + sizeof(struct iccl_keys) + 12 + ICCL_ID_ADDRESS_BYTES == CHECKSUM_AT,
               "the fields fill the id");

static void put(unsigned char **at, const void *data, size_t bytes)
{
    if (bytes)
        memcpy(*at, data, bytes);
    *at += bytes;
}

static void take(const unsigned char **at, void *data, size_t bytes)
{
    memcpy(data, *at, bytes);
    *at += bytes;
}

static void put_number(unsigned char **at, uint64_t number, int bytes)
{
    for (int i = 0; i < bytes; i++)
        *(*at)++ = (unsigned char)(number >> 8 * i);
}

static uint64_t take_number(const unsigned char **at, int bytes)
{
    uint64_t number = 0;
    for (int i = 0; i < bytes; i++)
        number |= (uint64_t)(*at)[i] << 8 * i;
    *at += bytes;
    return number;
}

/* Keeps a damaged id from sending us to addresses that nobody offered. */
static uint32_t checksum(const infinicclUniqueId *bytes)
{
    uint64_t hash = iccl_hash(ICCL_HASH_SEED, bytes, CHECKSUM_AT);
    return (uint32_t)(hash ^ hash >> 32);
}

void iccl_id_encode(const struct iccl_id *id, infinicclUniqueId *bytes)
{
    memset(bytes, 0, sizeof *bytes);
    unsigned char *at = (unsigned char *)bytes;
    put(&at, magic, sizeof magic);
    put(&at, &id->keys, sizeof id->keys);
    put_number(&at, id->place, 8);
    put_number(&at, id->port, 2);
    put_number(&at, id->count4, 1);
    put_number(&at, id->count6, 1);
    put(&at, id->v4, id->count4 * sizeof *id->v4);
    put(&at, id->v6, id->count6 * sizeof *id->v6);
    at = (unsigned char *)bytes + CHECKSUM_AT;
    put_number(&at, checksum(bytes), CHECKSUM_BYTES);
}

infinicclResult_t iccl_id_decode(const infinicclUniqueId *bytes, struct iccl_id *id)
{
    const unsigned char *at = (const unsigned char *)bytes, *sum = at + CHECKSUM_AT;
    if (memcmp(at, magic, sizeof magic - 1) != 0)
        return iccl_fail(infinicclInvalidArgument,
                         "this is not a unique id; pass what infinicclGetUniqueId gave");
    if (at[sizeof magic - 1] != magic[sizeof magic - 1])
        return iccl_fail(infinicclInvalidArgument,
                         "the unique id is from another version of this library; use one version "
                         "on all ranks");
    at += sizeof magic;
    take(&at, &id->keys, sizeof id->keys);
    id->place = take_number(&at, 8);
    id->port = (uint16_t)take_number(&at, 2);
    id->count4 = take_number(&at, 1);
    id->count6 = take_number(&at, 1);
    size_t bytes4 = id->count4 * sizeof *id->v4, bytes6 = id->count6 * sizeof *id->v6;
    if (bytes4 + bytes6 > ICCL_ID_ADDRESS_BYTES ||
        take_number(&sum, CHECKSUM_BYTES) != checksum(bytes))
        return iccl_fail(infinicclInvalidArgument,
                         "the unique id is damaged; copy all %d bytes of it, and not as a string",
                         INFINICCL_UNIQUE_ID_BYTES);
    take(&at, id->v4, bytes4);
    take(&at, id->v6, bytes6);
    return infinicclSuccess;
}

void iccl_greeting_encode(const struct iccl_keys *keys, bool idle, unsigned char *bytes)
{
    put(&bytes, idle ? (const void *)"idle" : magic, sizeof magic);
    put(&bytes, keys->token, sizeof keys->token);
}

void iccl_hello_encode(const struct iccl_keys *keys, const struct iccl_hello *hello,
                       unsigned char *bytes)
{
    memset(bytes, 0, ICCL_HELLO_BYTES);
    put(&bytes, keys->secret, sizeof keys->secret);
    put_number(&bytes, (uint64_t)hello->rank, 4);
    put_number(&bytes, (uint64_t)hello->size, 4);
    put_number(&bytes, hello->process, 8);
    put(&bytes, hello->node, strlen(hello->node));
}

bool iccl_hello_decode(const struct iccl_keys *keys, const unsigned char *bytes,
                       struct iccl_hello *hello)
{
    /* No early exit: the time taken must not tell how much of a guess was right. */
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof keys->secret; i++)
        difference |= *bytes++ ^ keys->secret[i];
    uint64_t rank = take_number(&bytes, 4), size = take_number(&bytes, 4);
    if (difference || rank >= size || size > ICCL_RANKS_MAX)
        return false;
    hello->rank = (int)rank;
    hello->size = (int)size;
    hello->process = take_number(&bytes, 8);
    take(&bytes, hello->node, sizeof hello->node);
    return hello->node[ICCL_NODE_MAX - 1] == '\0';
}

void iccl_header_encode(struct iccl_header header, unsigned char *bytes)
{
    put_number(&bytes, header.kind, 4);
    put_number(&bytes, header.value, 8);
    put_number(&bytes, header.bytes, 8);
}

bool iccl_header_decode(const unsigned char *bytes, int size, struct iccl_header *header)
{
    uint64_t kind = take_number(&bytes, 4), value = take_number(&bytes, 8);
    uint64_t length = take_number(&bytes, 8);
    *header = (struct iccl_header){(enum iccl_frame_kind)kind, value, length};
    switch (kind) {
    case ICCL_FRAME_BLOB:
        return length <= ICCL_BLOB_LIMIT;
    case ICCL_FRAME_RECEIVED:
    case ICCL_FRAME_GIVE_UP:
    case ICCL_FRAME_ADMITTED:
        return length == 0;
    case ICCL_FRAME_RESULT:
        return length <= (uint64_t)size * (LENGTH_BYTES + ICCL_BLOB_LIMIT);
    case ICCL_FRAME_ERROR:
        return length < ICCL_MESSAGE_MAX && value != infinicclSuccess &&
               value < infinicclNumResults;
    default:
        return false;
    }
}

unsigned char *iccl_result_encode(const struct iccl_blob *blobs, int size, size_t *bytes)
{
    size_t body = 0;
    for (int rank = 0; rank < size; rank++)
        body += LENGTH_BYTES + blobs[rank].bytes;
    *bytes = ICCL_HEADER_BYTES + body;
    unsigned char *frame = malloc(*bytes);
    if (!frame)
        return NULL;
    iccl_header_encode((struct iccl_header){ICCL_FRAME_RESULT, 0, body}, frame);
    unsigned char *at = frame + ICCL_HEADER_BYTES;
    for (int rank = 0; rank < size; rank++) {
        put_number(&at, blobs[rank].bytes, LENGTH_BYTES);
        put(&at, blobs[rank].data, blobs[rank].bytes);
    }
    return frame;
}

static bool split(struct iccl_blob body, int size, struct iccl_blob *blobs)
{
    const unsigned char *at = body.data, *end = at + body.bytes;
    for (int rank = 0; rank < size; rank++) {
        if (end - at < LENGTH_BYTES)
            return false;
        size_t bytes = take_number(&at, LENGTH_BYTES);
        if (bytes > (size_t)(end - at))
            return false;
        blobs[rank] = (struct iccl_blob){at, bytes};
        at += bytes;
    }
    return at == end;
}

infinicclResult_t iccl_result_decode(struct iccl_blob body, int size, struct iccl_blob **all)
{
    *all = NULL;
    struct iccl_blob *blobs = calloc((size_t)size, sizeof *blobs);
    if (!blobs)
        return iccl_fail_memory();
    infinicclResult_t result =
        split(body, size, blobs)
            ? iccl_blobs_copy(blobs, size, all)
            : iccl_fail(infinicclRemoteError, "the rendezvous sent a malformed result");
    free(blobs);
    return result;
}
