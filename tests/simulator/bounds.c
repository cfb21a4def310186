/*
 * Plans stay within scratch memory, parcels and iccl_plan_bound at every legal tuning, and their
 * steps keep apart. Planning touches no buffer, so it can be shown a terabyte on a machine of any
 * size.
 */
#include <stdlib.h>

#include "backends/native/algorithms/algorithms.h"
#include "tests/simulator/steps.h"
#include "tests/unit/unit.h"

#define TERABYTE ((size_t)1 << 40)
#define SCRATCH ((char *)TERABYTE)
#define USER ((char *)(4 * TERABYTE))

enum { CORNERS = 1 << ICCL_THRESHOLDS, FEW_STEPS = 100 };

static unsigned short seed[3] = {4, 5, 6};

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

static bool fits(const char *start, size_t bytes)
{
    return !start || start >= USER ||
           (start >= SCRATCH && (size_t)(start - SCRATCH) + bytes <= ICCL_SCRATCH_BYTES);
}

static const char *fault_in(const struct iccl_plan *plan)
{
    if (plan->step_count > plan->capacity || plan->port_count > plan->capacity)
        return "a wave exceeds iccl_plan_bound";
    for (const struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        size_t read = step_bytes(step, ICCL_KERNEL_FROM_PARTIAL);
        bool within =
            fits(step->from, read) && fits(step->to, step_bytes(step, ICCL_KERNEL_TO_PARTIAL));
        for (int i = 0; i < step->port_count; i++)
            within &= step->ports[i].peer >= 0 || fits(step->ports[i].data, read);
        if (!within)
            return "a step leaves the scratch memory";
        /* That check is quadratic. */
        if (plan->step_count <= FEW_STEPS && step_hazard(plan, step))
            return step_hazard(plan, step);
        const bool has_next = step->action == ICCL_STEP_SEND && step->parcel == plan->parcels;
        if (step->parcel && step->count > (1 + has_next) * ICCL_PARCEL_BYTES)
            return "a message exceeds its parcel";
    }
    return NULL;
}

static void check_call(struct iccl_plan *plan, const struct iccl_tuning *tuning)
{
    struct iccl_schedule schedule = {.tuning = tuning};
    iccl_schedule_begin(&schedule, plan);
    const char *name = iccl_schedule_name(&schedule), *fault = NULL;
    /* By then a pipeline is full, and has used each of its buffers. */
    int waves = 3 * plan->layout->shallow.depth + 6;
    for (int wave = 0; wave < waves && schedule.algorithm && !fault; wave++) {
        iccl_schedule_next(&schedule, plan);
        fault = fault_in(plan);
    }
    if (fault)
        fail_msg("%s: %s%s, kind %d, count %zu, %d ranks on %d nodes; least-shard %zu, shard %zu, "
                 "wave %zu",
                 fault, name, plan->parcels ? ", compressed" : "", plan->call->kind,
                 plan->call->count, plan->layout->size, plan->layout->nodes, tuning->least_shard,
                 tuning->shard, tuning->wave);
}

/* A call that fills every pipeline, and one that is the largest for some other algorithm. */
static void check_tuning(struct iccl_plan *plan, const struct iccl_tuning *tuning)
{
    /* Their partial results are 1, 2 and 4 times as wide. */
    static const infinicclDataType_t types[] = {infinicclFloat32, infinicclInt64, infinicclInt8};
    static struct iccl_parcel parcels[2];
    const size_t ranks = plan->layout->size;
    const size_t edges[] = {iccl_bruck_bytes(tuning) / ranks, tuning->message / 8, tuning->shallow,
                            tuning->shallow / 4, (size_t)16 << below(24)};
    for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
        for (int variant = 0; variant < 4; variant++) {
            size_t huge = TERABYTE / (kind >= ICCL_REDUCE_SCATTER ? ranks : 1);
            size_t bytes = variant < 2 ? huge : edges[below(ICCL_LENGTH(edges))];
            struct iccl_call call = {kind,         types[below(2) ? 0 : below(ICCL_LENGTH(types))],
                                     infinicclAvg, .root = (int)below(ranks),
                                     .send = USER, .recv = USER + 2 * TERABYTE};
            call.count = iccl_max(bytes / iccl_type_size(call.type), 1);
            plan->call = &call;
            plan->parcels = variant % 2 && plan->layout->nodes > 1 ? parcels : NULL;
            plan->deterministic = below(8) == 0;
            check_call(plan, tuning);
        }
    }
    plan->call = NULL;
}

