/* One end of a message, from its contents to its verdict. */
#include <stdio.h>

#include "tests/conformance/conformance.h"

static int source(const struct message *message)
{
    return message->sending ? message->self->rank : message->peer;
}

static int target(const struct message *message)
{
    return message->sending ? message->peer : message->self->rank;
}

void message_prepare(struct message *message, uint64_t seed, size_t bytes)
{
    uint64_t bits = mix(mix(seed, source(message) * MOST_RANKS + target(message)), message->number);
    infinicclDataType_t type = reference_type_at(bits % REFERENCE_TYPES);
    size_t size = reference_types[type].size, count = message->count = bytes / size;
    uint64_t pattern[PERIOD];
    for (size_t i = 0; i < PERIOD && i < count; i++)
        pattern[i] = reference_random(&bits) >> (64 - 8 * size);

    struct buffer *buffer = &message->buffer;
    buffer_create(buffer, message->self, type, count, mix(bits, message->sending) % 8 * size);
    if (message->sending)
        buffer_paint(buffer, 0, count, pattern);
    buffer_upload(buffer);
    if (!message->sending)
        buffer_paint(buffer, 0, count, pattern);
}

void message_start(const struct message *message)
{
    const struct rank *self = message->self;
    size_t count = message->count;
    void *data = count ? message->buffer.data : NULL;
    infinicclDataType_t type = message->buffer.type;
    if (message->sending)
        MUST(self, infinicclSend(data, count, type, message->peer, self->comm, NULL));
    else
        MUST(self, infinicclRecv(data, count, type, message->peer, self->comm, NULL));
}

void message_finish(struct message *message)
{
    char what[80];
    snprintf(what, sizeof what, "message %d from rank %d to rank %d", message->number,
             source(message), target(message));
    buffer_finish(&message->buffer, (struct tolerance){0}, what);
}
