#include "lib/request.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/util/log.h"

/* The postings and the storage follow the calls. */
struct heap_request {
    struct iccl_request request;
    size_t count;
    void **storage;
    struct iccl_call calls[];
};

void iccl_request_fail(struct iccl_request *request, infinicclResult_t error, const char *message)
{
    infinicclResult_t none = infinicclSuccess;
    if (atomic_compare_exchange_strong(&request->result, &none, error))
        snprintf(request->message, sizeof request->message, "%s", message);
}

struct iccl_request *iccl_request_make(size_t count, struct iccl_call **calls, void ***storage)
{
    struct heap_request *made =
        malloc(sizeof *made +
               count * (sizeof *made->calls + sizeof(struct iccl_posting) + sizeof(void *)));
    if (!made)
        return NULL;
    struct iccl_posting *postings = (struct iccl_posting *)(made->calls + count);
    iccl_request_init(&made->request, postings);
    made->count = count;
    *storage = made->storage = (void **)(postings + count);
    *calls = made->calls;
    return &made->request;
}

void iccl_request_free(struct iccl_request *request)
{
    struct heap_request *made = (struct heap_request *)request;
    for (size_t i = 0; i < made->count; i++)
        free(made->storage[i]);
    free(made);
}

/* A callback whose next request ends at once would otherwise nest without limit. */
void iccl_request_call_back(struct iccl_request *request)
{
    static _Thread_local struct iccl_request *latest;
    bool nested = latest;
    request->next = NULL;
    if (nested)
        latest->next = request;
    latest = request;
    if (nested)
        return;
    for (struct iccl_request *next; request; request = next) {
        infinicclResult_t result = iccl_request_result(request);
        if (result != infinicclSuccess && !request->holder)
            iccl_log(ICCL_LOG_ERROR, "a request has failed: %s", request->message);
        request->callback(request->argument, result);
        next = request->next;
        iccl_request_free(request);
    }
    latest = NULL;
}
