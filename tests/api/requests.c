/* The rules for requests. As posting waits for nobody, one thread can play both ranks of a pair. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tests/api/results.h"

struct side {
    infinicclComm_t comm;
    int32_t value; /* its rank plus one, until a sum makes it SUM */
    infinicclRequest_t request;
    struct notice notice;
    pthread_t thread;
    infinicclResult_t result; /* what that thread got */
};

enum { SUM = 3 };

static struct side pair[2];

static void make_ranks(struct side *sides, int count)
{
    infinicclUniqueId id;
    assert_success(infinicclGetUniqueId(&id));
    assert_success(infinicclGroupStart());
    for (int rank = 0; rank < count; rank++) {
        sides[rank].value = rank + 1;
        notice_init(&sides[rank].notice);
        assert_success(infinicclCommInitRank(&sides[rank].comm, count, id, rank));
    }
    assert_success(infinicclGroupEnd());
}

static int make_pair(void **state)
{
    (void)state;
    make_ranks(pair, 2);
    return 0;
}

static int end_pair(void **state)
{
    (void)state;
    for (int rank = 0; rank < 2; rank++)
        if (pair[rank].comm)
            assert_success(infinicclCommDestroy(pair[rank].comm));
    return 0;
}

static infinicclResult_t sum(struct side *side)
{
    return infinicclAllReduce(&side->value, &side->value, 1, infinicclInt32, infinicclSum,
                              side->comm, NULL);
}

static void post_sum(struct side *side)
{
    POST(&side->request, sum(side));
}

static void post_sum_and_notify(struct side *side)
{
    post_sum(side);
    assert_success(infinicclRequestNotify(side->request, notice_give, &side->notice));
}

static void abort_side(struct side *side)
{
    assert_success(infinicclCommAbort(side->comm));
    side->comm = NULL;
}

static void start(struct side *side, void *(*run)(void *side))
{
    assert_int_equal(pthread_create(&side->thread, NULL, run, side), 0);
}

static void assert_running(infinicclRequest_t request)
{
    int done = -1;
    assert_success(infinicclRequestTest(request, &done));
    assert_int_equal(done, 0);
}

static infinicclResult_t test_until_done(infinicclRequest_t request)
{
    infinicclResult_t result;
    int done;
    while ((result = infinicclRequestTest(request, &done)) == infinicclSuccess && !done)
        sched_yield();
    assert_int_equal(done, 1);
    return result;
}

static void assert_not_a_request(infinicclRequest_t request)
{
    int done = -1;
    assert_invalid_argument(infinicclRequestWait(request));
    assert_invalid_argument(infinicclRequestTest(request, &done));
    assert_int_equal(done, 0);
    assert_invalid_argument(infinicclRequestNotify(request, notice_give, NULL));
}

/* Rank 0 has posted a sum. */
static void finish_sum(void)
{
    assert_success(sum(&pair[1]));
    assert_success(infinicclRequestWait(pair[0].request));
    assert_int_equal(pair[0].value, SUM);
    assert_int_equal(pair[1].value, SUM);
}

TEST(a_refused_group_end_async_leaves_the_group_open)
{
    infinicclRequest_t request = &request;
    assert_invalid_usage(infinicclGroupEndAsync(&request));
    assert_success(infinicclGroupStart());
    assert_success(infinicclGroupStart());
    assert_success(sum(&pair[0]));
    assert_invalid_usage(infinicclGroupEndAsync(&request));
    assert_null(request);
    assert_success(infinicclGroupEnd());
    assert_invalid_argument(infinicclGroupEndAsync(NULL));
    assert_success(infinicclGroupEndAsync(&pair[0].request));
    assert_invalid_usage(infinicclGroupEnd());
    finish_sum();
}

TEST(init_rank_cannot_be_part_of_a_request)
{
    infinicclUniqueId id;
    infinicclComm_t comm = NULL;
    infinicclRequest_t request;
    assert_success(infinicclGetUniqueId(&id));
    assert_success(infinicclGroupStart());
    assert_success(infinicclCommInitRank(&comm, 1, id, 0));
    assert_invalid_usage(infinicclGroupEndAsync(&request));
    assert_success(infinicclGroupEnd());
    assert_success(infinicclCommDestroy(comm));
}

