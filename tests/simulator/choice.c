/* The choice of algorithm at scale, judged by the model and by the lower bounds. */
#include <math.h>

#include "tests/simulator/model.h"
#include "tests/unit/unit.h"

static struct model_cost cost_of(struct model *model, enum iccl_kind kind, size_t bytes)
{
    return model_run(model, &model_cluster, &iccl_default_tuning, kind, bytes);
}

static size_t blocks_of(enum iccl_kind kind, int ranks)
{
    return kind >= ICCL_REDUCE_SCATTER ? ranks : 1;
}

TEST(the_model_adds_up_an_exchange_between_two_nodes)
{
    const struct model_machine machine = {.network = {100, 10, 1}, .link = {0, 0, 0.5}};
    struct model *model = model_create(2, 1, NULL);
    struct model_cost cost = model_run(model, &machine, &iccl_default_tuning, ICCL_ALL_REDUCE, 64);
    assert_float_equal(cost.time, 100 + 2 * (10 + 64), 0.1);
    assert_int_equal(cost.rounds, 1);
    assert_int_equal(cost.connections, 1);
    assert_int_equal(cost.node_bytes, 64);
    model_destroy(model);
}

TEST(no_other_thresholds_would_halve_the_time)
{
    static const int layouts[][2] = {{1, 48}, {3, 5}, {12, 4}, {50, 1}};
    for (size_t i = 0; i < ICCL_LENGTH(layouts); i++) {
        struct model *model = model_create(layouts[i][0], layouts[i][1], NULL);
        for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
            for (size_t block = 12; block < 256 * ICCL_KIB; block *= 5) {
                size_t bytes = block * blocks_of(kind, layouts[i][0] * layouts[i][1]);
                double time = cost_of(model, kind, bytes).time;
                double best = model_best(model, &model_cluster, kind, bytes);
                if (time > 2 * best)
                    fail_msg("%d x %d, kind %d, %zu bytes: %.1f us against %.1f", layouts[i][0],
                             layouts[i][1], kind, bytes, time, best);
            }
        }
        model_destroy(model);
    }
}

TEST(small_calls_take_few_rounds_and_connections_at_16384_ranks)
{
    enum { RANKS = 16384, LOG = 14 };
    struct model *model = model_create(RANKS / 4, 4, NULL);
    for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
        struct model_cost cost = cost_of(model, kind, sizeof(float) * blocks_of(kind, RANKS));
        /* A barrier follows where the data alone does not hear from every rank. */
        assert_in_range(cost.rounds, 1, iccl_kind_has_root(kind) ? 2 * LOG : LOG);
        assert_in_range(cost.connections, 1, 6 * LOG);
    }
    model_destroy(model);
}

TEST(small_calls_take_few_messages_inside_a_large_node)
{
    for (int log = 5; log <= 9; log++) {
        struct model *model = model_create(1, 1 << log, NULL);
        for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
            struct model_cost cost =
                cost_of(model, kind, sizeof(float) * blocks_of(kind, 1 << log));
            assert_in_range(cost.messages, 1, (iccl_kind_has_root(kind) ? 5 : 3) * log);
        }
        model_destroy(model);
    }
}

TEST(large_calls_stay_near_the_least_bytes_between_nodes)
{
    enum { NODES = 16, PER_NODE = 4 };
    const size_t bytes = 256 * ICCL_MIB;
    struct model *model = model_create(NODES, PER_NODE, NULL);
    for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
        double least = model_least_bytes(kind, bytes, NODES, PER_NODE);
        /* A Reduce is an AllReduce whose last step serves only the root. */
        assert_in_range(cost_of(model, kind, bytes).node_bytes, least,
                        least * (kind == ICCL_REDUCE ? 2 : 1.01));
    }
    model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_adds_up_an_exchange_between_two_nodes),
        cmocka_unit_test(no_other_thresholds_would_halve_the_time),
        cmocka_unit_test(small_calls_take_few_rounds_and_connections_at_16384_ranks),
        cmocka_unit_test(small_calls_take_few_messages_inside_a_large_node),
        cmocka_unit_test(large_calls_stay_near_the_least_bytes_between_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
