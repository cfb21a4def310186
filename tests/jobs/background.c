/*
 * What goes on while a rank makes no call, and what becomes of it at Finalize, exit and fork. A
 * rank in job_meet stays there until the others have come, so order shows who made the progress.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tests/jobs/job.h"

enum { SMALL_SENDS = 3000, SMALL_BYTES = 4096 };

static void requests_end_while_their_rank_makes_no_call(struct job *job)
{
    struct round rounds[RING + 1];
    infinicclRequest_t requests[RING + 1];
    for (enum round_call call = 0; call <= RING; call++) {
        rounds[call] = job_round(job, job->world, call, job_large_count());
        if (job->rank)
            POST(&requests[call], round_run(&rounds[call]));
    }
    job_meet();
    for (enum round_call call = 0; call <= RING && job->rank == 0; call++)
        assert_success(round_run(&rounds[call]));
    job_meet();
    for (enum round_call call = 0; call <= RING; call++) {
        if (job->rank)
            assert_success(infinicclRequestWait(requests[call]));
        job_check_round(&rounds[call]);
    }
}

/* From the first rank to the last. */
static void pass_small_messages(const struct job *job, int who)
{
    char expected[SMALL_BYTES], message[SMALL_BYTES];
    for (int i = 0; i < SMALL_SENDS && job->rank == who; i++) {
        size_t bytes = i % 3 ? i * 37 % SMALL_BYTES : SMALL_BYTES >> i % 13;
        memset(expected, i, bytes);
        if (who == 0) {
            assert_success(
                infinicclSend(expected, bytes, infinicclChar, job->size - 1, job->world, NULL));
        } else {
            assert_success(infinicclRecv(message, bytes, infinicclChar, 0, job->world, NULL));
            assert_memory_equal(message, expected, bytes);
        }
    }
}

static void small_sends_return_while_the_peer_is_in_another_communicator(struct job *job)
{
    infinicclComm_t other = job_split(job);
    pass_small_messages(job, 0);
    assert_success(infinicclBarrier(other, NULL));
    pass_small_messages(job, job->size - 1);
    assert_success(infinicclBarrier(other, NULL));
    assert_success(infinicclCommDestroy(other));
}

static void small_sends_return_and_arrive_while_the_other_end_makes_no_call(struct job *job)
{
    pass_small_messages(job, 0);
    job_meet();
    pass_small_messages(job, job->size - 1);
    job_meet();
}

static void small_sends_arrive_when_the_sender_goes_on_to_its_end(struct job *job)
{
    pass_small_messages(job, 0);
    job_meet();
    pass_small_messages(job, job->size - 1);
}

static void meet_once(void *has_met)
{
    if (!*(bool *)has_met)
        job_meet();
    *(bool *)has_met = true;
}

static struct notice too_late;

static void post_again(void *comm, infinicclResult_t result)
{
    infinicclRequest_t request;
    assert_success(result);
    assert_success(infinicclGroupStart());
    result = infinicclBarrier(comm, NULL);
    assert_success(infinicclGroupEndAsync(&request));
    assert_success(infinicclRequestWait(request));
    notice_give(&too_late, result);
}

/* The others begin only when rank 0 is waiting in Finalize. */
static void finalize_waits_for_requests(struct job *job)
{
    struct round round = job_round(job, job->world, ALL_REDUCE, job_large_count());
    if (job->rank == 0) {
        infinicclRequest_t request;
        bool has_met = false;
        notice_init(&too_late);
        POST(&request, round_run(&round));
        assert_success(infinicclRequestNotify(request, post_again, job->world));
        assert_success(infinicclSetIdleCallback(meet_once, &has_met));
        assert_success(infinicclFinalize());
        assert_success(infinicclSetIdleCallback(NULL, NULL));
        assert_true(round_is_right(&round));
        assert_invalid_usage(notice_await(&too_late));
    } else {
        job_meet();
        assert_success(round_run(&round));
    }
    job_check_round(&round);
}

/* An open UCX worker keeps pointers in mappings of its own, where LeakSanitizer does not look. */
static bool exits_without_finalize;

__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return exits_without_finalize;
}

/* The last rank exits while data is moving, and never makes the last call. */
static void exit_with_requests_in_flight_fails_the_others(struct job *job)
{
    enum { REQUESTS = 8 };
    static struct round rounds[REQUESTS];
    infinicclRequest_t requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        rounds[i] = job_round(job, job->world, i % 2 ? RING : ALL_REDUCE, job_large_count());
        POST(&requests[i], round_run(&rounds[i]));
    }
    job_meet();
    exits_without_finalize = job->rank == job->size - 1;
    if (exits_without_finalize)
        exit(0);
    assert_remote_error(infinicclBarrier(job->world, NULL));
    for (int i = 0; i < REQUESTS; i++) {
        infinicclResult_t result = infinicclRequestWait(requests[i]);
        assert_true(result ? result == infinicclRemoteError : round_is_right(&rounds[i]));
        job_free_round(&rounds[i]);
    }
}

