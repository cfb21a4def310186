/* The unique id among ranks that mean well. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/team.h"

static void number(struct member *members, int size, infinicclResult_t (*body)(struct iccl_boot *))
{
    for (int rank = 0; rank < size; rank++)
        members[rank] = (struct member){.rank = rank, .size = size, .body = body};
}

static void run_and_succeed(int size, infinicclResult_t (*body)(struct iccl_boot *))
{
    static struct member members[33];
    number(members, size, body);
    team_make_id();
    team_run(members, size);
    for (int rank = 0; rank < size; rank++) {
        assert_succeeded(&members[rank]);
        assert_int_equal(members[rank].local_rank, rank);
    }
}

TEST(threads_gather)
{
    run_and_succeed(1, six_rounds);
    run_and_succeed(2, six_rounds);
    run_and_succeed(33, six_rounds);
}

static void live_on_two_nodes(const struct member *member)
{
    setenv("SLURMD_NODENAME", member->rank % 3 ? "n1" : "n10", 1);
}

TEST(forked_processes_gather_and_rank_by_node)
{
    static const int local_ranks[] = {0, 0, 1, 1, 2};
    struct member members[5];
    number(members, 5, six_rounds);
    team_make_id();
    for (int rank = 0; rank < 5; rank++) {
        members[rank].before = live_on_two_nodes;
        member_start_process(&members[rank]);
    }
    for (int rank = 0; rank < 5; rank++) {
        member_wait(&members[rank]);
        assert_succeeded(&members[rank]);
        assert_int_equal(members[rank].local_rank, local_ranks[rank]);
    }
}

static infinicclResult_t odd_ranks_fail(struct iccl_boot *boot)
{
    infinicclResult_t status = infinicclSuccess;
    if (boot->rank % 2)
        status = iccl_fail(infinicclNotSupported, "100%% of %d", boot->rank);
    struct iccl_blob *all;
    status = iccl_boot_exchange(boot, status, (struct iccl_blob){"x", 1}, PATIENCE, &all);
    ICCL_TRY(all ? infinicclInternalError : six_rounds(boot));
    return status;
}

TEST(an_exchange_spreads_the_lowest_failure_and_can_be_repeated)
{
    struct member members[4];
    number(members, 4, odd_ranks_fail);
    team_make_id();
    team_run(members, 4);
    assert_failed(&members[0], infinicclRemoteError, "rank 1 on ");
    assert_failed(&members[2], infinicclRemoteError, " failed: 100% of 1");
    assert_int_equal(members[3].result, infinicclNotSupported);
    assert_string_equal(members[3].message, "100% of 3");
}

static infinicclResult_t rank_0_sends_too_much(struct iccl_boot *boot)
{
    struct iccl_blob mine = {"", boot->rank ? 0 : ICCL_BLOB_MAX + 1};
    return iccl_boot_exchange(boot, infinicclSuccess, mine, PATIENCE, NULL);
}

TEST(too_much_data_is_refused_everywhere)
{
    struct member members[2];
    number(members, 2, rank_0_sends_too_much);
    team_make_id();
    team_run(members, 2);
    assert_failed(&members[0], infinicclInvalidArgument, "limit of 1048576");
    assert_failed(&members[1], infinicclRemoteError, "limit of 1048576");
}

TEST(a_duplicate_rank_fails_all_and_so_a_latecomer)
{
    struct member twins[] = {{.rank = 1, .size = 3}, {.rank = 1, .size = 3}};
    struct member late = {.rank = 0, .size = 3};
    team_make_id();
    for (int i = 0; i < 2; i++)
        member_start_process(&twins[i]);
    for (int i = 0; i < 2; i++)
        member_wait(&twins[i]);
    member_run(&late);
    assert_failed(&twins[0], infinicclInvalidUsage, "rank 1 was claimed twice");
    assert_failed(&twins[1], infinicclInvalidUsage, "rank 1 was claimed twice");
    assert_failed(&late, infinicclInvalidUsage, "rank 1 was claimed twice");
}

TEST(sizes_that_differ_fail_all)
{
    struct member members[] = {{.rank = 0, .size = 2}, {.rank = 1, .size = 3}};
    team_make_id();
    team_run(members, 2);
    for (int i = 0; i < 2; i++)
        assert_failed(&members[i], infinicclInvalidUsage, "give every rank the same count");
}

TEST(bad_arguments_leave_the_id_usable_once)
{
    team_make_id();
    struct member bad[] = {{.rank = 0, .size = 0},
                           {.rank = -1, .size = 2},
                           {.rank = 2, .size = 2},
                           {.rank = 0, .size = ICCL_RANKS_MAX + 1}};
    for (size_t i = 0; i < ICCL_LENGTH(bad); i++) {
        member_run(&bad[i]);
        assert_failed(&bad[i], infinicclInvalidArgument, "; use ");
    }
    struct member only = {.rank = 0, .size = 1};
    for (size_t i = 0; i < sizeof team_id; i++) {
        team_id.internal[i] ^= 0x10;
        member_run(&only);
        team_id.internal[i] ^= 0x10;
        assert_failed(&only, infinicclInvalidArgument,
                      i < 3    ? "not a unique id"
                      : i == 3 ? "another version"
                               : "damaged");
    }
    member_run(&only);
    assert_succeeded(&only);
    member_run(&only);
    assert_failed(&only, infinicclRemoteError, "an id serves once");
}

TEST(ranks_that_never_join_are_named)
{
    struct member members[] = {{.rank = 0, .size = 6}, {.rank = 2, .size = 6, .timeout = BRIEFLY}};
    team_make_id();
    team_run(members, 2);
    for (int i = 0; i < 2; i++)
        assert_failed(&members[i], infinicclRemoteError,
                      "ranks 1, 3-5 did not arrive within 300 ms");
}

static infinicclResult_t stop(struct iccl_boot *boot)
{
    (void)boot;
    raise(SIGSTOP);
    return infinicclInternalError;
}

static infinicclResult_t die(struct iccl_boot *boot)
{
    ICCL_TRY(run_rounds(boot, 1, PATIENCE));
    raise(SIGKILL);
    return infinicclInternalError;
}

/* The second round shows that the error is sticky. */
static infinicclResult_t impatient_rounds(struct iccl_boot *boot)
{
    infinicclResult_t first = run_rounds(boot, 1, BRIEFLY);
    iccl_error_record("forgotten");
    return first == infinicclSuccess ? first : run_rounds(boot, 1, 0);
}

