/* mismatch=defer: a rank that only sends goes on, and a mismatch is still found. */
#include <unistd.h>

#include "tests/jobs/job.h"

static void defer(const struct job *job)
{
    assert_success(infinicclCommSetOption(job->world, "mismatch", "defer"));
}

static void run_rooted(const struct job *job, enum round_call call, int root, size_t count)
{
    struct round round = job_round(job, job->world, call, count);
    round.root = root;
    assert_success(round_run(&round));
    job_check_round(&round);
}

static void every_call_is_right_while_senders_run_ahead(struct job *job)
{
    static const enum round_call calls[] = {BROADCAST, GATHER, SCATTER, REDUCE, BROADCAST};
    defer(job);
    for (int i = 0; i < 1000; i++)
        run_rooted(job, calls[i / 100 % 5], i < 500 ? 1 : i % job->size,
                   i % 100 == 99 ? job_large_count() / 4 : (size_t)i % 7 * 50);
    job_exercise(job, job->world, 1000);
}

/* The others make their first call only when the root has made its last, and has left. */
static void a_root_ends_and_leaves_before_the_others_enter(struct job *job)
{
    defer(job);
    if (job->rank)
        job_meet();
    for (int i = 0; i < 8; i++)
        run_rooted(job, i % 2 ? SCATTER : BROADCAST, 0, 10);
    if (job->rank == 0) {
        assert_success(infinicclCommDestroy(job->world));
        job->world = NULL;
        job_meet();
    }
}

/* For longer than it takes to look for dead ranks. */
static void a_sender_that_has_left_is_not_blamed_for_a_late_one(struct job *job)
{
    defer(job);
    if (job->rank == 1)
        usleep(1600 * 1000);
    run_rooted(job, GATHER, 0, 10);
}

static void by_default_a_root_hears_of_a_mismatch_in_the_call_itself(struct job *job)
{
    int32_t value = job->rank;
    assert_int_not_equal(infinicclBcast(&value, 1, infinicclInt32, job->rank, job->world, NULL),
                         infinicclSuccess);
    job_meet();
}

static void assert_fails_with(const struct job *job, infinicclResult_t result, const char *text)
{
    assert_int_not_equal(result, infinicclSuccess);
    assert_contains(infinicclGetLastError(job->world), text);
    job_meet();
}

static void a_receiver_refuses_another_count_and_the_root_hears_of_it(struct job *job)
{
    int32_t values[] = {job->rank, job->rank};
    defer(job);
    infinicclResult_t result =
        infinicclBcast(values, 1 + job->rank, infinicclInt32, 0, job->world, NULL);
    assert_int_equal(values[0], job->rank);
    /* It may learn before it ever has to wait. */
    while (job->rank == 0 && result == infinicclSuccess)
        result = infinicclBcast(values, 1, infinicclInt32, 0, job->world, NULL);
    assert_fails_with(job, result, "(2 x Int32, root 0)");
}

/* On one node the Barrier takes another lane than the Gathers, so it never meets their messages. */
static void ranks_that_all_only_sent_differ_in_their_next_call(struct job *job)
{
    int32_t value = 0, all[2];
    defer(job);
    assert_success(infinicclGather(&value, all, 1, infinicclInt32, !job->rank, job->world, NULL));
    job_meet();
    assert_fails_with(job, infinicclBarrier(job->world, NULL),
                      job->nodes == 1 ? "differed in a call with a root before Barrier"
                                      : "the calls do not match");
}

/* Each then waits for a message that the other has no reason to send. */
static void a_rank_that_has_gone_on_without_its_part_is_named(struct job *job)
{
    int32_t value = 0;
    defer(job);
    const int root = job->rank == 0 ? 1 : 2;
    infinicclResult_t result = infinicclSuccess;
    if (job->rank == 0)
        job_meet();
    for (int i = 0; i < (job->rank ? 2 : 1) && result == infinicclSuccess; i++)
        result = infinicclBcast(&value, 1, infinicclInt32, root, job->world, NULL);
    if (job->rank) {
        assert_success(result);
        job_meet();
        job_meet();
    } else {
        assert_fails_with(job, result, "has gone on to Broadcast");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        JOB(every_call_is_right_while_senders_run_ahead, 2, 1),
        JOB(every_call_is_right_while_senders_run_ahead, 3, 1),
        JOB(every_call_is_right_while_senders_run_ahead, 6, 3),
        JOB(a_root_ends_and_leaves_before_the_others_enter, 3, 1),
        JOB(a_root_ends_and_leaves_before_the_others_enter, 3, 2),
        JOB(a_sender_that_has_left_is_not_blamed_for_a_late_one, 4, 2),
        JOB(by_default_a_root_hears_of_a_mismatch_in_the_call_itself, 2, 1),
        JOB(a_receiver_refuses_another_count_and_the_root_hears_of_it, 2, 1),
        JOB(a_receiver_refuses_another_count_and_the_root_hears_of_it, 2, 2),
        JOB(ranks_that_all_only_sent_differ_in_their_next_call, 2, 1),
        JOB(ranks_that_all_only_sent_differ_in_their_next_call, 2, 2),
        JOB(a_rank_that_has_gone_on_without_its_part_is_named, 3, 1),
        JOB(a_rank_that_has_gone_on_without_its_part_is_named, 3, 3),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
