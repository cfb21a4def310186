/*
 * Calls that have returned while the host still has work to do for them. Each *holds* its stream
 * until that is done, as a request that nobody waits for. All of this is thread-safe.
 */
#ifndef ICCL_HOLDS_H
#define ICCL_HOLDS_H

#include "lib/comm.h"

struct iccl_hold;

/*
 * Before a thread's calls hold `stream`; with `several`, others too. NULL if they must not. While
 * much pinned memory is in use, it first waits for the thread's earlier holds. `comms` are those
 * that the thread is inside, and the stream belongs to number `owner`.
 */
struct iccl_hold *iccl_hold_make(struct iccl_comm *const *comms, int count, int owner, void *stream,
                                 bool several);
/* Takes over a request from the heap that runs in the background. */
void iccl_hold_adopt(struct iccl_hold *hold, struct iccl_request *request);
/* For one that gets no request. */
void iccl_hold_cancel(struct iccl_hold *hold);

/* Lends a hand until this thread's holds have ended. It is inside `comms`. */
void iccl_holds_await_own(struct iccl_comm *const *comms, int count);
/* The same for those of one stream, from outside. */
void iccl_holds_await(const struct iccl_device *device, void *stream);
/* The failure of one of this thread's holds that the program has not been given yet. */
infinicclResult_t iccl_holds_take_failure(void);

#endif
