/* A request: calls that were posted together, on one communicator or several, and their result. */
#ifndef ICCL_REQUEST_H
#define ICCL_REQUEST_H

#include "backends/call.h"
#include "common/trace/meter.h"
#include "common/util/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct iccl_comm;

/* A request's calls on one communicator. Only a thread inside that one touches them. */
struct iccl_posting {
    struct iccl_request *request;
    struct iccl_posting *next; /* of the communicator */
    infinicclComm_t handle;
    struct iccl_comm *comm; /* NULL unless the thread that waits stays inside it */
    struct iccl_call *calls;
    int count, ended;
};

struct iccl_request {
    struct iccl_posting *postings;
    int posting_count;
    bool callers_only; /* of a team of its; see struct iccl_team */
    /* The postings that run, and one more for the owner, until it leaves the end to `callback`. */
    atomic_int users;
    _Atomic infinicclResult_t result; /* the first error; `message` is complete at the end */
    void (*callback)(void *argument, infinicclResult_t result);
    void *argument;
    pthread_t holder;          /* the thread whose stream it holds, or 0; see lib/holds.h */
    atomic_bool aborted;       /* by this rank, so its failure is no news */
    struct iccl_request *next; /* among those whose callback is due */

    /* For iccl-status: a thread is blocked for it; or the program may be waiting in its own way. */
    atomic_bool awaited;
    _Atomic uint64_t polled_until;

    uint64_t trace_number;  /* 0 unless it is asynchronous and traced; then the next two are set */
    atomic_int trace_parts; /* the postings that run, and one more until it has been launched */
    struct iccl_meter meter;

    char message[ICCL_MESSAGE_MAX];
};

static inline void iccl_request_init(struct iccl_request *request, struct iccl_posting *postings)
{
    request->postings = postings;
    request->posting_count = 0;
    request->callers_only = false;
    request->holder = 0;
    request->trace_number = 0;
    atomic_init(&request->aborted, false);
    atomic_init(&request->awaited, true);
    atomic_init(&request->polled_until, 0);
    atomic_init(&request->users, 1);
    atomic_init(&request->result, infinicclSuccess);
}

/* For the owner. */
static inline bool iccl_request_has_ended(const struct iccl_request *request)
{
    return request->users == 1;
}

/* Its result, with the message as this thread's. */
static inline infinicclResult_t iccl_request_result(const struct iccl_request *request)
{
    infinicclResult_t result = request->result;
    return result == infinicclSuccess ? result : iccl_fail(result, "%s", request->message);
}

/* Keeps the first error. */
void iccl_request_fail(struct iccl_request *request, infinicclResult_t error, const char *message);

/*
 * A request on the heap with room for `count` calls and as many postings. `storage` of each call,
 * an allocation or NULL, is freed with it.
 */
struct iccl_request *iccl_request_make(size_t count, struct iccl_call **calls, void ***storage);
void iccl_request_free(struct iccl_request *request);
/* Runs the callback of one that has ended, after any that this thread is in, and frees it. */
void iccl_request_call_back(struct iccl_request *request);

#endif
