/* Every algorithm of the native backend, at 1 to 65 ranks, on even and uneven nodes. */
#include <stdlib.h>

#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"
#include "tests/simulator/simulator.h"
#include "tests/unit/unit.h"

/* Small enough that a few hundred bytes cross every threshold and take several waves. */
static const struct iccl_tuning tiny = {.replicate = 256,
                                        .shallow = 24,
                                        .least_shard = 16,
                                        .shard = 16,
                                        .wave = 256,
                                        .direct_bcast = 24,
                                        .message = 32};

struct trial {
    struct iccl_call call; /* without buffers */
    int size;
    bool varies, in_place;
    struct sim_mode mode;
    size_t counts[SIM_RANKS_MAX], offsets[SIM_RANKS_MAX], total;
    char *inputs[SIM_RANKS_MAX], *buffers[SIM_RANKS_MAX];
    struct iccl_call calls[SIM_RANKS_MAX];
};

static unsigned short seed[3] = {1, 2, 3};

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

static bool has_blocks(enum iccl_kind kind)
{
    return kind >= ICCL_REDUCE_SCATTER;
}

/* Each rank's buffer is its send half and its receive half, each with room for all blocks. */
static void prepare(struct trial *t)
{
    const enum iccl_kind kind = t->call.kind;
    const size_t size = iccl_type_size(t->call.type);
    size_t largest = 0;
    t->total = 0;
    for (int i = 0; i < t->size; i++) {
        t->counts[i] = t->varies && below(2) ? below(t->call.count + 1) : t->call.count;
        t->offsets[i] = has_blocks(kind) ? t->total : 0;
        t->total = t->offsets[i] + t->counts[i];
        largest = iccl_max(largest, t->counts[i]);
    }
    for (int rank = 0; rank < t->size; rank++) {
        char *input = t->inputs[rank] = malloc(t->total * size + 1);
        for (size_t i = 0; i < t->total; i++) {
            if (t->call.type == infinicclFloat32)
                ((float *)input)[i] =
                    t->mode.deterministic ? 1 / (float)(below(999) + 1) : below(999);
            else
                input[i] = (char)below(256);
        }
        char *send = t->buffers[rank] = calloc(2 * t->total + 1, size);
        char *recv = t->in_place ? send : send + t->total * size;
        memcpy(send, input, t->total * size);
        struct iccl_call *call = &t->calls[rank];
        struct iccl_blocks blocks = {t->counts, t->offsets};
        bool scatters = kind == ICCL_REDUCE_SCATTER || kind == ICCL_SCATTER;
        bool gathers = kind == ICCL_ALL_GATHER || kind == ICCL_GATHER;
        *call = t->call;
        call->count = largest;
        call->send = send + (gathers ? t->offsets[rank] * size : 0);
        call->recv = recv + (scatters ? t->offsets[rank] * size : 0);
        if (t->varies)
            *(scatters ? &call->send_blocks : &call->recv_blocks) = blocks;
    }
}

static void assert_block(const struct trial *t, int rank, size_t at, const char *expected,
                         size_t count)
{
    size_t size = iccl_type_size(t->call.type);
    const char *result = t->buffers[rank] + (t->in_place ? 0 : t->total * size);
    if (memcmp(result + at * size, expected, count * size) != 0)
        fail_msg("wrong result on rank %d of %d: kind %d, count %zu", rank, t->size, t->call.kind,
                 t->call.count);
}

static void verify(const struct trial *t)
{
    const enum iccl_kind kind = t->call.kind;
    const size_t size = iccl_type_size(t->call.type);
    char *reduced = malloc(t->total * size + 1);
    iccl_kernel_find(iccl_kernel_set(0), t->call.type, t->call.op,
                     0)(reduced, (const void **)t->inputs, t->size, t->total, t->size);
    const char *source = iccl_kind_reduces(kind) ? reduced : t->inputs[t->call.root];
    for (int rank = 0; rank < t->size; rank++) {
        if ((kind == ICCL_REDUCE || kind == ICCL_GATHER) && rank != t->call.root)
            continue;
        if (kind == ICCL_ALL_GATHER || kind == ICCL_GATHER || kind == ICCL_ALL_TO_ALL) {
            for (int i = 0; i < t->size; i++)
                assert_block(t, rank, t->offsets[i],
                             t->inputs[i] + t->offsets[kind == ICCL_ALL_TO_ALL ? rank : i] * size,
                             t->counts[i]);
        } else {
            assert_block(t, rank, t->offsets[rank], source + t->offsets[rank] * size,
                         t->counts[rank]);
        }
    }
    free(reduced);
}

