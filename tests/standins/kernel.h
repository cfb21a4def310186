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
    bool blocking;
    pthread_t maker;
    _Atomic enum outcome outcome;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t launched, finished; /* a communicator's kernels run in order, whatever their streams */
    int users;                 /* launches that are under way, and graphs */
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
enum outcome kernel_launch(const struct operation *operations, int count);

void comm_enter(struct comm *comm);
void comm_leave(struct comm *comm);
/* Waits until it has no user, and all its kernels have run. */
void comm_drain(struct comm *comm);

#endif
