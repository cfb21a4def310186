#include "tools/intercept/nccl/call.h"

#include "backends/vendor/vendors.h"

static void read_type(struct iccl_nccl_call *call, unsigned type)
{
    static const infinicclDataType_t types[] = {[ICCL_NCCL_INT8] = infinicclInt8,
                                                [ICCL_NCCL_UINT8] = infinicclUInt8,
                                                [ICCL_NCCL_INT32] = infinicclInt32,
                                                [ICCL_NCCL_UINT32] = infinicclUInt32,
                                                [ICCL_NCCL_INT64] = infinicclInt64,
                                                [ICCL_NCCL_UINT64] = infinicclUInt64,
                                                [ICCL_NCCL_FLOAT16] = infinicclFloat16,
                                                [ICCL_NCCL_FLOAT32] = infinicclFloat32,
                                                [ICCL_NCCL_FLOAT64] = infinicclFloat64,
                                                [ICCL_NCCL_BFLOAT16] = infinicclBFloat16,
                                                infinicclFloat8e4m3,
                                                infinicclFloat8e5m2};
    if ((call->has_type = type < ICCL_LENGTH(types)))
        call->type = types[type];
}

static bool has_launch_event(const struct iccl_nccl_call_config *config)
{
    return config && config->size >= sizeof *config && config->launch_event;
}

void iccl_nccl_call_read(struct iccl_nccl_call *call, const char *pattern)
{
    for (const iccl_word *word = call->words; *pattern; pattern++, word++) {
        void *pointer = (void *)*word; /* NOLINT(performance-no-int-to-ptr) */
        switch (*pattern) {
        case 's':
            call->send = pointer;
            break;
        case 'r':
            call->recv = pointer;
            break;
        case 'b':
            call->send = call->recv = pointer;
            break;
        case 'n':
            call->count = *word;
            break;
        case 't':
            read_type(call, (unsigned)*word);
            break;
        case 'o':
            call->op = (unsigned)*word;
            break;
        case 'p':
            call->root = (int)*word;
            break;
        case 'c':
            call->comm = pointer;
            break;
        case 'q':
            call->stream = pointer;
            break;
        case 'k':
            call->config_word = (int)(word - call->words);
            call->has_launch_event = has_launch_event(pointer);
            break;
        default:
            break;
        }
    }
}

infinicclResult_t iccl_nccl_call_run(const struct iccl_nccl_call *call, infinicclComm_t comm)
{
#define RUN(name, ...) \
    iccl_ours.infiniccl##name(call->send, call->recv, call->count, call->type, __VA_ARGS__, stream)
    void *stream = call->stream;
    switch (call->kind) {
    case ICCL_ALL_REDUCE:
        return RUN(AllReduce, call->op, comm);
    case ICCL_REDUCE:
        return RUN(Reduce, call->op, call->root, comm);
    case ICCL_REDUCE_SCATTER:
        return RUN(ReduceScatter, call->op, comm);
    case ICCL_BROADCAST:
        return RUN(Broadcast, call->root, comm);
    case ICCL_ALL_GATHER:
        return RUN(AllGather, comm);
    case ICCL_GATHER:
        return RUN(Gather, call->root, comm);
    case ICCL_SCATTER:
        return RUN(Scatter, call->root, comm);
    default:
        return RUN(AllToAll, comm);
    }
}
