/* What a stand-in collective library runs on a stream. */
#ifndef ICCL_TESTS_STANDIN_KERNEL_H
#define ICCL_TESTS_STANDIN_KERNEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "infiniccl/infiniccl.h"
#include "tests/standins/fabric.h"

enum kind { ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, SEND, RECV };

struct comm {
    struct fabric *fabric;
    int rank, size, device;
    _Atomic enum outcome outcome;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t launched, finished; /* a communicator's kernels run in order, whatever their streams */
};

struct operation {
    struct comm *comm;
    void *stream;
    enum kind kind;
    const char *send; /* as the host reaches them; NULL if unused */
    char *recv;
    size_t count;
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int root; /* or the peer */
};

/* Launches operations of one communicator as one kernel, in which they run side by side. */
void kernel_launch(const struct operation *operations, int count);
/* Waits for all that were launched. */
void kernel_drain(struct comm *comm);

#endif
