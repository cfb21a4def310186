#include "backends/native/ucx/wire.h"

#include <string.h>

#include "common/util/types.h"

static bool is_fragment(const struct iccl_wire_message *message,
                        const struct iccl_wire_header *header)
{
    size_t bytes = header->bytes ? header->bytes : message->body_bytes;
    if (header->bytes && (message->body_bytes >= bytes || header->element >= infinicclNumTypes ||
                          bytes % iccl_type_size(header->element)))
        return false;
    return bytes <= ICCL_WIRE_FRAGMENT_BYTES && (header->last || (bytes && bytes % 16 == 0));
}

static bool is_report(const struct iccl_wire_message *message, int size)
{
    struct iccl_status_report report;
    if (!message->body || message->body_bytes != sizeof report)
        return false;
    memcpy(&report, message->body, sizeof report);
    return report.blocker >= 0 && report.blocker < size && report.lost >= -1 && report.lost < size;
}

static bool is_alarm(const struct iccl_wire_message *message, uint64_t error)
{
    return error != infinicclSuccess && error != infinicclInProgress &&
           error < infinicclNumResults && message->body && message->body_bytes &&
           message->body_bytes <= ICCL_MESSAGE_MAX &&
           !((const char *)message->body)[message->body_bytes - 1];
}

bool iccl_wire_read_question(const struct iccl_wire_message *message,
                             struct iccl_wire_question *question)
{
    const uint8_t *header = message->header;
    if (message->header_bytes != sizeof(struct iccl_wire_header) ||
        header[offsetof(struct iccl_wire_header, type)] != ICCL_WIRE_ASK || !message->body ||
        message->body_bytes != sizeof *question)
        return false;
    memcpy(question, message->body, sizeof *question);
    return true;
}

bool iccl_wire_read(const struct iccl_wire_message *message, uint64_t key, int rank, int size,
                    struct iccl_wire_header *header)
{
    if (message->header_bytes != sizeof *header)
        return false;
    memcpy(header, message->header, sizeof *header);
    if (header->key != key || header->source < 0 || header->source >= size ||
        header->source == rank || header->lane >= ICCL_WIRE_LANES)
        return false;
    switch (header->type) {
    case ICCL_WIRE_DATA:
        return is_fragment(message, header);
    case ICCL_WIRE_PACE:
        return header->bytes && !message->body_bytes;
    case ICCL_WIRE_CREDIT:
    case ICCL_WIRE_LEFT:
        return !message->body_bytes;
    case ICCL_WIRE_ASK:
        return iccl_wire_read_question(message, &(struct iccl_wire_question){0});
    case ICCL_WIRE_ANSWER:
        return is_report(message, size);
    case ICCL_WIRE_ALARM:
        return is_alarm(message, header->number);
    default:
        return false;
    }
}
