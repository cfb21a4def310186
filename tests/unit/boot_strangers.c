/* The rendezvous against connections that are not its ranks, and servers that are not its own. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pmix/client.h"
#include "pmix/net.h"
#include "pmix/server.h"
#include "tests/unit/team.h"

static struct iccl_id fields;

static void make_id(void)
{
    team_make_id();
    assert_int_equal(iccl_id_decode(&team_id, &fields), infinicclSuccess);
}

static void await_input(int fd)
{
    struct iccl_timer timer = iccl_timer_start(PATIENCE);
    assert_true(iccl_socket_wait(fd, POLLIN, &timer));
}

/* Returns how many bytes came before the connection ended. */
static size_t receive(int fd, void *data, size_t bytes)
{
    size_t done = 0;
    while (iccl_socket_read(fd, data, bytes, &done) && done < bytes)
        await_input(fd);
    return done;
}

static void transmit(int fd, const void *data, size_t bytes)
{
    assert_int_equal(send(fd, data, bytes, MSG_NOSIGNAL), bytes);
}

/* Connects and reads the greeting. */
static int knock(void)
{
    union iccl_address address = iccl_address_loopback(fields.port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_true(fd >= 0);
    assert_true(connect(fd, &address.any, sizeof address) == 0 || errno == EINPROGRESS);
    unsigned char greeting[ICCL_GREETING_BYTES];
    assert_int_equal(receive(fd, greeting, sizeof greeting), sizeof greeting);
    return fd;
}

static void assert_dropped(int fd)
{
    char byte;
    assert_int_equal(receive(fd, &byte, 1), 0);
    close(fd);
}

static void assert_job_runs(void)
{
    struct member members[] = {{.rank = 0, .size = 2, .body = six_rounds},
                               {.rank = 1, .size = 2, .body = six_rounds}};
    team_run(members, 2);
    assert_succeeded(&members[0]);
    assert_succeeded(&members[1]);
}

TEST(net_lo_offers_and_listens_on_loopback_only)
{
    make_id();
    assert_int_equal(fields.count4 + fields.count6, 0);
    int listeners = 0;
    for (int fd = 0; fd < 64; fd++) {
        union iccl_address address = {.v6 = {0}};
        socklen_t bytes = sizeof address;
        if (getsockname(fd, &address.any, &bytes) != 0 || iccl_socket_port(fd) != fields.port)
            continue;
        listeners++;
        assert_int_equal(address.any.sa_family, AF_INET);
        assert_int_equal(ntohl(address.v4.sin_addr.s_addr), INADDR_LOOPBACK);
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    assert_int_equal(listeners, 1);
    assert_job_runs();
}

TEST(every_byte_of_the_secret_counts)
{
    make_id();
    for (size_t i = 0; i < ICCL_SECRET_BYTES; i++) {
        struct iccl_keys wrong = fields.keys;
        wrong.secret[i] ^= 1;
        unsigned char hello[ICCL_HELLO_BYTES];
        iccl_hello_encode(&wrong, &(struct iccl_hello){.rank = 0, .size = 2}, hello);
        int fd = knock();
        transmit(fd, hello, sizeof hello);
        assert_dropped(fd);
    }
    assert_job_runs();
}

TEST(garbage_halves_and_silence_change_nothing)
{
    make_id();
    unsigned char hello[ICCL_HELLO_BYTES], garbage[4096];
    iccl_hello_encode(&fields.keys, &(struct iccl_hello){.rank = 0, .size = 2}, hello);
    memset(garbage, 0xff, sizeof garbage);
    int silent = knock(), half = knock(), noisy = knock();
    transmit(half, hello, sizeof hello / 2);
    transmit(noisy, garbage, sizeof garbage);
    assert_dropped(noisy);
    for (size_t bytes = 0; bytes < sizeof hello; bytes++) {
        int cut = knock();
        transmit(cut, hello, bytes);
        close(cut);
    }
    assert_job_runs();
    assert_dropped(silent);
    assert_dropped(half);
}

static void limit_descriptors(rlim_t limit, struct rlimit *before)
{
    assert_int_equal(getrlimit(RLIMIT_NOFILE, before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, before->rlim_max}), 0);
}

TEST(a_crowd_cannot_use_up_the_descriptors)
{
    enum { CROWD = 400 };
    struct rlimit before;
    limit_descriptors(512, &before);
    make_id();
    int crowd[CROWD];
    for (int i = 0; i < CROWD; i++)
        crowd[i] = knock();
    assert_job_runs();
    for (int i = 0; i < CROWD; i++)
        assert_dropped(crowd[i]);
    setrlimit(RLIMIT_NOFILE, &before);
}

static int gate[2];

static void wait_at_gate(const struct member *member)
{
    (void)member;
    char byte;
    close(gate[1]);
    if (read(gate[0], &byte, 1) != 0)
        _exit(1);
}

enum { MANY = 12 };

/* Leaves the server room for two of them. Returns how many were told of the limit. */
static int join_many(bool hard)
{
    struct member members[MANY];
    if (pipe(gate) != 0)
        return -1;
    team_make_id();
    for (int rank = 0; rank < MANY; rank++) {
        members[rank] = (struct member){.rank = rank, .size = MANY, .before = wait_at_gate};
        member_start_process(&members[rank]);
    }
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)count_entries("/proc/self/fd") + 2;
    limit.rlim_max = hard ? limit.rlim_cur : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    close(gate[0]);
    close(gate[1]);
    int told = 0, failed = 0;
    for (int rank = 0; rank < MANY; rank++) {
        member_wait(&members[rank]);
        failed += members[rank].result != infinicclSuccess;
        told += strstr(members[rank].message, "ulimit -n") != NULL;
    }
    return failed == (told ? MANY : 0) ? told : -1;
}

