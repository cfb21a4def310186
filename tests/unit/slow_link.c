/* When the progress thread may nap during a reduction, by a pretended clock. */
#include "backends/native/slow_link.h"
#include "backends/native/algorithms/layout.h"
#include "common/util/clock.h"
#include "tests/unit/unit.h"

enum { NEIGHBOUR = 1, REMOTE = 2 };
#define SHARD (256 * ICCL_KIB)
#define AT_1_GBIT (8 * SHARD)
#define AT_25_GBIT (AT_1_GBIT / 25)

struct sender {
    struct iccl_slow_link link;
    uint64_t now;
    size_t waves; /* of its call, if that is short */
};

/* Begins a wave of one send, `time` after the one before. Returns whether it may nap. */
static bool begin_wave(struct sender *sender, uint64_t time, int peer, size_t bytes)
{
    struct iccl_layout layout;
    assert_int_equal(iccl_layout_init(&layout, 0, 3, (const int[]){0, 0, 1}, NULL),
                     infinicclSuccess);
    struct iccl_port port = {.peer = peer};
    struct iccl_step step = {.action = ICCL_STEP_SEND, .ports = &port, .count = bytes};
    struct iccl_call call = {.type = infinicclUInt8,
                             .count = SHARD * (sender->waves ? sender->waves : 1000)};
    struct iccl_plan plan = {.call = &call, .layout = &layout, .steps = &step, .step_count = 1};
    iccl_slow_link_begin_wave(&sender->link, &plan, sender->now += time);
    iccl_layout_release(&layout);
    return sender->link.nap;
}

static struct sender after_slow_waves(void)
{
    struct sender sender = {.now = ICCL_SECOND};
    assert_false(begin_wave(&sender, 0, REMOTE, SHARD));
    assert_false(begin_wave(&sender, AT_1_GBIT, REMOTE, SHARD));
    assert_true(begin_wave(&sender, AT_1_GBIT, REMOTE, SHARD));
    assert_in_range(sender.link.nap, AT_1_GBIT / 4, AT_1_GBIT / 2);
    return sender;
}

TEST(a_late_rank_does_not_make_a_fast_link_slow)
{
    struct sender sender = {0};
    for (int wave = 0; wave < 20; wave++) {
        assert_false(begin_wave(&sender, wave % 2 ? ICCL_SECOND : AT_25_GBIT, REMOTE, SHARD));
        assert_int_equal(sender.link.nap, 0);
    }
}

TEST(naps_end_when_they_are_all_that_is_slow)
{
    struct sender sender = after_slow_waves();
    for (int wave = 0; wave < 8; wave++)
        begin_wave(&sender, AT_25_GBIT + 2 * sender.link.nap, REMOTE, SHARD);
    assert_int_equal(sender.link.nap, 0);
}

TEST(a_long_message_is_never_kept_waiting)
{
    struct sender sender = after_slow_waves();
    assert_false(begin_wave(&sender, AT_1_GBIT, REMOTE, SHARD + 1));
    assert_int_equal(sender.link.nap, 0);
}

TEST(a_short_call_has_short_naps)
{
    struct sender sender = after_slow_waves();
    sender.waves = 10;
    assert_true(begin_wave(&sender, AT_1_GBIT, REMOTE, SHARD));
    assert_in_range(sender.link.nap, 1, 10 * AT_1_GBIT / 100);
}

TEST(traffic_inside_the_node_says_nothing_of_the_link)
{
    struct sender sender = {0};
    for (int wave = 0; wave < 4; wave++)
        assert_false(begin_wave(&sender, AT_1_GBIT, NEIGHBOUR, SHARD));
    assert_int_equal(sender.link.nap, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_rank_does_not_make_a_fast_link_slow),
        cmocka_unit_test(naps_end_when_they_are_all_that_is_slow),
        cmocka_unit_test(a_long_message_is_never_kept_waiting),
        cmocka_unit_test(a_short_call_has_short_naps),
        cmocka_unit_test(traffic_inside_the_node_says_nothing_of_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
