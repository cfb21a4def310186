/* One of the program's calls that move data. */
#ifndef ICCL_INTERCEPT_NCCL_CALL_H
#define ICCL_INTERCEPT_NCCL_CALL_H

#include "common/util/signature.h"
#include "tools/intercept/nccl/libraries.h"

struct iccl_nccl_call {
    const struct iccl_nccl_function *function;
    iccl_word words[ICCL_NCCL_MOST_WORDS];
    enum iccl_kind kind;
    const void *send;
    void *recv, *comm, *stream;
    size_t count;
    infinicclDataType_t type; /* only with has_type */
    bool has_type;
    unsigned op; /* ours, or from infinicclNumOps on one that the program has made */
    int root;
    int config_word; /* its index; 0 if the function takes none */
    bool has_launch_event;
};

/* Fills in the rest from the first three fields. calls.h explains the pattern. */
void iccl_nccl_call_read(struct iccl_nccl_call *call, const char *pattern);

static inline size_t iccl_nccl_call_bytes(const struct iccl_nccl_call *call)
{
    return call->has_type ? call->count * iccl_type_size(call->type) : 0;
}

/* Makes the same call of libinfiniccl. */
infinicclResult_t iccl_nccl_call_run(const struct iccl_nccl_call *call, infinicclComm_t comm);

#endif