TEST(an_empty_group_gives_a_request_that_has_ended)
{
    infinicclRequest_t requests[3];
    struct notice notice;
    int done = 0;
    for (int i = 0; i < 3; i++)
        POST(&requests[i], infinicclSuccess);
    assert_success(infinicclRequestWait(requests[0]));
    assert_success(infinicclRequestTest(requests[1], &done));
    assert_int_equal(done, 1);
    assert_success(infinicclRequestNotify(requests[2], notice_give, notice_init(&notice)));
    assert_success(notice_await(&notice));

    /* A new request may take the place of a freed one, but not its handle. */
    infinicclRequest_t next;
    POST(&next, infinicclSuccess);
    for (int i = 0; i < 3; i++)
        assert_not_a_request(requests[i]);
    assert_success(infinicclRequestWait(next));
}

TEST(garbage_is_refused_and_harms_no_request)
{
    long bystander = 7;
    void *garbage[] = {NULL, (void *)1, (void *)UINTPTR_MAX, &bystander, pair[0].comm};
    post_sum(&pair[0]);
    for (size_t i = 0; i < sizeof garbage / sizeof garbage[0]; i++)
        assert_not_a_request(garbage[i]);
    assert_invalid_argument(infinicclBarrier(pair[0].request, NULL));
    assert_invalid_argument(infinicclRequestTest(pair[0].request, NULL));
    assert_invalid_argument(infinicclRequestNotify(pair[0].request, NULL, NULL));
    assert_int_equal(bystander, 7);
    assert_running(pair[0].request);
    finish_sum();
}

static void *wait_when_free(void *argument)
{
    struct side *side = argument;
    do
        side->result = infinicclRequestWait(side->request);
    while (side->result == infinicclInvalidArgument);
    return NULL;
}

/* Returns once another thread is in RequestWait. */
static void start_waiter(struct side *side)
{
    start(side, wait_when_free);
    for (int done; infinicclRequestTest(side->request, &done) == infinicclSuccess;)
        iccl_sleep(ICCL_MILLISECOND);
    assert_contains(infinicclGetLastError(NULL), "another thread is waiting");
}

TEST(abort_ends_the_requests_of_both_ranks)
{
    struct side *ours = &pair[0], *theirs = &pair[1];
    infinicclRequest_t tested;
    post_sum_and_notify(ours);
    POST(&tested, infinicclBarrier(ours->comm, NULL));
    POST(&ours->request, infinicclBarrier(ours->comm, NULL));
    start_waiter(ours);
    POST(&theirs->request, infinicclRecv(&theirs->value, 1, infinicclInt32, 0, theirs->comm, NULL));
    assert_success(infinicclRequestNotify(theirs->request, notice_give, &theirs->notice));

    abort_side(ours);
    pthread_join(ours->thread, NULL);
    assert_remote_error(ours->result);
    assert_remote_error(notice_await(&ours->notice));
    assert_remote_error(notice_await(&theirs->notice));
    assert_remote_error(test_until_done(tested));
    assert_contains(infinicclGetLastError(NULL), "aborted");
}

static void *shorten_timeout(void *argument)
{
    struct side *side = argument;
    side->result = infinicclCommSetOption(side->comm, "timeout", "100ms");
    return NULL;
}

static void assert_set_option_gives(infinicclResult_t expected)
{
    start(&pair[1], shorten_timeout);
    shorten_timeout(&pair[0]);
    pthread_join(pair[1].thread, NULL);
    assert_int_equal(pair[0].result, expected);
    assert_int_equal(pair[1].result == infinicclSuccess, expected == infinicclSuccess);
}

TEST(the_time_out_ends_a_wait)
{
    assert_set_option_gives(infinicclSuccess);
    post_sum(&pair[0]);
    assert_remote_error(infinicclRequestWait(pair[0].request));
    assert_contains(infinicclGetLastError(NULL), "timed out after 100ms: rank 1 on ");
}

TEST(one_rank_may_set_a_time_out_of_its_own)
{
    assert_int_equal(infinicclCommSetTimeout(pair[0].comm, SIZE_MAX), infinicclInvalidArgument);
    assert_success(infinicclCommSetTimeout(pair[0].comm, 70));
    post_sum(&pair[0]);
    assert_remote_error(infinicclRequestWait(pair[0].request));
    assert_contains(infinicclGetLastError(NULL), "timed out after 70ms: rank 1 on ");
}

