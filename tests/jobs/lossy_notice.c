/* A job hears once that its results are approximate, whichever ranks are in the call. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/jobs/job.h"

enum { SMALL = 100, LARGE = 100000 };

static float input[LARGE], output[LARGE];
static int log_file, real_stderr;

static void listen_to_log(void)
{
    log_file = memfd_create("log", 0);
    real_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(log_file, STDERR_FILENO), STDERR_FILENO);
}

/* Of all ranks, since they began to listen. Each must contain `words`. */
static void expect_notices(const struct job *job, int32_t expected, const char *words)
{
    char text[4096] = "";
    int32_t count = 0;
    dup2(real_stderr, STDERR_FILENO);
    assert_in_range(pread(log_file, text, sizeof text - 1, 0), 0, sizeof text);
    close(log_file);
    close(real_stderr);
    for (const char *at = text; (at = strstr(at, "results are approximate")); at++, count++)
        assert_contains(at, words);
    assert_success(
        infinicclAllReduce(&count, &count, 1, infinicclInt32, infinicclSum, job->world, NULL));
    assert_int_equal(count, expected);
}

static void reduce(infinicclComm_t comm, size_t count, infinicclRedOp_t op)
{
    assert_success(infinicclReduce(input, output, count, infinicclFloat32, op, 0, comm, NULL));
}

/* Rank 0 is the root, and so encodes nothing. */
static void only_the_first_large_sum_is_told(struct job *job)
{
    listen_to_log();
    reduce(job->world, SMALL, infinicclSum);
    reduce(job->world, LARGE, infinicclMax);
    assert_success(infinicclBcast(output, LARGE, infinicclFloat32, 0, job->world, NULL));
    expect_notices(job, 0, "");

    listen_to_log();
    reduce(job->world, LARGE, infinicclSum);
    reduce(job->world, LARGE, infinicclAvg);
    expect_notices(job, 1, "Sum and Avg by up to 0.001 times the range");

    infinicclComm_t rest;
    assert_success(infinicclCommSplit(job->world, job->rank < 2, 0, &rest));
    listen_to_log();
    reduce(rest, LARGE, infinicclSum);
    expect_notices(job, 0, "");
    assert_success(infinicclCommDestroy(rest));
}

static void a_split_without_rank_0_is_told(struct job *job)
{
    infinicclComm_t rest;
    assert_success(infinicclCommSplit(job->world, job->rank == 0, 0, &rest));
    listen_to_log();
    reduce(rest, LARGE, infinicclSum);
    expect_notices(job, 1, "compress=rel:0.001");
    assert_success(infinicclCommDestroy(rest));
}

/* Each has one rank of each node, in opposite orders. */
static void splits_across_the_same_nodes_are_told_once(struct job *job)
{
    infinicclComm_t column;
    assert_success(infinicclCommSplit(job->world, job->rank % 2,
                                      job->rank % 2 ? -job->rank : job->rank, &column));
    listen_to_log();
    reduce(column, LARGE, infinicclSum);
    expect_notices(job, 1, "Reduce #1");
    assert_success(infinicclCommDestroy(column));
}

static void a_send_is_told_when_all_calls_are_approximated(struct job *job)
{
    assert_success(infinicclCommSetOption(job->world, "compress", "int4"));
    listen_to_log();
    for (int i = 0; i < 2; i++)
        assert_success(job->rank
                           ? infinicclSend(input, LARGE, infinicclFloat32, 0, job->world, NULL)
                           : infinicclRecv(output, LARGE, infinicclFloat32, 1, job->world, NULL));
    expect_notices(job, 1, "every call but Prod with no bound");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        JOB(only_the_first_large_sum_is_told, 6, 3),
        JOB(a_split_without_rank_0_is_told, 3, 3),
        JOB(splits_across_the_same_nodes_are_told_once, 4, 2),
        JOB(a_send_is_told_when_all_calls_are_approximated, 2, 2),
    };
    setenv("ICCL_COMPRESS", "rel:1e-3", 1);
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
