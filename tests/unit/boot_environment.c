/* Starting from a launcher's variables, or from none. */
#include <stdio.h>
#include <unistd.h>

#include "pmix/socket.h"
#include "tests/unit/team.h"

enum { PORTS = 8 };

/* Bound and not listening: the rendezvous can use these ports, and no other program gets them. */
static int reserved[PORTS], first_port;

static bool reserve(int index)
{
    union iccl_address address = iccl_address_loopback(index ? first_port + index : 0);
    reserved[index] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(reserved[index], &address.any, sizeof address) != 0)
        return false;
    return setsockopt(reserved[index], SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0;
}

static int reserve_ports(void **state)
{
    (void)state;
    for (int attempt = 0; attempt < 1000; attempt++) {
        int count = reserve(0);
        first_port = iccl_socket_port(reserved[0]);
        while (count && count < PORTS && reserve(count))
            count++;
        if (count == PORTS)
            return 0;
        for (int i = 0; i <= count; i++)
            close(reserved[i]);
    }
    return -1;
}

static void set_number(const char *name, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(name, text, 1);
}

static void set_variables(const struct member *member)
{
    set_number("RANK", member->rank);
    set_number("WORLD_SIZE", member->size);
    set_number("MASTER_PORT", first_port);
    setenv("MASTER_ADDR", "localhost", 1);
}

static struct member launched(int rank, int size)
{
    return (struct member){.rank = rank,
                           .size = size,
                           .from_environment = true,
                           .before = set_variables,
                           .body = six_rounds};
}

static void run_processes(struct member *members, int count)
{
    for (int i = 0; i < count; i++) {
        member_start_process(&members[i]);
        iccl_sleep(10 * ICCL_MILLISECOND);
    }
    for (int i = 0; i < count; i++)
        member_wait(&members[i]);
}

TEST(ranks_may_start_before_rank_0)
{
    clearenv();
    struct member members[] = {launched(2, 3), launched(1, 3), launched(0, 3)};
    run_processes(members, 3);
    for (int i = 0; i < 3; i++) {
        assert_succeeded(&members[i]);
        assert_int_equal(members[i].local_rank, members[i].rank);
    }
}

static infinicclResult_t take_master_port(struct iccl_boot *boot)
{
    int fd = boot->rank == 1 ? iccl_socket_listen(true, first_port) : 0;
    return fd < 0 ? iccl_fail(infinicclSystemError, "MASTER_PORT: %m") : six_rounds(boot);
}

TEST(the_port_is_free_once_all_have_joined_and_local_rank_is_heeded)
{
    clearenv();
    setenv("LOCAL_RANK", "0", 1);
    struct member members[] = {launched(0, 2), launched(1, 2)};
    members[1].body = take_master_port;
    run_processes(members, 2);
    assert_succeeded(&members[0]);
    assert_succeeded(&members[1]);
    assert_int_equal(members[1].local_rank, 0);
}

TEST(taken_ports_are_passed_over_until_none_is_left)
{
    clearenv();
    int taken[PORTS];
    for (int i = 0; i < PORTS; i++)
        taken[i] = socket(AF_INET, SOCK_STREAM, 0);
    struct member members[] = {launched(0, 2), launched(1, 2)};
    for (int i = 0; i < PORTS; i++) {
        if (i == PORTS - 1) {
            run_processes(members, 2);
            assert_succeeded(&members[0]);
            assert_succeeded(&members[1]);
        }
        union iccl_address address = iccl_address_loopback(first_port + i);
        setsockopt(taken[i], SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        assert_int_equal(bind(taken[i], &address.any, sizeof address) | listen(taken[i], 8), 0);
    }
    member_run(&members[0]);
    assert_failed(&members[0], infinicclSystemError, "choose another MASTER_PORT");
    for (int i = 0; i < PORTS; i++)
        close(taken[i]);
}

/* The size tells the jobs apart, so a rank that strays makes both fail. */
static void set_own_secret(const struct member *member)
{
    set_variables(member);
    set_number("ICCL_SECRET", member->size);
}

TEST(jobs_with_one_port_and_two_secrets_keep_apart)
{
    clearenv();
    struct member members[] = {launched(0, 2), launched(0, 3), launched(1, 3), launched(2, 3),
                               launched(1, 2)};
    for (int i = 0; i < 5; i++)
        members[i].before = set_own_secret;
    run_processes(members, 5);
    for (int i = 0; i < 5; i++)
        assert_succeeded(&members[i]);
}

TEST(two_ranks_0_are_told)
{
    clearenv();
    struct member members[] = {launched(0, 2), launched(0, 2)};
    run_processes(members, 2);
    assert_failed(&members[0], infinicclInvalidUsage, "rank 0 was claimed twice");
    assert_failed(&members[1], infinicclInvalidUsage, "rank 0 was claimed twice");
}

TEST(the_missing_rank_is_named)
{
    clearenv();
    for (int rank = 0; rank < 2; rank++) {
        struct member lonely = launched(rank, 2);
        lonely.timeout = BRIEFLY;
        member_run(&lonely);
        assert_failed(&lonely, infinicclRemoteError,
                      rank ? "cannot reach rank 0 at localhost" : "rank 1 did not arrive");
    }
}

TEST(a_bad_variable_is_named)
{
    static const char *const cases[][3] = {
        {"RANK", "", "but RANK is not"},
        {"WORLD_SIZE", "", "but WORLD_SIZE is not"},
        {"MASTER_ADDR", "", "but MASTER_ADDR is not"},
        {"MASTER_PORT", "", "but MASTER_PORT is not"},
        {"RANK", "2", "RANK is '2'; use a number from 0 to 1"},
        {"RANK", "-1", "RANK is '-1'"},
        {"RANK", "%s", "RANK is '%s'"},
        {"WORLD_SIZE", "0", "WORLD_SIZE is '0'"},
        {"WORLD_SIZE", "99999999999999999999", "WORLD_SIZE is '9"},
        {"LOCAL_RANK", "1x", "LOCAL_RANK is '1x'"},
        {"MASTER_PORT", "65536", "MASTER_PORT is '65536'"},
    };
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        struct member member = launched(1, 2);
        clearenv();
        set_variables(&member);
        setenv(cases[i][0], cases[i][1], 1);
        member.before = NULL;
        member_run(&member);
        assert_failed(&member, infinicclInvalidArgument, cases[i][2]);
    }
}

