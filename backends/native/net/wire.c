#include "backends/native/net/wire.h"

#include <string.h>

#include "common/util/types.h"

static bool is_fragment(const struct iccl_wire_header *header)
{
    size_t bytes = header->bytes ? header->bytes : header->length;
    if (header->bytes && (header->length >= bytes || !iccl_type_is_valid(header->element) ||
                          bytes % iccl_type_size(header->element)))
        return false;
    return bytes <= ICCL_WIRE_FRAGMENT_BYTES &&
           (header->flags & ICCL_WIRE_LAST || (bytes && bytes % 16 == 0));
}

static bool is_report(const struct iccl_wire_header *header, const void *body, int size)
{
    struct iccl_status_report report;
    if (!body || header->length != sizeof report)
        return false;
    memcpy(&report, body, sizeof report);
    return report.blocker >= 0 && report.blocker < size && report.lost >= -1 && report.lost < size;
}

static bool is_alarm(const struct iccl_wire_header *header, const char *body)
{
    const uint64_t error = header->number;
    return error != infinicclSuccess && error != infinicclInProgress &&
           error < infinicclNumResults && body && header->length &&
           header->length <= ICCL_MESSAGE_MAX && !body[header->length - 1];
}

bool iccl_wire_is_question(const struct iccl_wire_header *header, const void *body)
{
    return header->type == ICCL_WIRE_ASK && body &&
           header->length == sizeof(struct iccl_wire_question);
}

bool iccl_wire_is_sound(const struct iccl_wire_header *header, const void *body, int rank, int size)
{
    if (header->source < 0 || header->source >= size || header->source == rank ||
        header->lane >= ICCL_WIRE_LANES)
        return false;
    switch (header->type) {
    case ICCL_WIRE_DATA:
        return is_fragment(header);
    case ICCL_WIRE_PACE:
        return header->bytes && !header->length;
    case ICCL_WIRE_ASK:
        return iccl_wire_is_question(header, body);
    case ICCL_WIRE_ANSWER:
        return is_report(header, body, size);
    case ICCL_WIRE_ALARM:
        return is_alarm(header, body);
    default:
        return header->type < ICCL_WIRE_TYPES && !header->length;
    }
}
