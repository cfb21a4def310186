/* CommShrink and CommOriginalRanks. tests/faults/survival.py has the faults at random moments. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/jobs/job.h"

#define MOST_RANKS 8

/* So that a rank which is waited for in vain is a hang, and not a slow pass. */
static void wait_for_ever(const struct job *job)
{
    assert_success(infinicclCommSetTimeout(job->world, 0));
}

/* `members` has a digit for each. Returns the new communicator, on which it has made each call. */
static infinicclComm_t shrink_to(const struct job *job, infinicclComm_t comm, const char *members)
{
    struct job now = {0};
    int ranks[MOST_RANKS];
    assert_success(infinicclCommShrink(comm, &now.world));
    assert_success(infinicclCommCount(now.world, &now.size));
    assert_success(infinicclCommUserRank(now.world, &now.rank));
    assert_success(infinicclCommOriginalRanks(now.world, ranks));
    assert_int_equal(now.size, strlen(members));
    for (int i = 0; i < now.size; i++)
        assert_int_equal(ranks[i], members[i] - '0');
    assert_int_equal(ranks[now.rank], job->rank);
    job_exercise(&now, now.world, 1000);
    return now.world;
}

static void expect_error(infinicclResult_t result, infinicclResult_t wanted, const char *text)
{
    assert_int_equal(result, wanted);
    if (!strstr(infinicclGetLastError(NULL), text))
        fail_msg("'%s' is not in: %s", text, infinicclGetLastError(NULL));
}

static void a_sound_communicator_keeps_all_its_ranks_and_its_requests(struct job *job)
{
    struct round round = job_round(job, job->world, ALL_REDUCE, job_large_count());
    infinicclRequest_t request;
    assert_success(infinicclGroupStart());
    assert_success(round_run(&round));
    assert_success(infinicclGroupEndAsync(&request));
    for (int i = 0; i < 3; i++)
        assert_success(infinicclCommDestroy(shrink_to(job, job->world, "0123")));
    assert_success(infinicclRequestWait(request));
    job_check_round(&round);
    job_exercise(job, job->world, 1000);
}

static void the_first_ranks_die_and_then_all_but_one(struct job *job)
{
    wait_for_ever(job);
    job_meet();
    if (job->rank < 2)
        _exit(0);
    assert_int_equal(infinicclBarrier(job->world, NULL), infinicclRemoteError);
    infinicclComm_t three = shrink_to(job, job->world, "234");
    job_meet_survivors(3); /* or a death could end another's last call */
    if (job->rank != 3)
        _exit(0);
    shrink_to(job, three, "3");
}

static void a_split_keeps_its_order_and_the_original_ranks(struct job *job)
{
    infinicclComm_t reversed;
    wait_for_ever(job);
    assert_success(infinicclCommSplit(job->world, job->rank >= 3, -job->rank, &reversed));
    job_meet();
    if (job->rank == 1)
        _exit(0);
    shrink_to(job, reversed, job->rank >= 3 ? "43" : "20");
    shrink_to(job, job->world, "0234");
}

static void ranks_that_destroy_abort_or_finalize_are_left_out_at_once(struct job *job)
{
    wait_for_ever(job);
    infinicclComm_t comm = job_split(job);
    job_meet();
    if (job->rank == 0)
        assert_success(infinicclCommDestroy(comm));
    else if (job->rank == 4)
        assert_success(infinicclCommAbort(comm));
    else if (job->rank == 3)
        assert_success(infinicclFinalize());
    else
        shrink_to(job, comm, "12");
    job_meet();
}

/* Rank 2 waits for a live rank, which nothing but that rank's CommShrink can end. */
static void a_rank_that_waits_for_a_live_one_is_called_to_the_shrink(struct job *job)
{
    wait_for_ever(job);
    job_meet();
    if (job->rank == 0)
        _exit(0);
    if (job->rank == 2)
        expect_error(infinicclRecv(&(char){0}, 1, infinicclChar, 1, job->world, NULL),
                     infinicclRemoteError, "rank 0 on n1 has exited or died");
    shrink_to(job, job->world, "12");
}

/* Rank 2's call in the other communicator times out a little after the shrink would. */
static void a_rank_that_waits_elsewhere_for_a_silent_one_is_kept(struct job *job)
{
    infinicclComm_t other = job_split(job);
    assert_success(infinicclCommSetTimeout(job->world, 1000));
    assert_success(infinicclCommSetTimeout(other, 1300));
    job_meet();
    if (job->rank == 0)
        _exit(0);
    if (job->rank == 2)
        expect_error(infinicclRecv(&(char){0}, 1, infinicclChar, 3, other, NULL),
                     infinicclRemoteError, "timed out");
    if (job->rank != 3)
        shrink_to(job, job->world, "12");
    else
        sleep(3);
}

