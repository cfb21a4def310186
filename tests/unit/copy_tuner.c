/* The choice of a way of copying, on made-up times. */
#include "backends/native/shm/copy_tuner.h"
#include "tests/unit/unit.h"

enum { RANKS = 3, MODES = ICCL_RING_CMA + 1, EARLY = 60 };

struct node {
    struct iccl_copy_class classes[ICCL_COPY_CLASSES];
    struct iccl_copy_tuner tuners[RANKS];
    struct iccl_copy_call call;
    uint64_t now, times[MODES][2]; /* of a call, by its mode and whether it streams */
    uint64_t leads[MODES];         /* by which the others begin before the last rank */
    int settling, streak; /* CMA takes twice as long until it has had so many calls in a row */
    size_t uses[MODES][2];
};

static struct node *make_node(size_t bytes, bool may_cma)
{
    static struct node node;
    node = (struct node){.call = {ICCL_ALL_GATHER, bytes, RANKS * bytes, false},
                         .times = {{1000, 1000}, {1000, 1000}, {1000, 1000}, {1000, 1000}}};
    for (int rank = 0; rank < RANKS; rank++)
        node.tuners[rank] =
            (struct iccl_copy_tuner){node.classes, RANKS, .decides = !rank, .may_cma = may_cma};
    return &node;
}

/* Ranks arrive in any order. Returns the mean time of a call. */
static double run(struct node *node, int calls)
{
    double total = 0;
    memset(node->uses, 0, sizeof node->uses);
    for (int call = 0; call < calls; call++) {
        struct iccl_copy_method methods[RANKS];
        for (int i = 0; i < RANKS; i++)
            methods[i] = iccl_copy_tuner_begin(&node->tuners[(call + i) % RANKS], &node->call);
        /* Some may hear of a new best a call late, but a trial is the same for all. */
        for (int i = 1; i < RANKS && node->tuners->timed; i++)
            assert_true(methods[i].mode == methods->mode && methods[i].streams == methods->streams);
        node->streak = methods->mode == ICCL_RING_CMA ? node->streak + 1 : 0;
        const bool is_cold = node->streak && node->streak <= node->settling;
        const uint64_t time = node->times[methods->mode][methods->streams] << is_cold;
        const uint64_t last = node->now + node->leads[methods->mode];
        for (int rank = 0; rank < RANKS; rank++)
            if (node->tuners[rank].timed)
                iccl_copy_tuner_report(&node->tuners[rank], rank == 1 ? last : node->now,
                                       last + time);
        node->now = last + time;
        node->uses[methods->mode][methods->streams]++;
        total += (double)time;
    }
    return total / calls;
}

TEST(each_method_can_win_and_trials_then_cost_little)
{
    for (int mode = ICCL_RING_CACHED; mode < MODES; mode++) {
        for (int streams = 0; streams < 2; streams++) {
            struct node *node = make_node(4 * ICCL_MIB, true);
            node->times[mode][streams] = 500;
            run(node, EARLY);
            assert_true(run(node, 100) < 700);
            assert_true(run(node, 10000) < 500 * 1.04);
        }
    }
}

TEST(a_short_program_loses_little_where_no_method_beats_the_first)
{
    struct node *node = make_node(64 * ICCL_MIB, true);
    node->times[ICCL_RING_UNTUNED][0] = 500;
    assert_true(run(node, 20) < 500 * 1.16);
}

TEST(cma_wins_even_if_it_needs_ten_calls_to_become_fast)
{
    struct node *node = make_node(2 * ICCL_MIB, true);
    node->times[ICCL_RING_CMA][0] = 700;
    node->settling = 10;
    run(node, 200);
    run(node, 1000);
    assert_in_range(node->uses[ICCL_RING_CMA][0], 900, 1000);
}

TEST(it_follows_the_machine_both_ways)
{
    struct node *node = make_node(64 * ICCL_KIB, true);
    node->times[ICCL_RING_CACHED][0] = 500;
    run(node, 5000);
    node->times[ICCL_RING_CACHED][0] = 2000;
    run(node, 100);
    assert_true(run(node, 1000) < 1000 * 1.02);
    node->times[ICCL_RING_CACHED][0] = 500;
    run(node, 1300);
    assert_true(run(node, 1000) < 500 * 1.02);
}

TEST(work_before_the_last_rank_arrives_counts_only_where_ranks_share_cpus)
{
    for (int oversubscribed = 0; oversubscribed < 2; oversubscribed++) {
        struct node *node = make_node(64 * ICCL_KIB, true);
        node->tuners->oversubscribed = oversubscribed;
        node->times[ICCL_RING_CACHED][0] = 500;
        node->leads[ICCL_RING_CACHED] = 1000;
        run(node, 1000);
        assert_int_equal(node->uses[ICCL_RING_CACHED][0] < 500, oversubscribed);
    }
}

TEST(what_is_denied_or_would_empty_the_cache_is_never_tried)
{
    struct node *node = make_node(ICCL_MIB, false);
    run(node, 1000);
    assert_int_equal(node->uses[ICCL_RING_CMA][0], 0);
    assert_true(node->uses[ICCL_RING_CACHED][0] && node->uses[ICCL_RING_NONTEMPORAL][0]);
    for (int mode = 0; mode < MODES; mode++)
        assert_int_equal(node->uses[mode][1], 0);
}

TEST(a_root_that_defers_never_waits_for_readers_while_its_ring_has_room)
{
    struct node *node = make_node(ICCL_MIB, true);
    node->call.defers = true;
    run(node, 1000);
    assert_true(node->uses[ICCL_RING_CACHED][0] && !node->uses[ICCL_RING_CMA][0]);
}

TEST(a_trial_that_a_rank_misses_is_given_up)
{
    struct node *node = make_node(64 * ICCL_KIB, true);
    for (int rank = 0; rank < RANKS; rank++)
        node->tuners[rank].ranks++;
    run(node, 2000);
    assert_in_range(node->uses[ICCL_RING_UNTUNED][0], 1800, 1999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_method_can_win_and_trials_then_cost_little),
        cmocka_unit_test(a_short_program_loses_little_where_no_method_beats_the_first),
        cmocka_unit_test(cma_wins_even_if_it_needs_ten_calls_to_become_fast),
        cmocka_unit_test(it_follows_the_machine_both_ways),
        cmocka_unit_test(work_before_the_last_rank_arrives_counts_only_where_ranks_share_cpus),
        cmocka_unit_test(what_is_denied_or_would_empty_the_cache_is_never_tried),
        cmocka_unit_test(a_root_that_defers_never_waits_for_readers_while_its_ring_has_room),
        cmocka_unit_test(a_trial_that_a_rank_misses_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