static struct sim_outcome run(struct sim *sim, struct trial *t, const struct iccl_tuning *tuning)
{
    prepare(t);
    struct sim_outcome outcome = sim_run(sim, t->calls, tuning, t->mode);
    if (outcome.fault)
        fail_msg("%s: %d ranks, kind %d, count %zu", outcome.fault, t->size, t->call.kind,
                 t->call.count);
    verify(t);
    for (int rank = 0; rank < t->size; rank++) {
        free(t->inputs[rank]);
        free(t->buffers[rank]);
    }
    return outcome;
}

static struct trial random_trial(int size, enum iccl_kind kind, bool large)
{
    struct trial t = {.call.kind = kind, .size = size, .in_place = below(2)};
    t.mode = (struct sim_mode){below(4) == 0, below(4) == 0};
    /* Int8's Avg has wider partial results; inexact floats show the order of a sum. */
    t.call.type = t.mode.deterministic || below(2) ? infinicclFloat32 : infinicclInt8;
    t.call.op = t.call.type == infinicclInt8 ? infinicclAvg : infinicclSum;
    t.call.root = (int)below(size);
    t.call.signature.count = iccl_kind_has_root(kind) && below(2) ? ICCL_SIGNATURE_DEFERS : 0;
    if (kind != ICCL_BARRIER)
        t.call.count = large ? 25 + below(has_blocks(kind) ? 16 : 600) : 1 + below(6);
    t.varies = has_blocks(kind) && kind != ICCL_ALL_TO_ALL && below(3) == 0;
    return t;
}

enum { ONE_NODE, RANK_PER_NODE, EVEN_NODES, SHUFFLED_UNEVEN_NODES, SHAPES };

static struct sim *make_layout(int size, int shape)
{
    int node_of[SIM_RANKS_MAX],
        per_node = below(4) ? 2 + (int)below(3) : ICCL_LARGE_NODE + 1 + (int)below(4), nodes = 0;
    for (int rank = 0; rank < size; rank++) {
        if (shape == SHUFFLED_UNEVEN_NODES)
            node_of[rank] = !nodes || below(per_node) == 0 ? nodes++ : (int)below(nodes);
        else
            node_of[rank] = shape == ONE_NODE ? 0 : shape == EVEN_NODES ? rank / per_node : rank;
    }
    return sim_create(size, node_of, NULL);
}

TEST(every_algorithm_at_1_to_65_ranks)
{
    iccl_algorithm *unused[] = {iccl_barrier_tree,
                                iccl_reduce_everywhere,
                                iccl_reduce_tree,
                                iccl_reduce_scatter_flat,
                                iccl_reduce_scatter_by_node,
                                iccl_all_gather_by_node,
                                iccl_broadcast_on_node,
                                iccl_broadcast_tree,
                                iccl_direct,
                                iccl_all_gather_bruck,
                                iccl_all_to_all_bruck,
                                iccl_rooted_knomial,
                                iccl_reduce_scatter_by_all_reduce};
    for (int size = 1; size <= SIM_RANKS_MAX; size += getenv("SANITIZED") && size > 16 ? 8 : 1) {
        for (int shape = 0; shape < SHAPES; shape++) {
            struct sim *sim = make_layout(size, shape);
            for (int round = 0; round < (size <= 9 ? 16 : 2); round++) {
                for (enum iccl_kind kind = 0; iccl_kind_is_collective(kind); kind++) {
                    struct trial t = random_trial(size, kind, round % 2);
                    iccl_algorithm *used = run(sim, &t, &tiny).algorithm;
                    for (size_t i = 0; i < ICCL_LENGTH(unused); i++)
                        if (unused[i] == used)
                            unused[i] = NULL;
                }
            }
            sim_destroy(sim);
        }
    }
    for (size_t i = 0; i < ICCL_LENGTH(unused); i++)
        assert_null(unused[i]);
}

/* Sockets, NUMA nodes and caches of drawn sizes. Some have ranks missing, and ranks are in any
 * order. */