TEST(the_time_out_ends_a_request_that_nobody_waits_for)
{
    assert_set_option_gives(infinicclSuccess);
    post_sum_and_notify(&pair[0]);
    assert_remote_error(notice_await(&pair[0].notice));
    assert_contains(infinicclGetLastError(pair[0].comm), "timed out after 100ms: rank 1 on ");
}

TEST(an_option_cannot_change_under_a_message)
{
    POST(&pair[0].request, infinicclRecv(&pair[0].value, 1, infinicclInt32, 1, pair[0].comm, NULL));
    assert_set_option_gives(infinicclInvalidUsage);
    assert_success(infinicclSend(&pair[1].value, 1, infinicclInt32, 0, pair[1].comm, NULL));
    assert_success(infinicclRequestWait(pair[0].request));
    assert_int_equal(pair[0].value, 2);
    assert_set_option_gives(infinicclSuccess);
}

TEST(a_mismatch_fails_the_request_and_those_after_it)
{
    infinicclRequest_t behind, later;
    post_sum(&pair[0]);
    POST(&behind, infinicclBarrier(pair[0].comm, NULL));
    POST(&pair[1].request, infinicclBarrier(pair[1].comm, NULL));
    for (int rank = 0; rank < 2; rank++) {
        assert_invalid_usage(infinicclRequestWait(pair[rank].request));
        assert_contains(infinicclGetLastError(NULL), "called AllReduce");
        assert_contains(infinicclGetLastError(NULL), "called Barrier");
    }
    POST(&later, infinicclBarrier(pair[0].comm, NULL));
    assert_invalid_usage(test_until_done(behind));
    assert_invalid_usage(infinicclRequestWait(later));
}

/* Its buffers on the sound communicator are in use until then. */
TEST(a_request_that_has_failed_in_part_ends_with_its_last_call)
{
    struct side doomed[2];
    make_ranks(doomed, 2);
    assert_success(infinicclGroupStart());
    assert_success(sum(&doomed[0]));
    assert_success(sum(&pair[0]));
    assert_success(infinicclGroupEndAsync(&pair[0].request));
    abort_side(&doomed[0]);
    abort_side(&doomed[1]);
    assert_running(pair[0].request);
    assert_success(sum(&pair[1]));
    assert_remote_error(infinicclRequestWait(pair[0].request));
    assert_int_equal(pair[0].value, SUM);
}

TEST(a_small_send_returns_while_a_recv_is_in_flight)
{
    int32_t question = 42;
    POST(&pair[0].request, infinicclRecv(&pair[0].value, 1, infinicclInt32, 1, pair[0].comm, NULL));
    assert_success(infinicclSend(&question, 1, infinicclInt32, 1, pair[0].comm, NULL));
    assert_success(infinicclRecv(&pair[1].value, 1, infinicclInt32, 0, pair[1].comm, NULL));
    assert_success(infinicclSend(&pair[1].value, 1, infinicclInt32, 0, pair[1].comm, NULL));
    assert_success(infinicclRequestWait(pair[0].request));
    assert_int_equal(pair[0].value, question);
}

static void *sum_on_notice(void *argument)
{
    struct side *side = argument;
    sem_wait(&side->notice.given);
    side->result = sum(side);
    return NULL;
}

static void let_go(void *side)
{
    sem_post(&((struct side *)side)->notice.given);
}

/* Rank 1 begins only when CommDestroy is waiting. */
TEST(destroy_waits_for_requests)
{
    int done = 0;
    post_sum(&pair[0]);
    start(&pair[1], sum_on_notice);
    assert_success(infinicclSetIdleCallback(let_go, &pair[1]));
    assert_success(infinicclCommDestroy(pair[0].comm));
    assert_success(infinicclSetIdleCallback(NULL, NULL));
    pair[0].comm = NULL;
    assert_int_equal(pair[0].value, SUM);
    assert_success(infinicclRequestTest(pair[0].request, &done));
    assert_int_equal(done, 1);
    pthread_join(pair[1].thread, NULL);
    assert_success(pair[1].result);
}

/* `value` counts the Barriers that are left. */
static void post_next(void *argument, infinicclResult_t result)
{
    struct side *side = argument;
    infinicclRequest_t request;
    if (result != infinicclSuccess || side->value-- == 0) {
        notice_give(&side->notice, result);
        return;
    }
    POST(&request, infinicclBarrier(side->comm, NULL));
    assert_success(infinicclRequestNotify(request, post_next, side));
}

