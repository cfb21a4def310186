#include "common/util/signature.h"

#include <inttypes.h>

#include "common/util/text.h"
#include "common/util/types.h"

const char *const iccl_kind_names[ICCL_KINDS] = {
    "Barrier", "AllReduce", "Reduce",   "Broadcast", "ReduceScatter", "AllGather",
    "Gather",  "Scatter",   "AllToAll", "Send",      "Recv"};

struct iccl_signature_text iccl_signature_name(const struct iccl_signature *signature)
{
    enum iccl_kind kind = iccl_signature_kind(signature);
    struct iccl_signature_text out = {""};
    iccl_text_append(out.text, sizeof out.text, "%s%s",
                     kind < ICCL_KINDS ? iccl_kind_names[kind] : "?",
                     iccl_signature_varies(signature) ? "V" : "");
    if (iccl_kind_is_collective(kind))
        iccl_text_append(out.text, sizeof out.text, " #%" PRIu32, signature->sequence);
    return out;
}

struct iccl_signature_text iccl_signature_text(const struct iccl_signature *signature)
{
    enum iccl_kind kind = iccl_signature_kind(signature);
    infinicclDataType_t type = iccl_signature_type(signature);
    struct iccl_signature_text out = iccl_signature_name(signature);
    const size_t room = sizeof out.text;
    if (kind == ICCL_BARRIER || !iccl_type_is_valid(type))
        return out;
    if (!iccl_signature_varies(signature))
        iccl_text_append(out.text, room, " (%" PRIu64 " x ",
                         signature->count & ICCL_SIGNATURE_COUNT);
    else if (kind != ICCL_ALL_TO_ALL)
        iccl_text_append(out.text, room, " (counts with hash %016" PRIx64 ", ", signature->count);
    else
        iccl_text_append(out.text, room, " (");
    iccl_text_append(out.text, room, "%s", iccl_type_name(type));
    if (iccl_kind_reduces(kind))
        iccl_text_append(out.text, room, ", %s", iccl_op_name(iccl_signature_op(signature)));
    if (iccl_kind_has_root(kind))
        iccl_text_append(out.text, room, ", root %d", iccl_signature_root(signature));
    else if (!iccl_kind_is_collective(kind))
        iccl_text_append(out.text, room, ", peer %d", iccl_signature_root(signature));
    iccl_text_append(out.text, room, ")");
    return out;
}