/* Each bit of a number below CORNERS picks a threshold's least or most. Others draw values. */
static struct iccl_tuning tuning_number(size_t number)
{
    struct iccl_tuning tuning;
    for (size_t i = 0; i < ICCL_THRESHOLDS; i++) {
        const struct iccl_threshold *threshold = &iccl_thresholds[i];
        size_t span = threshold->most - threshold->least;
        size_t part = number < CORNERS ? span * (number >> i & 1) : below(span) >> below(4);
        *iccl_threshold_in(threshold, &tuning) = threshold->least + part / 16 * 16;
    }
    return tuning;
}

static void check_rank(int rank, int size, const int *node_of,
                       const struct iccl_locality *localities, const struct iccl_tuning *tuning)
{
    struct iccl_layout layout;
    assert_int_equal(iccl_layout_init(&layout, rank, size, node_of, localities), infinicclSuccess);
    struct iccl_plan plan = {.layout = &layout, .scratch = SCRATCH};
    assert_int_equal(iccl_plan_reserve(&plan, iccl_plan_bound(&layout)), infinicclSuccess);
    check_tuning(&plan, tuning);
    iccl_plan_release(&plan);
    iccl_layout_release(&layout);
}

/*
 * Node 0 has `extra` more ranks than the others. Every `stride`th tuning is tried, and for half of
 * them the ranks lie in sockets, NUMA nodes and caches of 12, 6 and 2 or 3 ranks.
 */
static void check_layout(int nodes, int per_node, int extra, size_t stride)
{
    int size = nodes * per_node + extra, *node_of = calloc(size, sizeof *node_of);
    struct iccl_locality *localities = calloc(size, sizeof *localities);
    for (int rank = extra; rank < size; rank++) {
        const int local = (rank - extra) % per_node;
        node_of[rank] = (rank - extra) / per_node;
        localities[rank] = (struct iccl_locality){
            {1 + local / 12, 1 + local / 6, 1 + local / (2 + local / 6 % 2)}};
    }
    if (getenv("SANITIZED"))
        stride *= 5;
    for (size_t number = (CORNERS - 1) % stride; number < CORNERS + 64; number += stride) {
        const int rank = number % 2 ? 0 : (int)below(size);
        const struct iccl_tuning tuning = tuning_number(number);
        check_rank(rank, size, node_of, below(2) && per_node > 2 ? localities : NULL, &tuning);
    }
    free(localities);
    free(node_of);
}

TEST(on_a_few_nodes)
{
    check_layout(1, 128, 0, 1);
    check_layout(2, 1, 0, 1);
    check_layout(2, 2, 0, 1);
    check_layout(3, 1, 40, 1);
    check_layout(17, 20, 0, 1);
    check_layout(9, 24, 0, 3);
}

/* The last node lies in one cache, so the other nodes' domains divide no shard. */
TEST(where_levels_of_the_tree_keep_the_whole_shard)
{
    enum { SIZE = 31 * 16 + 3 };
    static int node_of[SIZE];
    static struct iccl_locality localities[SIZE];
    for (int rank = 0; rank < SIZE; rank++) {
        node_of[rank] = rank / 16;
        const int local = rank < SIZE - 3 ? rank % 16 : 0;
        localities[rank] = (struct iccl_locality){{1 + local / 8, 1 + local / 4, 1 + local / 2}};
    }
    for (int rank = 0; rank < 8; rank++)
        check_rank(rank, SIZE, node_of, localities, &iccl_default_tuning);
}

TEST(on_hundreds_of_nodes)
{
    check_layout(256, 2, 0, 1);
    check_layout(300, 1, 0, 3);
    check_layout(585, 7, 1, 13);
}

TEST(on_the_largest_machines)
{
    check_layout(2, 2048, 0, 31);
    check_layout(8192, 2, 0, 63);
    check_layout(78125, 2, 0, CORNERS); /* 5 to the power of 7 gives a deep tree */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_a_few_nodes),
        cmocka_unit_test(where_levels_of_the_tree_keep_the_whole_shard),
        cmocka_unit_test(on_hundreds_of_nodes),
        cmocka_unit_test(on_the_largest_machines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
