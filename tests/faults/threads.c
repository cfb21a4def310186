/* Threads and communicators in every relation: one to many, many to many, and Abort across. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tests/faults/round.h"
#include "tests/unit/unit.h"

enum { RANKS = 3, LARGE = 100000 };

struct member {
    struct round round;
    pthread_t thread;
    long first, rounds;
    infinicclResult_t result;
    bool right;
};

static void make_ranks(struct member members[RANKS])
{
    infinicclUniqueId id;
    assert_int_equal(infinicclGetUniqueId(&id), infinicclSuccess);
    infinicclGroupStart();
    for (int rank = 0; rank < RANKS; rank++) {
        struct round *round = &members[rank].round;
        *round = (struct round){.rank = rank, .size = RANKS, .type = infinicclInt32};
        round->send = calloc((size_t)2 * RANKS * LARGE, sizeof *round->send);
        round->recv = round->send + RANKS * LARGE;
        assert_int_equal(infinicclCommInitRank(&round->comm, RANKS, id, rank), infinicclSuccess);
    }
    assert_int_equal(infinicclGroupEnd(), infinicclSuccess);
}

/* The ranks before `first` were aborted. */
static void end_ranks(struct member members[RANKS], int first)
{
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank >= first)
            assert_int_equal(infinicclCommDestroy(members[rank].round.comm), infinicclSuccess);
        free(members[rank].round.send);
    }
}

static void set_round(struct round *round, long number)
{
    round->number = number;
    round->call = number % CHAIN;
    round->count = number / CHAIN % 2 ? LARGE : 5;
}

static void *run_rounds(void *argument)
{
    struct member *member = argument;
    member->result = infinicclSuccess;
    member->right = true;
    for (long i = 0; i != member->rounds && member->result == infinicclSuccess; i++) {
        set_round(&member->round, member->first + i);
        member->result = round_run(&member->round);
        member->right &= member->result != infinicclSuccess || round_is_right(&member->round);
    }
    return NULL;
}

static void start(struct member *members, int count, long rounds)
{
    for (int i = 0; i < count; i++) {
        /* Each communicator has values of its own, so that a mix-up shows. */
        members[i].first = i / RANKS * 2 * CHAIN;
        members[i].rounds = rounds;
        assert_int_equal(pthread_create(&members[i].thread, NULL, run_rounds, &members[i]), 0);
    }
}

static void one_thread_drives_all_ranks_of_two_communicators(void **state)
{
    (void)state;
    struct member members[2 * RANKS];
    make_ranks(members);
    make_ranks(members + RANKS);
    for (long number = 0; number < 2 * CHAIN; number++) {
        infinicclGroupStart();
        for (int i = 0; i < 2 * RANKS; i++) {
            set_round(&members[i].round, number + i / RANKS);
            assert_int_equal(round_run(&members[i].round), infinicclSuccess);
        }
        assert_int_equal(infinicclGroupEnd(), infinicclSuccess);
        for (int i = 0; i < 2 * RANKS; i++)
            assert_true(round_is_right(&members[i].round));
    }
    end_ranks(members, 0);
    end_ranks(members + RANKS, 0);
}

static void a_mismatch_inside_one_group_is_found(void **state)
{
    (void)state;
    struct member members[RANKS];
    make_ranks(members);
    infinicclGroupStart();
    for (int rank = 0; rank < RANKS; rank++) {
        members[rank].round.count = 4 + (rank == 1);
        round_run(&members[rank].round);
    }
    assert_int_equal(infinicclGroupEnd(), infinicclInvalidUsage);
    end_ranks(members, 0);
}

static void two_communicators_work_from_different_threads(void **state)
{
    (void)state;
    struct member members[2 * RANKS];
    make_ranks(members);
    make_ranks(members + RANKS);
    start(members, 2 * RANKS, 2 * CHAIN);
    for (int i = 0; i < 2 * RANKS; i++) {
        pthread_join(members[i].thread, NULL);
        assert_int_equal(members[i].result, infinicclSuccess);
        assert_true(members[i].right);
    }
    end_ranks(members, 0);
    end_ranks(members + RANKS, 0);
}

/* With a rank short the others are blocked; with all of them, data is on its way. */
static void abort_ends_the_calls_of_other_threads(void **state)
{
    (void)state;
    for (int running = RANKS - 1; running <= RANKS; running++) {
        struct member members[RANKS];
        make_ranks(members);
        start(members, running, -1);
        iccl_sleep(50 * ICCL_MILLISECOND);
        assert_int_equal(infinicclCommAbort(members[0].round.comm), infinicclSuccess);
        for (int rank = 0; rank < running; rank++) {
            pthread_join(members[rank].thread, NULL);
            assert_true(members[rank].right);
            /* Between two calls, the aborted rank finds its handle gone. */
            if (rank || members[0].result != infinicclInvalidArgument)
                assert_int_equal(members[rank].result, infinicclRemoteError);
        }
        end_ranks(members, 1);
    }
}

static void *shorten_timeout(void *argument)
{
    struct member *member = argument;
    member->result = infinicclCommSetOption(member->round.comm, "timeout", "100ms");
    return NULL;
}

static void a_wait_that_has_ended_does_not_hide_an_absent_rank(void **state)
{
    (void)state;
    struct member members[RANKS];
    make_ranks(members);
    for (struct member *member = members; member < members + RANKS; member++) {
        iccl_sleep(20 * ICCL_MILLISECOND); /* so rank 0 waits for the others */
        assert_int_equal(pthread_create(&member->thread, NULL, shorten_timeout, member), 0);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        pthread_join(members[rank].thread, NULL);
        assert_int_equal(members[rank].result, infinicclSuccess);
    }
    infinicclGroupStart();
    round_run(&members[1].round);
    round_run(&members[2].round);
    assert_int_equal(infinicclGroupEnd(), infinicclRemoteError);
    assert_contains(infinicclGetLastError(members[1].round.comm), "has not entered it;");
    end_ranks(members, 0);
}

int main(void)
{
    setenv("ICCL_NET", "lo", 1);
    setenv("ICCL_TIMEOUT", "0", 1);
    alarm(120);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_drives_all_ranks_of_two_communicators),
        cmocka_unit_test(a_mismatch_inside_one_group_is_found),
        cmocka_unit_test(two_communicators_work_from_different_threads),
        cmocka_unit_test(abort_ends_the_calls_of_other_threads),
        cmocka_unit_test(a_wait_that_has_ended_does_not_hide_an_absent_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
