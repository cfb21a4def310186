/* The rules for Init, Finalize and handles, in a lone process and on the public API alone. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/api/results.h"

static infinicclResult_t init_rank(infinicclComm_t *comm)
{
    infinicclUniqueId id;
    assert_success(infinicclGetUniqueId(&id));
    return infinicclCommInitRank(comm, 1, id, 0);
}

static void assert_works(infinicclComm_t comm)
{
    int32_t send = 42, recv = 0;
    assert_success(infinicclAllReduce(&send, &recv, 1, infinicclInt32, infinicclSum, comm, NULL));
    assert_int_equal(recv, 42);
}

static void assert_calls_give(infinicclComm_t comm, infinicclResult_t expected)
{
    int32_t value = 0;
    infinicclComm_t child = NULL;
    assert_int_equal(infinicclAllReduce(&value, &value, 1, infinicclInt, infinicclSum, comm, NULL),
                     expected);
    assert_int_equal(infinicclSend(&value, 1, infinicclInt, 0, comm, NULL), expected);
    assert_int_equal(infinicclRecv(&value, 1, infinicclInt, 0, comm, NULL), expected);
    assert_int_equal(infinicclBarrier(comm, NULL), expected);
    assert_int_equal(infinicclCommSplit(comm, 0, 0, &child), expected);
    assert_int_equal(infinicclCommSetOption(comm, "timeout", "10s"), expected);
    assert_string_not_equal(infinicclGetLastError(comm), "");
}

static void assert_not_a_handle(infinicclComm_t comm)
{
    int value;
    infinicclResult_t error;
    assert_calls_give(comm, infinicclInvalidArgument);
    assert_invalid_argument(infinicclCommCount(comm, &value));
    assert_invalid_argument(infinicclCommUserRank(comm, &value));
    assert_invalid_argument(infinicclCommDevice(comm, &value));
    assert_invalid_argument(infinicclCommGetAsyncError(comm, &error));
    assert_invalid_argument(infinicclCommAbort(comm));
    assert_invalid_argument(infinicclCommDestroy(comm));
}

static void assert_outside_a_job(void)
{
    int value;
    infinicclComm_t comm = NULL;
    assert_invalid_usage(infinicclGetRank(&value));
    assert_invalid_usage(infinicclGetSize(&value));
    assert_invalid_usage(infinicclGetLocalRank(&value));
    assert_invalid_usage(infinicclCommInitAll(&comm, 0, NULL));
    assert_contains(infinicclGetLastError(NULL), "Init");
}

static void assert_in_a_lone_job(void)
{
    int rank = -1, size = -1, local_rank = -1;
    assert_success(infinicclGetRank(&rank));
    assert_success(infinicclGetSize(&size));
    assert_success(infinicclGetLocalRank(&local_rank));
    assert_int_equal(rank, 0);
    assert_int_equal(size, 1);
    assert_int_equal(local_rank, 0);
}

static int init(void **state)
{
    (void)state;
    return infinicclInit(NULL, NULL);
}

static int finalize(void **state)
{
    (void)state;
    return infinicclFinalize();
}

/* The first test, so that the library has seen no other call. */
TEST(job_calls_need_init)
{
    assert_non_null(infinicclGetLastError(NULL));
    assert_outside_a_job();
    assert_invalid_usage(infinicclFinalize());
}

TEST(a_spare_finalize_does_not_cancel_the_next_init)
{
    assert_success(infinicclInit(NULL, NULL));
    assert_success(infinicclFinalize());
    assert_success(infinicclFinalize());
    assert_success(infinicclInit(NULL, NULL));
    assert_in_a_lone_job();
    assert_success(infinicclFinalize());
    assert_outside_a_job();
}

TEST(a_unique_id_needs_no_init)
{
    infinicclComm_t comm = NULL;
    assert_success(init_rank(&comm));
    assert_works(comm);
    assert_success(infinicclCommDestroy(comm));
    assert_outside_a_job();
}

TEST(init_nests_and_repeats)
{
    char *words[] = {"program", "argument", NULL}, **argv = words;
    int argc = 2;
    for (int round = 0; round < 3; round++) {
        infinicclComm_t comm = NULL;
        assert_success(infinicclInit(&argc, &argv));
        assert_success(infinicclInit(NULL, NULL));
        assert_success(infinicclCommInitAll(&comm, 0, NULL));
        assert_success(infinicclFinalize());
        assert_in_a_lone_job();
        assert_works(comm);
        assert_success(infinicclCommDestroy(comm));
        assert_success(infinicclFinalize());
        assert_outside_a_job();
    }
    assert_int_equal(argc, 2);
    assert_string_equal(argv[1], "argument");
}

