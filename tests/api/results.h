/* What the tests of the public API assert of its results, and how they hear from a callback. */
#ifndef ICCL_TESTS_RESULTS_H
#define ICCL_TESTS_RESULTS_H

#include <semaphore.h>

#include "infiniccl/infiniccl.h"
#include "tests/unit/unit.h"

#define assert_success(call) assert_int_equal(call, infinicclSuccess)
#define assert_invalid_argument(call) assert_int_equal(call, infinicclInvalidArgument)
#define assert_invalid_usage(call) assert_int_equal(call, infinicclInvalidUsage)
#define assert_remote_error(call) assert_int_equal(call, infinicclRemoteError)

/* Makes a request of one call. */
#define POST(request, call)                              \
    do {                                                 \
        assert_success(infinicclGroupStart());           \
        assert_success(call);                            \
        assert_success(infinicclGroupEndAsync(request)); \
    } while (0)

struct notice {
    sem_t given;
    infinicclResult_t result;
};

static inline void notice_give(void *argument, infinicclResult_t result)
{
    struct notice *notice = argument;
    notice->result = result;
    sem_post(&notice->given);
}

static inline struct notice *notice_init(struct notice *notice)
{
    assert_int_equal(sem_init(&notice->given, 0, 0), 0);
    return notice;
}

/* Makes no call of the library. */
static inline infinicclResult_t notice_await(struct notice *notice)
{
    assert_int_equal(sem_wait(&notice->given), 0);
    return notice->result;
}

#endif