static void run_chains(struct side *sides, int count, int length)
{
    for (int rank = 0; rank < count; rank++) {
        sides[rank].value = length;
        post_next(&sides[rank], infinicclSuccess);
    }
    for (int rank = 0; rank < count; rank++) {
        assert_success(notice_await(&sides[rank].notice));
        assert_int_equal(sides[rank].value, -1);
    }
}

TEST(a_callback_posts_the_next_request)
{
    run_chains(pair, 2, 1000);
}

/* On one rank each request has ended by the time that it gets its callback. */
TEST(a_chain_of_callbacks_does_not_overflow_the_stack)
{
    struct side alone;
    make_ranks(&alone, 1);
    run_chains(&alone, 1, 200000);
    assert_success(infinicclCommDestroy(alone.comm));
}

static void destroy_own(void *argument, infinicclResult_t result)
{
    struct side *side = argument;
    notice_give(&side->notice, result ? result : infinicclCommDestroy(side->comm));
}

TEST(a_callback_destroys_its_communicator)
{
    for (int rank = 0; rank < 2; rank++) {
        post_sum(&pair[rank]);
        assert_success(infinicclRequestNotify(pair[rank].request, destroy_own, &pair[rank]));
    }
    for (int rank = 0; rank < 2; rank++) {
        assert_success(notice_await(&pair[rank].notice));
        assert_int_equal(pair[rank].value, SUM);
        pair[rank].comm = NULL;
    }
}

/* Its pause stands for being preempted in the middle of a group. */
static void post_slowly(void *argument, infinicclResult_t result)
{
    struct side *side = argument;
    infinicclComm_t comm = side->comm;
    assert_success(infinicclGroupStart());
    assert_success(infinicclBarrier(comm, NULL));
    notice_give(&side->notice, result);
    for (int size; infinicclCommCount(comm, &size) == infinicclSuccess;)
        iccl_sleep(ICCL_MILLISECOND);
    iccl_sleep(50 * ICCL_MILLISECOND);
    assert_success(infinicclGroupEndAsync(&side->request));
}

TEST(a_callback_may_be_posting_when_the_last_communicator_ends)
{
    post_sum(&pair[0]);
    assert_success(infinicclRequestNotify(pair[0].request, post_slowly, &pair[0]));
    assert_success(sum(&pair[1]));
    assert_success(notice_await(&pair[0].notice));
    abort_side(&pair[1]);
    abort_side(&pair[0]);
    assert_invalid_argument(infinicclRequestWait(pair[0].request));
}

#define test_on_a_pair(name) cmocka_unit_test_setup_teardown(name, make_pair, end_pair)

int main(int argc, char **argv)
{
    setenv("ICCL_NET", "lo", 1);
    setenv("ICCL_TIMEOUT", "0", 1);
    /* Callbacks assert too, and CMocka cannot leave a test from another thread. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(120);
    const struct CMUnitTest tests[] = {
        test_on_a_pair(a_refused_group_end_async_leaves_the_group_open),
        cmocka_unit_test(init_rank_cannot_be_part_of_a_request),
        cmocka_unit_test(an_empty_group_gives_a_request_that_has_ended),
        test_on_a_pair(garbage_is_refused_and_harms_no_request),
        test_on_a_pair(abort_ends_the_requests_of_both_ranks),
        test_on_a_pair(the_time_out_ends_a_wait),
        test_on_a_pair(one_rank_may_set_a_time_out_of_its_own),
        test_on_a_pair(the_time_out_ends_a_request_that_nobody_waits_for),
        test_on_a_pair(a_mismatch_fails_the_request_and_those_after_it),
        test_on_a_pair(a_request_that_has_failed_in_part_ends_with_its_last_call),
        test_on_a_pair(destroy_waits_for_requests),
        test_on_a_pair(a_callback_posts_the_next_request),
        test_on_a_pair(a_callback_destroys_its_communicator),
        cmocka_unit_test(a_chain_of_callbacks_does_not_overflow_the_stack),
        test_on_a_pair(a_callback_may_be_posting_when_the_last_communicator_ends),
        test_on_a_pair(a_small_send_returns_while_a_recv_is_in_flight),
        test_on_a_pair(an_option_cannot_change_under_a_message),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