static void a_death_is_found_while_other_ranks_keep_the_communicator_busy(struct job *job)
{
    char never, ball = 0;
    infinicclRequest_t request;
    if (job->rank == 0)
        POST(&request, infinicclRecv(&never, 1, infinicclChar, 2, job->world, NULL));
    job_meet();
    if (job->rank == 2)
        _exit(0);
    infinicclResult_t result;
    do {
        result = infinicclSend(&ball, 1, infinicclChar, !job->rank, job->world, NULL);
        if (result == infinicclSuccess)
            result = infinicclRecv(&ball, 1, infinicclChar, !job->rank, job->world, NULL);
        iccl_sleep(ICCL_MILLISECOND);
    } while (result == infinicclSuccess);
    assert_remote_error(result);
    assert_contains(infinicclGetLastError(job->world), "rank 2 on");
    if (job->rank == 0)
        assert_remote_error(infinicclRequestWait(request));
}

static void small_sends_do_not_pile_up_for_a_dead_rank(struct job *job)
{
    job_meet();
    if (job->rank == 1)
        _exit(0);
    infinicclResult_t result = infinicclSuccess;
    for (int i = 0; i < SMALL_SENDS && result == infinicclSuccess; i++) {
        result = infinicclSend("", 1, infinicclChar, 1, job->world, NULL);
        iccl_sleep(ICCL_MILLISECOND);
    }
    assert_remote_error(result);
    assert_contains(infinicclGetLastError(job->world), "rank 1 on");
}

/* The sanitizers allow no thread after a fork that left threads behind. */
static _Noreturn void use_the_library_afresh(void)
{
    if (getenv("SANITIZED"))
        _exit(0);
    infinicclUniqueId id;
    infinicclComm_t comms[2];
    struct notice notices[2];
    alarm(60);
    assert_success(infinicclGetUniqueId(&id));
    assert_success(infinicclGroupStart());
    for (int rank = 0; rank < 2; rank++)
        assert_success(infinicclCommInitRank(&comms[rank], 2, id, rank));
    assert_success(infinicclGroupEnd());
    for (int rank = 0; rank < 2; rank++) {
        infinicclRequest_t request;
        POST(&request, infinicclBarrier(comms[rank], NULL));
        assert_success(infinicclRequestNotify(request, notice_give, notice_init(&notices[rank])));
    }
    for (int rank = 0; rank < 2; rank++)
        assert_success(notice_await(&notices[rank]));
    exit(0);
}

static void a_forked_child_leaves_its_parents_requests_alone(struct job *job)
{
    struct round round = job_round(job, job->world, ALL_REDUCE, job_large_count());
    infinicclRequest_t request;
    struct notice notice;
    if (job->rank)
        job_meet();
    POST(&request, round_run(&round));
    assert_success(infinicclRequestNotify(request, notice_give, notice_init(&notice)));
    if (job->rank == 0) {
        int status = -1;
        pid_t child = fork();
        if (child == 0)
            use_the_library_afresh();
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        job_meet();
    }
    assert_success(notice_await(&notice));
    job_check_round(&round);
    job_exercise(job, job->world, 100);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        JOB(requests_end_while_their_rank_makes_no_call, 3, 1),
        JOB(requests_end_while_their_rank_makes_no_call, 3, 2),
        JOB(small_sends_return_while_the_peer_is_in_another_communicator, 2, 1),
        JOB(small_sends_return_while_the_peer_is_in_another_communicator, 33, 1),
        JOB(small_sends_return_while_the_peer_is_in_another_communicator, 2, 2),
        JOB(small_sends_return_and_arrive_while_the_other_end_makes_no_call, 2, 1),
        JOB(small_sends_return_and_arrive_while_the_other_end_makes_no_call, 2, 2),
        JOB(small_sends_arrive_when_the_sender_goes_on_to_its_end, 2, 1),
        JOB(small_sends_arrive_when_the_sender_goes_on_to_its_end, 2, 2),
        JOB(finalize_waits_for_requests, 2, 1),
        JOB(finalize_waits_for_requests, 2, 2),
        JOB(exit_with_requests_in_flight_fails_the_others, 3, 1),
        JOB(exit_with_requests_in_flight_fails_the_others, 3, 2),
        JOB(a_death_is_found_while_other_ranks_keep_the_communicator_busy, 3, 1),
        JOB(a_death_is_found_while_other_ranks_keep_the_communicator_busy, 3, 2),
        JOB(small_sends_do_not_pile_up_for_a_dead_rank, 2, 1),
        JOB(small_sends_do_not_pile_up_for_a_dead_rank, 2, 2),
        JOB(a_forked_child_leaves_its_parents_requests_alone, 2, 1),
        JOB(a_forked_child_leaves_its_parents_requests_alone, 2, 2),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