static void run_against(struct member *culprit, struct member *others, int count)
{
    team_run(others, count);
    kill(culprit->pid, SIGKILL);
    member_wait(culprit);
}

TEST(a_stopped_rank_is_named)
{
    struct member members[3];
    number(members, 3, six_rounds);
    members[0].body = impatient_rounds;
    members[2].body = stop;
    team_make_id();
    member_start_process(&members[2]);
    run_against(&members[2], members, 2);
    assert_failed(&members[0], infinicclRemoteError, "rank 2 did not arrive");
    assert_failed(&members[1], infinicclRemoteError, "rank 2 did not arrive");
}

TEST(a_suspension_does_not_count_towards_the_time_out)
{
    struct member members[2];
    number(members, 2, six_rounds);
    members[0].timeout = 3 * ICCL_SECOND / 2;
    team_make_id();
    member_start_process(&members[0]);
    iccl_sleep(BRIEFLY);
    kill(members[0].pid, SIGSTOP);
    iccl_sleep(members[0].timeout);
    kill(members[0].pid, SIGCONT);
    iccl_sleep(BRIEFLY / 3);
    member_run(&members[1]);
    member_wait(&members[0]);
    assert_succeeded(&members[0]);
    assert_succeeded(&members[1]);
}

TEST(a_dead_rank_is_named)
{
    struct member members[3];
    number(members, 3, six_rounds);
    members[2].body = die;
    members[2].before = live_on_two_nodes;
    team_make_id();
    member_start_process(&members[2]);
    run_against(&members[2], members, 2);
    assert_failed(&members[0], infinicclRemoteError, "rank 2 on n1 died");
    assert_failed(&members[1], infinicclRemoteError, "rank 2 on n1 died");
}

static int id_pipe[2], lifeline[2];

/* Its child outlives it, and must not keep its sockets open. */
static void make_and_send_id(const struct member *member)
{
    (void)member;
    struct iccl_settings settings = team_settings(PATIENCE);
    char byte;
    close(lifeline[1]);
    if (iccl_boot_make_id(&settings, &team_id) != infinicclSuccess)
        _exit(1);
    if (fork() == 0)
        _exit(read(lifeline[0], &byte, 1) != 0);
    if (write(id_pipe[1], &team_id, sizeof team_id) != sizeof team_id)
        _exit(1);
}

static void start_maker(struct member *maker)
{
    assert_int_equal(pipe(id_pipe) | pipe(lifeline), 0);
    maker->before = make_and_send_id;
    member_start_process(maker);
    close(id_pipe[1]);
    assert_int_equal(read(id_pipe[0], &team_id, sizeof team_id), sizeof team_id);
    close(id_pipe[0]);
    close(lifeline[0]);
}

