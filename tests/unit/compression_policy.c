/* What a sender chooses, with a pretended link, codec and clock. */
#include "backends/native/compression_policy.h"
#include "common/util/clock.h"
#include "tests/unit/unit.h"

#define PIECE (256 * ICCL_KIB)
#define PIECES 20000

enum choice { PLAIN, FAST, STRONG };

/* Costs are nanoseconds a byte. Arrays are by form. */
struct sender {
    double link, costs[2], shares[2];
    uint64_t delay; /* of the next piece, whatever is done with it */
    struct iccl_compression_policy policy;
    uint64_t now;
};

static struct sender at_gbit(double rate)
{
    return (struct sender){8 / rate, {0.15, 0.3}, {0.22, 0.16}, .now = ICCL_SECOND};
}

static uint64_t spend(struct sender *sender, double cost)
{
    uint64_t time = (uint64_t)(cost * PIECE) + sender->delay;
    sender->delay = 0;
    sender->now += time;
    return time;
}

static struct iccl_encoding encode(struct sender *sender, enum iccl_codec_form form)
{
    uint64_t time = spend(sender, sender->costs[form]);
    return (struct iccl_encoding){form, PIECE, (size_t)(sender->shares[form] * PIECE),
                                  sender->now - time, sender->now};
}

/* As the coder does. */
static enum choice send_piece(struct sender *sender)
{
    struct iccl_compression_policy *policy = &sender->policy;
    if (!iccl_compression_policy_wants_codec(policy, PIECE, sender->now)) {
        bool probes = iccl_compression_policy_wants_probe(policy, PIECE, sender->now);
        if (probes)
            iccl_compression_policy_probe_sent(policy, PIECE, sender->now);
        uint64_t time = spend(sender, sender->link);
        if (probes)
            iccl_compression_policy_link_timed(policy, PIECE, time);
        return PLAIN;
    }
    bool compares = iccl_compression_policy_wants_comparison(policy, sender->now);
    struct iccl_encoding made =
        encode(sender, compares ? ICCL_FORM_FAST : iccl_compression_policy_form(policy));
    iccl_compression_policy_codec_timed(policy, &made, 0);
    if (compares) {
        struct iccl_encoding fast = made;
        made = encode(sender, ICCL_FORM_STRONG);
        iccl_compression_policy_compared(policy, &fast, &made);
    }
    spend(sender, sender->link * sender->shares[made.form]);
    return made.form == ICCL_FORM_STRONG ? STRONG : FAST;
}

/* Of PIECES pieces, how many in a thousand go that way. */
static int per_mille(struct sender *sender, enum choice choice)
{
    int count = 0;
    for (int i = 0; i < PIECES; i++)
        count += send_piece(sender) == choice;
    return count * 1000 / PIECES;
}

TEST(the_choice_follows_the_link)
{
    static const struct {
        double rate;
        enum choice choice;
    } cases[] = {{0.1, STRONG}, {1, STRONG}, {5, FAST}, {10, FAST}, {20, PLAIN}, {200, PLAIN}};
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        struct sender sender = at_gbit(cases[i].rate);
        assert_in_range(per_mille(&sender, cases[i].choice), 970, 999);
    }
}

TEST(the_choice_follows_the_data)
{
    struct sender sender = at_gbit(1);
    assert_in_range(per_mille(&sender, STRONG), 980, 999);
    /* So little is left that the link waits for the codec. */
    sender.shares[ICCL_FORM_FAST] = 0.02;
    sender.shares[ICCL_FORM_STRONG] = 0.015;
    assert_in_range(per_mille(&sender, FAST), 980, 999);
    sender.shares[ICCL_FORM_FAST] = sender.shares[ICCL_FORM_STRONG] = 1;
    assert_in_range(per_mille(&sender, PLAIN), 900, 999);
    sender.shares[ICCL_FORM_FAST] = 0.22;
    sender.shares[ICCL_FORM_STRONG] = 0.16;
    assert_in_range(per_mille(&sender, STRONG), 950, 999);
}

TEST(a_link_that_changes_is_followed)
{
    struct sender sender = at_gbit(25);
    assert_in_range(per_mille(&sender, PLAIN), 980, 999);
    sender.link = 8;
    assert_in_range(per_mille(&sender, STRONG), 980, 999);
    sender.link = 0.3;
    assert_in_range(per_mille(&sender, PLAIN), 600, 999);
    assert_in_range(per_mille(&sender, PLAIN), 980, 999);
}

/* It may hit the first probe or the first encoding, when there is nothing to weigh it against. */
TEST(losing_the_cpu_once_changes_nothing)
{
    for (int late = 0; late < 24; late++) {
        struct sender sender = at_gbit(late % 2 ? 1 : 25);
        for (int i = 0; i < late / 2; i++)
            send_piece(&sender);
        sender.delay = 50 * ICCL_MILLISECOND;
        assert_in_range(per_mille(&sender, late % 2 ? STRONG : PLAIN), 970, 999);
    }
}

TEST(a_link_is_judged_by_its_telling_probes)
{
    static const double cases[][4] = {{0.7, 0.4, 0.7, 0.4}, {8, 4.5, 4.5, 7.2}, {4.5, 90, 8, 9}};
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        struct iccl_compression_policy policy = {0};
        for (int probe = 0; probe < 3; probe++)
            iccl_compression_policy_link_timed(&policy, PIECE, (uint64_t)(cases[i][probe] * PIECE));
        assert_float_equal(iccl_compression_policy_link_cost(&policy) / cases[i][3], 1, 0.03);
    }
}

TEST(a_costly_bound_is_rarely_worked_out_unless_the_link_is_slow)
{
    for (int slow = 0; slow < 2; slow++) {
        struct sender sender = at_gbit(slow ? 1 : 25);
        sender.shares[ICCL_FORM_FAST] = sender.shares[ICCL_FORM_STRONG] = 1;
        per_mille(&sender, PLAIN);
        uint64_t setup = ICCL_SECOND / 10;
        do {
            struct iccl_encoding trial = encode(&sender, ICCL_FORM_FAST);
            iccl_compression_policy_codec_timed(&sender.policy, &trial, setup);
            setup = 0;
        } while (!iccl_compression_policy_has_decided(&sender.policy));
        uint64_t until = iccl_compression_policy_rests_until(&sender.policy);
        if (slow)
            assert_int_equal(until, 0);
        else
            assert_in_range(until - sender.now, 10 * ICCL_SECOND, 100 * ICCL_SECOND);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_follows_the_link),
        cmocka_unit_test(the_choice_follows_the_data),
        cmocka_unit_test(a_link_that_changes_is_followed),
        cmocka_unit_test(losing_the_cpu_once_changes_nothing),
        cmocka_unit_test(a_link_is_judged_by_its_telling_probes),
        cmocka_unit_test(a_costly_bound_is_rarely_worked_out_unless_the_link_is_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
