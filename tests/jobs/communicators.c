/* Communicators of the same ranks share a process's resources, but not their fate. */
#include "tests/jobs/job.h"

enum { REQUESTS = 6 };

static void assert_sum(infinicclComm_t comm, int32_t value, int32_t expected)
{
    assert_success(infinicclAllReduce(&value, &value, 1, infinicclInt32, infinicclSum, comm, NULL));
    assert_int_equal(value, expected);
}

static void a_variable_that_is_used_twice_leaves_the_first_communicator_whole(struct job *job)
{
    infinicclUniqueId id;
    infinicclComm_t comm = job->world;
    assert_success(infinicclGetUniqueId(&id));
    assert_success(infinicclCommInitRank(&comm, 1, id, 0));
    infinicclComm_t alone = comm;
    assert_success(infinicclCommSplit(job->world, 0, 0, &comm));
    assert_sum(job->world, job->rank + 1, 3);
    assert_sum(alone, job->rank + 1, job->rank + 1);
    assert_sum(comm, job->rank + 1, 3);
    assert_success(infinicclCommDestroy(alone));
    assert_success(infinicclCommDestroy(comm));
}

static void a_communicator_from_init_rank_outlives_finalize(struct job *job)
{
    infinicclComm_t comm = job_init_rank(job);
    assert_success(infinicclFinalize());
    job_exercise(job, comm, 30000);
    assert_success(infinicclCommDestroy(comm));
}

static void an_error_in_a_split_names_both_numbers(struct job *job)
{
    infinicclComm_t reversed;
    assert_success(infinicclCommSplit(job->world, 0, -job->rank, &reversed));
    assert_success(infinicclBarrier(job->world, NULL));
    if (job->rank == 0) {
        assert_success(infinicclCommAbort(reversed));
    } else {
        assert_remote_error(infinicclBarrier(reversed, NULL));
        assert_contains(infinicclGetLastError(reversed), "rank 3 (world rank 0) on n1 aborted");
    }
    /* A rank that has destroyed it can no longer pass the cause on. */
    assert_success(infinicclBarrier(job->world, NULL));
    if (job->rank)
        assert_success(infinicclCommDestroy(reversed));
}

/* Rank 0 posts more than any buffer holds, of messages and of collectives, and nobody takes it. */
static void a_full_queue_does_not_hold_up_another_communicator(struct job *job)
{
    enum { CALLS_QUEUED = 400 };
    infinicclComm_t full = job_split(job);
    struct round rounds[CALLS_QUEUED];
    infinicclRequest_t requests[CALLS_QUEUED];
    for (int i = 0; i < CALLS_QUEUED; i++)
        rounds[i] = job_round(job, full, i % 2 ? RING : BROADCAST,
                              i % 200 < 198 ? 1000 : job_large_count());
    if (job->rank)
        job_exercise(job, job->world, job_large_count() / 8);
    for (int i = 0; i < CALLS_QUEUED; i++)
        POST(&requests[i], round_run(&rounds[i]));
    if (job->rank == 0)
        job_exercise(job, job->world, job_large_count() / 8);
    for (int i = 0; i < CALLS_QUEUED; i++) {
        assert_success(infinicclRequestWait(requests[i]));
        job_check_round(&rounds[i]);
    }
    assert_success(infinicclCommDestroy(full));
}

/* Large transfers run on both communicators when rank `victim` ends the doomed one. */
static void end_in_the_middle(struct job *job, int victim, bool by_abort)
{
    static const enum round_call calls[] = {ALL_REDUCE, RING, BROADCAST};
    infinicclComm_t comms[2] = {job_split(job), job->world};
    struct round rounds[REQUESTS][2];
    infinicclRequest_t requests[REQUESTS][2];
    for (int i = 0; i < REQUESTS; i++) {
        for (int sound = 0; sound < 2; sound++) {
            rounds[i][sound] =
                job_round(job, comms[sound], calls[(i + victim) % 3], job_large_count());
            if (!by_abort && !sound && i == REQUESTS / 2 && job->rank == victim)
                rounds[i][sound].type = infinicclUInt32;
            POST(&requests[i][sound], round_run(&rounds[i][sound]));
        }
    }
    if (by_abort && job->rank == victim) {
        assert_success(infinicclCommAbort(comms[0]));
    } else {
        assert_int_not_equal(infinicclBarrier(comms[0], NULL), infinicclSuccess);
        assert_success(infinicclCommDestroy(comms[0]));
    }
    /* The buffers go at once, so that a late read or write of them shows. */
    for (int i = 0; i < REQUESTS; i++) {
        assert_true(infinicclRequestWait(requests[i][0]) || round_is_right(&rounds[i][0]));
        job_free_round(&rounds[i][0]);
    }
    for (int i = 0; i < REQUESTS; i++) {
        assert_success(infinicclRequestWait(requests[i][1]));
        job_check_round(&rounds[i][1]);
    }

    /* A new communicator may take the place of the old one, and must find nothing of it there. */
    infinicclComm_t next = job_split(job);
    job_exercise(job, next, job_large_count() / 16);
    assert_success(infinicclBarrier(job->world, NULL));
    assert_success(infinicclCommDestroy(next));
}

static void an_abort_leaves_the_other_communicators_working(struct job *job)
{
    for (int victim = 0; victim < job->size; victim++)
        end_in_the_middle(job, victim, true);
}

static void a_failure_leaves_the_other_communicators_working(struct job *job)
{
    for (int victim = 0; victim < job->size; victim++)
        end_in_the_middle(job, victim, false);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        JOB(a_variable_that_is_used_twice_leaves_the_first_communicator_whole, 2, 1),
        JOB(a_communicator_from_init_rank_outlives_finalize, 3, 2),
        JOB(an_error_in_a_split_names_both_numbers, 4, 1),
        JOB(an_error_in_a_split_names_both_numbers, 4, 2),
        JOB(a_full_queue_does_not_hold_up_another_communicator, 3, 1),
        JOB(a_full_queue_does_not_hold_up_another_communicator, 2, 2),
        JOB(an_abort_leaves_the_other_communicators_working, 3, 1),
        JOB(an_abort_leaves_the_other_communicators_working, 3, 2),
        JOB(a_failure_leaves_the_other_communicators_working, 3, 1),
        JOB(a_failure_leaves_the_other_communicators_working, 3, 2),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