TEST(finalize_ends_only_the_jobs_communicators)
{
    infinicclComm_t of_job = NULL, own = NULL;
    assert_success(infinicclInit(NULL, NULL));
    assert_success(infinicclCommInitAll(&of_job, 0, NULL));
    assert_success(init_rank(&own));
    assert_success(infinicclFinalize());
    assert_calls_give(of_job, infinicclInvalidUsage);
    assert_works(own);
    assert_success(infinicclCommDestroy(own));
    assert_success(infinicclCommDestroy(of_job));
}

TEST(garbage_is_never_dereferenced)
{
    long bystander = 7;
    void *garbage[] = {NULL, (void *)1, (void *)0xdeadbeef, (void *)UINTPTR_MAX, &bystander};
    for (size_t i = 0; i < sizeof garbage / sizeof garbage[0]; i++) {
        assert_not_a_handle(garbage[i]);
        infinicclComm_t all = garbage[i], rank = garbage[i];
        assert_success(infinicclCommInitAll(&all, 0, NULL));
        assert_success(init_rank(&rank));
        assert_works(all);
        assert_works(rank);
        assert_success(infinicclCommDestroy(all));
        assert_success(infinicclCommDestroy(rank));
    }
    assert_int_equal(bystander, 7);
}

TEST(a_destroyed_handle_is_refused_and_counts_as_empty)
{
    infinicclComm_t comm = NULL;
    assert_success(infinicclCommInitAll(&comm, 0, NULL));
    assert_success(infinicclCommDestroy(comm));
    assert_not_a_handle(comm);

    infinicclComm_t stale = comm;
    assert_success(infinicclCommInitAll(&comm, 0, NULL));
    assert_not_a_handle(stale);
    assert_works(comm);
    assert_success(infinicclCommAbort(comm));
    assert_not_a_handle(comm);
}

enum way { ALL, RANK, SPLIT, WAYS };

static void make(enum way way, infinicclComm_t parent, infinicclComm_t *comm)
{
    assert_success(way == ALL    ? infinicclCommInitAll(comm, 0, NULL)
                   : way == RANK ? init_rank(comm)
                                 : infinicclCommSplit(parent, 0, 0, comm));
}

/* The one exception: CommInitAll leaves a handle from CommInitRank as it is. */
TEST(a_variable_that_is_used_twice_gets_a_new_handle)
{
    infinicclComm_t parent = NULL;
    make(ALL, NULL, &parent);
    for (int pair = 0; pair < WAYS * WAYS; pair++) {
        infinicclComm_t comm = NULL;
        make(pair / WAYS, parent, &comm);
        infinicclComm_t saved = comm;
        make(pair % WAYS, parent, &comm);
        bool kept = pair / WAYS == RANK && pair % WAYS == ALL;
        assert_int_equal(comm == saved, kept);
        assert_works(comm);
        assert_success(infinicclCommDestroy(comm));
        if (kept)
            continue;
        assert_works(saved);
        assert_success(infinicclCommDestroy(saved));
    }
    assert_success(infinicclCommDestroy(parent));
}

TEST(init_all_writes_one_handle)
{
    infinicclComm_t comms[4] = {NULL, &comms[1], &comms[2], &comms[3]};
    assert_success(infinicclCommInitAll(comms, 4, NULL));
    for (int i = 1; i < 4; i++)
        assert_ptr_equal(comms[i], &comms[i]);
    assert_works(comms[0]);
    assert_success(infinicclCommDestroy(comms[0]));
}

TEST(null_outputs_are_refused)
{
    infinicclComm_t comm = NULL;
    assert_success(infinicclCommInitAll(&comm, 0, NULL));
    assert_invalid_argument(infinicclGetRank(NULL));
    assert_invalid_argument(infinicclGetSize(NULL));
    assert_invalid_argument(infinicclGetLocalRank(NULL));
    assert_invalid_argument(infinicclGetVersion(NULL));
    assert_invalid_argument(infinicclGetUniqueId(NULL));
    assert_invalid_argument(infinicclCommInitAll(NULL, 0, NULL));
    assert_invalid_argument(init_rank(NULL));
    assert_invalid_argument(infinicclCommCount(comm, NULL));
    assert_invalid_argument(infinicclCommUserRank(comm, NULL));
    assert_invalid_argument(infinicclCommDevice(comm, NULL));
    assert_invalid_argument(infinicclCommGetAsyncError(comm, NULL));
    assert_invalid_argument(infinicclCommSplit(comm, 0, 0, NULL));
    assert_invalid_argument(infinicclMemAlloc(NULL, 1));
    assert_works(comm);
    assert_success(infinicclCommDestroy(comm));
}