/* In a child, since a hard limit cannot be raised again. */
static int count_told(bool hard)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(join_many(hard));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(only_the_hard_limit_on_descriptors_stops_ranks_with_a_clear_error)
{
    assert_int_equal(count_told(false), 0);
    assert_in_range(count_told(true), 1, MANY);
}

TEST(a_rank_that_breaks_the_protocol_is_named)
{
    make_id();
    unsigned char hello[ICCL_HELLO_BYTES], header[ICCL_HEADER_BYTES];
    iccl_hello_encode(&fields.keys, &(struct iccl_hello){1, 2, 0, "odd"}, hello);
    int fd = knock();
    transmit(fd, hello, sizeof hello);
    assert_int_equal(receive(fd, header, sizeof header), sizeof header);
    iccl_header_encode((struct iccl_header){ICCL_FRAME_BLOB, 0, SIZE_MAX}, header);
    transmit(fd, header, sizeof header);
    assert_dropped(fd);
    struct member other = {.rank = 0, .size = 2};
    member_run(&other);
    assert_failed(&other, infinicclRemoteError, "rank 1 on odd");
}

/* Makes team_id point to a listener that the test answers itself. */
static int pose_as_server(void)
{
    int listener = iccl_socket_listen(true, 0);
    assert_true(listener >= 0);
    fields = (struct iccl_id){.keys = {"a token", "and the secret."},
                              .port = iccl_socket_port(listener)};
    iccl_id_encode(&fields, &team_id);
    return listener;
}

static int answer(int listener, const struct iccl_keys *keys)
{
    await_input(listener);
    int fd = iccl_socket_accept(listener);
    unsigned char greeting[ICCL_GREETING_BYTES];
    iccl_greeting_encode(keys, false, greeting);
    transmit(fd, greeting, sizeof greeting);
    return fd;
}

TEST(a_wrong_greeting_is_told_nothing)
{
    int listener = pose_as_server();
    struct member only = {.rank = 0, .size = 1};
    member_start_thread(&only);
    int fd = answer(listener, &(struct iccl_keys){.token = "another"});
    char byte;
    assert_int_equal(receive(fd, &byte, 1), 0);
    member_wait(&only);
    assert_failed(&only, infinicclRemoteError, "another program or job answered");
    iccl_socket_close(&fd);
    iccl_socket_close(&listener);
}

TEST(a_rank_that_was_crowded_out_comes_again)
{
    int listener = pose_as_server();
    struct member only = {.rank = 0, .size = 1, .body = six_rounds};
    member_start_thread(&only);
    int fd = answer(listener, &fields.keys);
    unsigned char hello[ICCL_HELLO_BYTES];
    assert_int_equal(receive(fd, hello, sizeof hello), sizeof hello);
    iccl_socket_close(&fd);
    assert_int_equal(iccl_server_start(listener, &fields.keys, false), infinicclSuccess);
    member_wait(&only);
    assert_succeeded(&only);
}

/* A deferring listener keeps no connection until data comes, so its end goes unannounced. */
TEST(a_connection_that_the_server_forgot_is_noticed)
{
    int listener = pose_as_server();
    assert_int_equal(setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){60}, sizeof(int)),
                     0);
    struct member only = {.rank = 0, .size = 1};
    member_start_thread(&only);
    iccl_sleep(BRIEFLY / 3);
    iccl_socket_close(&listener);
    member_wait(&only);
    assert_failed(&only, infinicclRemoteError, "Connection refused");
}

TEST(addresses_that_refuse_or_stay_silent_are_passed_over)
{
    int silent = pose_as_server(), closed = socket(AF_INET, SOCK_STREAM, 0);
    union iccl_address any_port = iccl_address_loopback(0);
    assert_int_equal(bind(closed, &any_port.any, sizeof any_port), 0);
    make_id();
    struct iccl_target target = {.keys = fields.keys,
                                 .addresses = {iccl_address_loopback(iccl_socket_port(silent)),
                                               iccl_address_loopback(iccl_socket_port(closed)),
                                               iccl_address_loopback(fields.port),
                                               iccl_address_loopback(fields.port)},
                                 .count = 4};
    struct member other = {.rank = 1, .size = 2};
    member_start_thread(&other);
    struct iccl_boot *boot;
    assert_int_equal(iccl_client_join(&target, "test", 0, 2, PATIENCE, &boot), infinicclSuccess);
    boot->close(boot);
    member_wait(&other);
    assert_succeeded(&other);
    iccl_socket_close(&silent);
    close(closed);
}

TEST(a_loopback_id_from_elsewhere_is_refused)
{
    iccl_id_encode(&(struct iccl_id){.place = iccl_net_place() + 1}, &team_id);
    struct member only = {.rank = 0, .size = 1};
    member_run(&only);
    assert_failed(&only, infinicclInvalidUsage, "offered only loopback");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEAM_TEST(net_lo_offers_and_listens_on_loopback_only),
        TEAM_TEST(every_byte_of_the_secret_counts),
        TEAM_TEST(garbage_halves_and_silence_change_nothing),
        TEAM_TEST(a_crowd_cannot_use_up_the_descriptors),
        TEAM_TEST(only_the_hard_limit_on_descriptors_stops_ranks_with_a_clear_error),
        TEAM_TEST(a_rank_that_breaks_the_protocol_is_named),
        TEAM_TEST(a_wrong_greeting_is_told_nothing),
        TEAM_TEST(a_rank_that_was_crowded_out_comes_again),
        TEAM_TEST(a_connection_that_the_server_forgot_is_noticed),
        TEAM_TEST(addresses_that_refuse_or_stay_silent_are_passed_over),
        TEAM_TEST(a_loopback_id_from_elsewhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
