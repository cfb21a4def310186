/*
 * What we know of one of the program's communicators, and ours behind it. A link begins with the
 * communicator's first transfer, however that was made. The program's handle stays NCCL's own.
 */
#ifndef ICCL_INTERCEPT_NCCL_LINK_H
#define ICCL_INTERCEPT_NCCL_LINK_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/util/error.h"
#include "tools/intercept/nccl/libraries.h"

enum iccl_nccl_link_state {
    ICCL_LINK_NEW,
    ICCL_LINK_CONNECTING,
    ICCL_LINK_ROUTED,
    ICCL_LINK_DECLINED, /* NCCL keeps all its calls */
    ICCL_LINK_FAILED,
};

struct iccl_nccl_link {
    void *nccl;
    int rank, size, device;
    _Atomic enum iccl_nccl_link_state state;
    /* These are complete before the state that they belong to. */
    infinicclComm_t ours;
    infinicclResult_t error;
    char message[ICCL_MESSAGE_MAX];

    size_t turn;             /* its place among the links that a group connects */
    void *_Atomic scratch;   /* device memory, which only the end may free, as that waits */
    atomic_bool calls_roll;  /* a thread of ours uses `nccl` */
    atomic_bool ended;       /* by the program */
    pthread_mutex_t lock;    /* for changes of state, and for asking NCCL about errors */
    pthread_mutex_t calling; /* held in a call of NCCL that the program does not know of */
    atomic_int users;
    LIST_ENTRY(iccl_nccl_link) entry;

    bool aborts, has_ender;
    pthread_t ender;
    struct iccl_nccl_link *next_ending; /* for the caller */
};

/* NULL if it has none. The caller becomes a user. */
struct iccl_nccl_link *iccl_nccl_link_find(void *nccl);
/* The same, but makes one. Returns NCCL's code. */
int iccl_nccl_link_get(void *nccl, const char *function, struct iccl_nccl_link **link);
void iccl_nccl_link_release(struct iccl_nccl_link *link);

/* Ends the connecting, unless something has. A failure takes this thread's message. */
bool iccl_nccl_link_conclude(struct iccl_nccl_link *link, infinicclResult_t result,
                             infinicclComm_t ours);
/* Our side's failure, with its message. The program's abort is one too. */
infinicclResult_t iccl_nccl_link_check(struct iccl_nccl_link *link);

/* Calls NCCL, unless another thread has ended the communicator. */
infinicclResult_t iccl_nccl_link_forward(struct iccl_nccl_link *link,
                                         const struct iccl_nccl_function *function,
                                         const iccl_word words[ICCL_NCCL_MOST_WORDS]);
/* Waits until a non-blocking communicator's latest calls are on their streams. */
infinicclResult_t iccl_nccl_link_await_launch(struct iccl_nccl_link *link);
/* Before another thread calls: until 2.27, NCCL keeps such a launch in its thread's storage. */
infinicclResult_t iccl_nccl_link_leave_thread(struct iccl_nccl_link *link);
/* ncclCommGetAsyncError, for both sides. */
int iccl_nccl_link_ask(struct iccl_nccl_link *link, int *state);

/*
 * Before NCCL ends its communicator: forgets the link, and begins to end ours. The two must
 * overlap, since each waits for the whole device. The second waits for ours, and releases the link.
 */
void iccl_nccl_link_begin_end(struct iccl_nccl_link *link, bool aborts);
void iccl_nccl_link_finish_end(struct iccl_nccl_link *link);

#endif
