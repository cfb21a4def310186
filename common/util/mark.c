#include "common/util/mark.h"

#include <inttypes.h>

#include "common/util/text.h"
#include "common/util/types.h"

static bool varies(const struct iccl_mark *mark)
{
    return mark->what >> 4 & 1;
}

struct iccl_mark_text iccl_mark_name(const struct iccl_mark *mark)
{
    static const char *const names[ICCL_KINDS] = {
        "Barrier", "AllReduce", "Reduce",   "Broadcast", "ReduceScatter", "AllGather",
        "Gather",  "Scatter",   "AllToAll", "Send",      "Recv"};
    enum iccl_kind kind = iccl_mark_kind(mark);
    struct iccl_mark_text out = {""};
    iccl_text_append(out.text, sizeof out.text, "%s%s", kind < ICCL_KINDS ? names[kind] : "?",
                     varies(mark) ? "V" : "");
    if (iccl_kind_is_collective(kind))
        iccl_text_append(out.text, sizeof out.text, " #%" PRIu32, mark->sequence);
    return out;
}

struct iccl_mark_text iccl_mark_text(const struct iccl_mark *mark)
{
    enum iccl_kind kind = iccl_mark_kind(mark);
    unsigned type = mark->what >> 5 & 15, op = mark->what >> 9 & 7;
    struct iccl_mark_text out = iccl_mark_name(mark);
    const size_t room = sizeof out.text;
    if (kind == ICCL_BARRIER || type >= infinicclNumTypes || op >= infinicclNumOps)
        return out;
    if (!varies(mark))
        iccl_text_append(out.text, room, " (%" PRIu64 " x ", mark->count);
    else if (kind != ICCL_ALL_TO_ALL)
        iccl_text_append(out.text, room, " (counts with hash %016" PRIx64 ", ", mark->count);
    else
        iccl_text_append(out.text, room, " (");
    iccl_text_append(out.text, room, "%s", iccl_type_name(type));
    if (iccl_kind_reduces(kind))
        iccl_text_append(out.text, room, ", %s", iccl_op_name(op));
    if (iccl_kind_has_root(kind))
        iccl_text_append(out.text, room, ", root %d", iccl_mark_root(mark));
    else if (!iccl_kind_is_collective(kind))
        iccl_text_append(out.text, room, ", peer %d", iccl_mark_root(mark));
    iccl_text_append(out.text, room, ")");
    return out;
}