TEST(no_variables_decline_and_one_rank_needs_no_peer)
{
    clearenv();
    struct iccl_settings settings = team_settings(PATIENCE);
    struct iccl_boot unset, *boot = &unset;
    assert_int_equal(iccl_boot_open_environment(&settings, &boot), infinicclSuccess);
    assert_null(boot);
    struct member only = launched(0, 1);
    member_run(&only);
    assert_succeeded(&only);
}

TEST(one_of_many_never_passes_for_alone)
{
    static struct {
        char *variables[4];
        const char *error;
    } cases[] = {
        {{NULL}, NULL},
        {{"SLURM_NTASKS=8", "SLURM_PROCID=0"}, NULL},
        {{"SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=1"}, NULL},
        {{"OMPI_COMM_WORLD_SIZE=1", "PMIX_NAMESPACE=x"}, NULL},
        {{"SLURM_STEP_NUM_TASKS=2"},
         "2 tasks and no PMIx, so they cannot find each other; add --iccl"},
        {{"SLURM_STEP_NUM_TASKS=2", "PMI_SIZE=2"}, "drop --mpi=pmi2"},
        {{"SLURM_STEP_NUM_TASKS=1", "PMI_SIZE=3"}, "PMI_SIZE says that there are 3"},
        {{"OMPI_COMM_WORLD_SIZE=4"}, "OMPI_COMM_WORLD_SIZE says that there are 4"},
        {{"PMIX_NAMESPACE=x"}, "--with-pmix"},
    };
    struct iccl_settings settings = team_settings(PATIENCE);
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        clearenv();
        for (char **variable = cases[i].variables; *variable; variable++)
            putenv(*variable);
        setenv("SLURMD_NODENAME", "n7", 1);
        struct iccl_boot *boot;
        infinicclResult_t result = iccl_boot_open_alone(&settings, &boot);
        assert_int_equal(result, cases[i].error ? infinicclInvalidUsage : infinicclSuccess);
        if (cases[i].error) {
            assert_contains(iccl_error_message(), cases[i].error);
            continue;
        }
        assert_true(boot->rank == 0 && boot->size == 1 && boot->local_rank == 0);
        assert_string_equal(boot->node, "n7");
        assert_int_equal(six_rounds(boot), infinicclSuccess);
        boot->close(boot);
    }
}

static bool two_of_three(const void *context, int rank)
{
    return rank >= *(const int *)context && rank % 3;
}

TEST(long_lists_of_ranks_are_cut_and_counted)
{
    char text[ICCL_RANK_LIST_MAX];
    assert_int_equal(iccl_ranks_list(2, two_of_three, &(int){0}, text), 1);
    assert_string_equal(text, "rank 1");
    assert_int_equal(iccl_ranks_list(ICCL_RANKS_MAX, two_of_three, &(int){1000000}, text), 32384);
    assert_string_equal(text, "ranks 1000000-1000001, 1000003-1000004, 1000006-1000007, "
                              "1000009-1000010, 1000012-1000013, 1000015-1000016, "
                              "1000018-1000019 and 32370 more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(ranks_may_start_before_rank_0),
        TEAM_TEST(the_port_is_free_once_all_have_joined_and_local_rank_is_heeded),
        TEAM_TEST(taken_ports_are_passed_over_until_none_is_left),
        TEAM_TEST(jobs_with_one_port_and_two_secrets_keep_apart),
        TEAM_TEST(two_ranks_0_are_told),
        TEAM_TEST(the_missing_rank_is_named),
        TEAM_TEST(a_bad_variable_is_named),
        TEAM_TEST(no_variables_decline_and_one_rank_needs_no_peer),
        TEAM_TEST(one_of_many_never_passes_for_alone),
        TEAM_TEST(long_lists_of_ranks_are_cut_and_counted),
    };
    return cmocka_run_group_tests(tests, reserve_ports, NULL);
}