TEST(init_rank_checks_its_arguments)
{
    infinicclComm_t comm = NULL;
    infinicclUniqueId id, blank = {{0}};
    assert_success(infinicclGetUniqueId(&id));
    assert_invalid_argument(infinicclCommInitRank(&comm, 0, id, 0));
    assert_invalid_argument(infinicclCommInitRank(&comm, -1, id, 0));
    assert_invalid_argument(infinicclCommInitRank(&comm, 2, id, 2));
    assert_invalid_argument(infinicclCommInitRank(&comm, 2, id, -1));
    assert_invalid_argument(infinicclCommInitRank(&comm, 2, blank, 0));
    assert_success(infinicclCommInitRank(&comm, 1, id, 0));
    assert_success(infinicclCommDestroy(comm));
}

TEST(every_result_has_its_own_text)
{
    for (int result = 0; result < infinicclNumResults; result++) {
        assert_string_not_equal(infinicclGetErrorString(result), "");
        for (int other = 0; other < result; other++)
            assert_string_not_equal(infinicclGetErrorString(result),
                                    infinicclGetErrorString(other));
    }
    assert_non_null(infinicclGetErrorString(infinicclNumResults));
    assert_non_null(infinicclGetErrorString(-1));
}

TEST(group_end_needs_a_start)
{
    assert_invalid_usage(infinicclGroupEnd());
    assert_success(infinicclGroupStart());
    assert_success(infinicclGroupEnd());
    assert_invalid_usage(infinicclGroupEnd());
}

TEST(memory_helpers_copy_both_ways)
{
    void *memory = NULL;
    char back[6] = "";
    assert_success(infinicclMemAlloc(&memory, sizeof back));
    assert_success(infinicclMemcpy(memory, "hello", sizeof back));
    assert_success(infinicclStreamSynchronize(NULL));
    assert_success(infinicclMemcpy(back, memory, sizeof back));
    assert_string_equal(back, "hello");
    assert_invalid_argument(infinicclMemcpy(NULL, back, 1));
    assert_invalid_argument(infinicclMemcpy(back, NULL, 1));
    assert_success(infinicclMemcpy(NULL, NULL, 0));
    assert_success(infinicclMemFree(memory));
    assert_success(infinicclMemFree(NULL));
}

enum { RANKS = 3 };

struct joiner {
    pthread_t thread;
    infinicclUniqueId id;
    int rank;
    infinicclComm_t comm;
    infinicclResult_t result;
};

static void *join(void *argument)
{
    struct joiner *joiner = argument;
    joiner->result = infinicclCommInitRank(&joiner->comm, RANKS, joiner->id, joiner->rank);
    return NULL;
}

TEST(one_thread_drives_every_rank_in_a_group)
{
    struct joiner joiners[RANKS];
    infinicclUniqueId id;
    assert_success(infinicclGetUniqueId(&id));
    for (int rank = 0; rank < RANKS; rank++) {
        joiners[rank] = (struct joiner){.id = id, .rank = rank};
        assert_int_equal(pthread_create(&joiners[rank].thread, NULL, join, &joiners[rank]), 0);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        pthread_join(joiners[rank].thread, NULL);
        assert_success(joiners[rank].result);
    }

    int32_t values[RANKS] = {1, 20, 300};
    assert_success(infinicclGroupStart());
    for (int rank = 0; rank < RANKS; rank++)
        assert_success(infinicclAllReduce(&values[rank], &values[rank], 1, infinicclInt32,
                                          infinicclSum, joiners[rank].comm, NULL));
    assert_success(infinicclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++) {
        assert_int_equal(values[rank], 321);
        assert_success(infinicclCommDestroy(joiners[rank].comm));
    }
}

#define test_in_a_job(name) cmocka_unit_test_setup_teardown(name, init, finalize)

int main(void)
{
    setenv("ICCL_NET", "lo", 1);
    setenv("ICCL_TIMEOUT", "60s", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(job_calls_need_init),
        cmocka_unit_test(a_spare_finalize_does_not_cancel_the_next_init),
        cmocka_unit_test(a_unique_id_needs_no_init),
        cmocka_unit_test(init_nests_and_repeats),
        cmocka_unit_test(finalize_ends_only_the_jobs_communicators),
        test_in_a_job(garbage_is_never_dereferenced),
        test_in_a_job(a_destroyed_handle_is_refused_and_counts_as_empty),
        test_in_a_job(a_variable_that_is_used_twice_gets_a_new_handle),
        test_in_a_job(init_all_writes_one_handle),
        test_in_a_job(null_outputs_are_refused),
        cmocka_unit_test(init_rank_checks_its_arguments),
        cmocka_unit_test(every_result_has_its_own_text),
        cmocka_unit_test(group_end_needs_a_start),
        test_in_a_job(memory_helpers_copy_both_ways),
        cmocka_unit_test(one_thread_drives_every_rank_in_a_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
