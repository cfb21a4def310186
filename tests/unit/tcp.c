/* Two ends of the TCP transport on loopback, each progressed by hand. */
#include <sys/mman.h>

#include "backends/native/tcp/connection.h"
#include "backends/native/tcp/tcp.h"
#include "pmix/socket.h"
#include "tests/unit/unit.h"

enum { LARGE = 200000 };

struct tcp_side {
    struct iccl_spares spares;
    struct iccl_tcp tcp;
    struct iccl_tcp_endpoint *other;
    int received;
};

static struct tcp_side sides[2], *const near = &sides[0], *const far = &sides[1];

#define RUN_UNTIL(condition)                                                 \
    for (uint64_t deadline = iccl_now() + 20 * ICCL_SECOND; !(condition);) { \
        assert_true(iccl_now() < deadline);                                  \
        iccl_tcp_progress(&near->tcp, true);                                 \
        iccl_tcp_progress(&far->tcp, true);                                  \
    }

static struct iccl_transfer *receive(struct iccl_transport *transport, struct iccl_endpoint *from,
                                     const struct iccl_wire_header *header, const void *body)
{
    (void)from, (void)header, (void)body;
    ((struct tcp_side *)transport->owner)->received++;
    return NULL;
}

static void send_to_other(struct tcp_side *side, char *body, uint32_t length)
{
    static char zeros[LARGE];
    struct iccl_transfer *transfer =
        iccl_transfer_make(&side->tcp.transport, &(struct iccl_wire_header){.length = length}, 0);
    assert_non_null(transfer);
    transfer->body = body ? body : zeros;
    transfer->is_orphan = true;
    iccl_tcp_connect(side->other);
    iccl_tcp_ops.send(&side->other->endpoint, transfer);
}

static int set_up(void **state)
{
    (void)state;
    struct iccl_settings settings;
    iccl_settings_default(&settings);
    for (struct tcp_side *side = near; side <= far; side++) {
        *side = (struct tcp_side){
            .tcp.transport = {.spares = &side->spares, .receive = receive, .owner = side}};
        assert_int_equal(iccl_tcp_open(&side->tcp, &settings, "n1", true), infinicclSuccess);
    }
    near->other = iccl_tcp_learn(&near->tcp, far->tcp.address);
    far->other = iccl_tcp_learn(&far->tcp, near->tcp.address);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (struct tcp_side *side = near; side <= far; side++) {
        iccl_tcp_close(&side->tcp);
        iccl_spares_release(&side->spares);
    }
    return 0;
}

TEST(a_failed_dial_is_made_again_later)
{
    iccl_tcp_connection_close(near->other, ICCL_CULPRIT_PATH, "no answer");
    near->other->failed_at -= ICCL_SECOND;
    send_to_other(near, NULL, 8);
    RUN_UNTIL(far->received == 1);
}

TEST(a_peer_that_could_not_be_dialled_may_dial)
{
    iccl_tcp_connection_close(near->other, ICCL_CULPRIT_PEER, "Connection refused");
    send_to_other(far, NULL, 8);
    RUN_UNTIL(near->received == 1);
    send_to_other(near, NULL, 8);
    RUN_UNTIL(far->received == 1);
}

/* The other side does not read, so the data stays in the kernel. */
TEST(an_answer_after_the_end_does_not_cancel_the_flush)
{
    RUN_UNTIL(iccl_tcp_connect(near->other));
    setsockopt(far->other->watch.fd, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int));
    setsockopt(near->other->watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
    send_to_other(near, NULL, LARGE);
    assert_null(near->other->first);
    assert_false(iccl_tcp_has_transmitted(near->other, near->other->total_written));
    iccl_tcp_shut_down(&near->tcp);
    send_to_other(near, NULL, 8);
    assert_false(iccl_tcp_is_flushed(near->other));
}

TEST(a_bad_buffer_is_no_fault_of_the_path)
{
    RUN_UNTIL(iccl_tcp_connect(near->other));
    char *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    send_to_other(near, closed, 4096);
    RUN_UNTIL(near->other->state == ICCL_TCP_CLOSED);
    assert_int_equal(near->other->culprit, ICCL_CULPRIT_BUFFER);
    munmap(closed, 4096);
}

/* Each of them is accepted and dismissed in one turn, for as long as they last. */
TEST(strangers_in_the_backlog_hold_up_no_message)
{
    enum { STRANGERS = 50 };
    RUN_UNTIL(iccl_tcp_connect(near->other));
    const union iccl_address port = iccl_address_loopback(far->tcp.address->port);
    for (int i = 0; i < STRANGERS; i++)
        iccl_socket_close(&(int){iccl_socket_connect(&port, NULL, false)});
    send_to_other(near, NULL, 8);
    assert_int_equal(poll(&(struct pollfd){far->other->watch.fd, POLLIN, 0}, 1, 20000), 1);
    iccl_tcp_progress(&far->tcp, true);
    iccl_tcp_progress(&far->tcp, true);
    assert_int_equal(far->received, 1);
}

#define ON_TWO_SIDES(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_TWO_SIDES(a_failed_dial_is_made_again_later),
        ON_TWO_SIDES(a_peer_that_could_not_be_dialled_may_dial),
        ON_TWO_SIDES(an_answer_after_the_end_does_not_cancel_the_flush),
        ON_TWO_SIDES(a_bad_buffer_is_no_fault_of_the_path),
        ON_TWO_SIDES(strangers_in_the_backlog_hold_up_no_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