/* By then the others have destroyed the old communicator, as if they had merely left. */
static void a_rank_that_comes_after_the_time_out_is_refused(struct job *job)
{
    infinicclComm_t never = NULL;
    if (job->rank) {
        assert_success(infinicclCommSetTimeout(job->world, 1000));
        shrink_to(job, job->world, "12");
        assert_success(infinicclCommDestroy(job->world));
        job->world = NULL;
    }
    job_meet();
    if (!job->rank) {
        expect_error(infinicclCommShrink(job->world, &never), infinicclRemoteError,
                     "the others have gone on without this rank");
        expect_error(infinicclCommShrink(job->world, &never), infinicclRemoteError,
                     "an earlier CommShrink has failed");
        assert_null(never);
    }
    job_meet();
}

static void half_of_the_ranks_are_no_majority(struct job *job)
{
    assert_success(infinicclCommSetTimeout(job->world, 500));
    if (job->rank % 2)
        expect_error(infinicclCommShrink(job->world, &(infinicclComm_t){NULL}),
                     infinicclRemoteError, "no answer from ranks 0, 2 within the time-out");
    job_meet();
}

static void *abort_soon(void *comm)
{
    usleep(300000);
    assert_success(infinicclCommAbort(comm));
    return NULL;
}

static void abort_ends_a_shrink(struct job *job)
{
    wait_for_ever(job);
    if (job->rank == 0) {
        pthread_t aborter;
        assert_int_equal(pthread_create(&aborter, NULL, abort_soon, job->world), 0);
        expect_error(infinicclCommShrink(job->world, &(infinicclComm_t){NULL}),
                     infinicclRemoteError, "aborted");
        pthread_join(aborter, NULL);
        job->world = NULL;
    }
    job_meet();
    if (job->rank)
        shrink_to(job, job->world, "12");
}

static void *shrink_in_thread(void *comm)
{
    int size = 0;
    assert_success(infinicclCommShrink(comm, &comm));
    assert_success(
        infinicclAllReduce(&(int){1}, &size, 1, infinicclInt32, infinicclSum, comm, NULL));
    assert_int_equal(size, 3);
    assert_success(infinicclCommDestroy(comm));
    return NULL;
}

static void threads_shrink_several_communicators_at_once(struct job *job)
{
    wait_for_ever(job);
    infinicclComm_t comms[] = {job_split(job), job_init_rank(job), job->world};
    pthread_t threads[3];
    job_meet();
    if (job->rank == 2)
        _exit(0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, shrink_in_thread, comms[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert_success(infinicclCommDestroy(comms[1]));
}

static void misuse_is_refused_and_harms_nothing(struct job *job)
{
    infinicclComm_t out;
    int ranks[MOST_RANKS];
    expect_error(infinicclCommShrink(job->world, NULL), infinicclInvalidArgument, "`out` is NULL");
    expect_error(infinicclCommShrink(NULL, &out), infinicclInvalidArgument, "is NULL");
    expect_error(infinicclCommOriginalRanks(job->world, NULL), infinicclInvalidArgument, "`ranks`");
    assert_success(infinicclGroupStart());
    expect_error(infinicclCommShrink(job->world, &out), infinicclInvalidUsage, "part of a group");
    assert_success(infinicclGroupEnd());
    out = shrink_to(job, job->world, "01");
    assert_success(infinicclFinalize());
    expect_error(infinicclCommOriginalRanks(out, ranks), infinicclInvalidUsage, "Finalize");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(a_sound_communicator_keeps_all_its_ranks_and_its_requests, 4, 2),
        JOB(the_first_ranks_die_and_then_all_but_one, 5, 1),
        JOB(the_first_ranks_die_and_then_all_but_one, 5, 5),
        JOB(a_split_keeps_its_order_and_the_original_ranks, 5, 2),
        JOB(ranks_that_destroy_abort_or_finalize_are_left_out_at_once, 5, 1),
        JOB(ranks_that_destroy_abort_or_finalize_are_left_out_at_once, 5, 5),
        JOB(a_rank_that_waits_for_a_live_one_is_called_to_the_shrink, 3, 3),
        JOB(a_rank_that_waits_elsewhere_for_a_silent_one_is_kept, 4, 1),
        JOB(a_rank_that_comes_after_the_time_out_is_refused, 3, 1),
        JOB(a_rank_that_comes_after_the_time_out_is_refused, 3, 3),
        JOB(half_of_the_ranks_are_no_majority, 4, 2),
        JOB(abort_ends_a_shrink, 3, 2),
        JOB(threads_shrink_several_communicators_at_once, 4, 2),
        JOB(misuse_is_refused_and_harms_nothing, 2, 1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