static struct sim *make_nodes_with_domains(int *size)
{
    int node_of[SIM_RANKS_MAX] = {0};
    struct iccl_locality localities[SIM_RANKS_MAX] = {0};
    const size_t cores = below(6) ? 2 + below(3) : 17, caches = 1 + below(3), numas = 1 + below(2);
    const size_t per_node = cores * caches * numas * (1 + below(2)), gaps = below(3);
    const size_t all = per_node * (1 + below(3));
    *size = 0;
    for (size_t core = 0; !*size || (core < all && *size < SIM_RANKS_MAX); core++) {
        if (core % per_node && below(8) < gaps)
            continue;
        const size_t cache = core / cores, other = below(*size + 1);
        localities[*size] = localities[other];
        node_of[*size] = node_of[other];
        localities[other] =
            (struct iccl_locality){{1 + cache / caches / numas, 1 + cache / caches, 1 + cache}};
        node_of[other] = (int)(core / per_node);
        ++*size;
    }
    return sim_create(*size, node_of, localities);
}

TEST(every_algorithm_on_nodes_with_domains)
{
    /* Under this one, the blocks of a large node share messages. */
    struct iccl_tuning combining = tiny;
    combining.shallow = 16 * ICCL_KIB;
    unsigned depths = 0;
    for (int layout = 0; layout < (getenv("SANITIZED") ? 12 : 50); layout++) {
        int size;
        struct sim *sim = make_nodes_with_domains(&size);
        for (int round = 0; round < 3; round++) {
            for (enum iccl_kind kind = 0; iccl_kind_is_collective(kind); kind++) {
                struct trial t = random_trial(size, kind, round == 1);
                depths |= 1u << run(sim, &t, round == 2 ? &combining : &tiny).domain_depth;
            }
        }
        sim_destroy(sim);
    }
    assert_int_equal(depths, (2u << ICCL_LOCALITY_DEPTH) - 1);
}

TEST(large_calls_send_no_more_between_nodes_than_they_must)
{
    enum { NODES = 4, PER_NODE = 3, SIZE = NODES * PER_NODE, BYTES = SIZE * 256 * 128 };
    static const struct {
        enum iccl_kind kind;
        size_t bytes;
    } bounds[] = {{ICCL_ALL_REDUCE, 2 * BYTES / NODES * (NODES - 1)},
                  {ICCL_REDUCE_SCATTER, BYTES / NODES * (NODES - 1)},
                  {ICCL_ALL_GATHER, BYTES / NODES * (NODES - 1)}};
    int node_of[SIZE];
    for (int rank = 0; rank < SIZE; rank++)
        node_of[rank] = rank % NODES;
    struct sim *sim = sim_create(SIZE, node_of, NULL);
    for (size_t i = 0; i < ICCL_LENGTH(bounds); i++) {
        struct trial t = {.call = {.kind = bounds[i].kind, .type = infinicclFloat32}, .size = SIZE};
        t.call.count = BYTES / sizeof(float) / (has_blocks(t.call.kind) ? SIZE : 1);
        struct sim_outcome outcome = run(sim, &t, &iccl_default_tuning);
        for (int node = 0; node < NODES; node++)
            assert_int_equal(outcome.bytes_leaving[node], bounds[i].bytes);
    }
    sim_destroy(sim);
}

/* The call is cut in two, and only the shorter part is small enough for the shallow tree. */
TEST(the_last_part_of_a_reduce_scatter_may_need_more_waves)
{
    struct iccl_tuning tuning = tiny;
    tuning.shallow = 5 * SIM_RANKS_MAX / 2 * sizeof(float);
    struct sim *sim = make_layout(SIM_RANKS_MAX, RANK_PER_NODE);
    struct trial t = {.call = {.kind = ICCL_REDUCE_SCATTER, .type = infinicclFloat32, .count = 5},
                      .size = SIM_RANKS_MAX};
    assert_true(run(sim, &t, &tuning).algorithm == iccl_reduce_scatter_by_all_reduce);
    sim_destroy(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_at_1_to_65_ranks),
        cmocka_unit_test(every_algorithm_on_nodes_with_domains),
        cmocka_unit_test(large_calls_send_no_more_between_nodes_than_they_must),
        cmocka_unit_test(the_last_part_of_a_reduce_scatter_may_need_more_waves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