/* More than sockets buffer, so that much is still unsent when the first rank has it all. */
static infinicclResult_t one_large_round(struct iccl_boot *boot)
{
    static const char zeros[ICCL_BLOB_MAX];
    return iccl_boot_exchange(boot, infinicclSuccess, (struct iccl_blob){zeros, sizeof zeros},
                              PATIENCE, NULL);
}

TEST(the_maker_may_exit_at_once)
{
    for (int repeat = 0; repeat < 3; repeat++) {
        struct member members[8];
        number(members, 8, one_large_round);
        start_maker(&members[0]);
        team_run(members + 1, 7);
        member_wait(&members[0]);
        close(lifeline[1]);
        for (int rank = 0; rank < 8; rank++)
            assert_succeeded(&members[rank]);
    }
}

TEST(a_dead_maker_is_noticed_though_its_child_lives)
{
    struct member members[] = {{.rank = 0, .size = 3}, {.rank = 1, .size = 3}};
    start_maker(&members[0]);
    kill(members[0].pid, SIGKILL);
    member_wait(&members[0]);
    member_run(&members[1]);
    assert_failed(&members[1], infinicclRemoteError, "127.0.0.1: Connection refused");
    close(lifeline[1]);

    number(members, 2, six_rounds);
    members[0].body = die;
    start_maker(&members[0]);
    run_against(&members[0], &members[1], 1);
    close(lifeline[1]);
    assert_failed(&members[1], infinicclRemoteError, "made the unique id died");
}

static pid_t maker_pid;

static infinicclResult_t rounds_once_the_maker_stops(struct iccl_boot *boot)
{
    waitpid(maker_pid, NULL, WUNTRACED);
    return impatient_rounds(boot);
}

TEST(a_stopped_maker_is_named)
{
    struct member members[2];
    number(members, 2, rounds_once_the_maker_stops);
    members[0].body = stop;
    start_maker(&members[0]);
    maker_pid = members[0].pid;
    run_against(&members[0], &members[1], 1);
    close(lifeline[1]);
    assert_failed(&members[1], infinicclRemoteError, "made the unique id has stopped answering");
}

static void ignore(int signal)
{
    (void)signal;
}

static void start_alarms(const struct member *member)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    (void)member;
}

TEST(signals_interrupt_nothing)
{
    struct member members[3];
    number(members, 3, six_rounds);
    team_make_id();
    for (int rank = 0; rank < 3; rank++) {
        members[rank].before = start_alarms;
        member_start_process(&members[rank]);
        iccl_sleep(10 * ICCL_MILLISECOND);
    }
    for (int rank = 0; rank < 3; rank++) {
        member_wait(&members[rank]);
        assert_succeeded(&members[rank]);
    }
}

/* If the server's thread took the signal, its default action would end this process. */
TEST(the_server_takes_no_signal)
{
    team_make_id();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    kill(getpid(), SIGUSR1);
    struct member only = {.rank = 0, .size = 1};
    member_run(&only);
    assert_succeeded(&only);
    assert_int_equal(sigtimedwait(&one, NULL, &(struct timespec){0}), SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
}

static infinicclResult_t one_round(struct iccl_boot *boot)
{
    return run_rounds(boot, 1, PATIENCE);
}

/* The fixture counts descriptors and threads. */
TEST(a_thousand_life_cycles_leave_nothing)
{
    size_t before = 0;
    for (int cycle = -100; cycle < 1000; cycle++) {
        if (cycle == 0)
            before = mallinfo2().uordblks;
        run_and_succeed(2, one_round);
    }
    assert_int_equal(team_tear_down(NULL), 0);
    assert_in_range(mallinfo2().uordblks, 0, before + 16 * ICCL_KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(threads_gather),
        TEAM_TEST(forked_processes_gather_and_rank_by_node),
        TEAM_TEST(an_exchange_spreads_the_lowest_failure_and_can_be_repeated),
        TEAM_TEST(too_much_data_is_refused_everywhere),
        TEAM_TEST(a_duplicate_rank_fails_all_and_so_a_latecomer),
        TEAM_TEST(sizes_that_differ_fail_all),
        TEAM_TEST(bad_arguments_leave_the_id_usable_once),
        TEAM_TEST(ranks_that_never_join_are_named),
        TEAM_TEST(a_stopped_rank_is_named),
        TEAM_TEST(a_suspension_does_not_count_towards_the_time_out),
        TEAM_TEST(a_dead_rank_is_named),
        TEAM_TEST(the_maker_may_exit_at_once),
        TEAM_TEST(a_dead_maker_is_noticed_though_its_child_lives),
        TEAM_TEST(a_stopped_maker_is_named),
        TEAM_TEST(signals_interrupt_nothing),
        TEAM_TEST(the_server_takes_no_signal),
        TEAM_TEST(a_thousand_life_cycles_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
