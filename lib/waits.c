/* The three ways in which a user learns that a request has ended. */
#include "lib/in_flight.h"
#include "lib/loop.h"
#include "lib/report.h"
#include "lib/request_handles.h"

/* Borrows `handle` as `request`, or returns from the API function. */
#define BORROW(request, handle)     \
    struct iccl_request *(request); \
    ICCL_TRY(iccl_report(iccl_request_handle_borrow(handle, &(request)), __func__, -1))

static infinicclResult_t conclude(infinicclRequest_t handle, struct iccl_request *request)
{
    infinicclResult_t result = iccl_loop_wait(request);
    iccl_request_handle_end(handle);
    iccl_request_free(request);
    return result;
}

infinicclResult_t infinicclRequestWait(infinicclRequest_t handle)
{
    BORROW(request, handle);
    request->awaited = true;
    uint64_t traced = request->trace_number;
    if (ICCL_UNLIKELY(traced))
        iccl_trace_wait(traced);
    infinicclResult_t result = conclude(handle, request);
    if (ICCL_UNLIKELY(traced))
        iccl_trace_wait_end(result);
    return iccl_report(result, __func__, -1);
}

infinicclResult_t infinicclRequestTest(infinicclRequest_t handle, int *done)
{
    ICCL_REQUIRE(done);
    *done = 0;
    BORROW(request, handle);
    if (!iccl_request_has_ended(request))
        iccl_loop_turn(request);
    if ((*done = iccl_request_has_ended(request))) {
        if (ICCL_UNLIKELY(request->trace_number))
            iccl_trace_release(request->trace_number);
        return iccl_report(conclude(handle, request), __func__, -1);
    }
    request->polled_until = iccl_now() + ICCL_TEST_COUNTS_FOR;
    iccl_request_handle_give_back(handle);
    return infinicclSuccess;
}

infinicclResult_t infinicclRequestNotify(infinicclRequest_t handle,
                                         void (*callback)(void *argument, infinicclResult_t result),
                                         void *argument)
{
    ICCL_REQUIRE(callback);
    BORROW(request, handle);
    if (request->callers_only) {
        iccl_request_handle_give_back(handle);
        return iccl_refuse(infinicclNotSupported,
                           "the program has started MPI without MPI_THREAD_MULTIPLE, so no other "
                           "thread may end this request; ask MPI_Init_thread for it, or use "
                           "infinicclRequestWait");
    }
    iccl_request_handle_end(handle);
    if (ICCL_UNLIKELY(request->trace_number))
        iccl_trace_release(request->trace_number);
    request->polled_until = ICCL_NEVER;
    request->callback = callback;
    request->argument = argument;
    if (--request->users == 0)
        iccl_request_call_back(request);
    return infinicclSuccess;
}
