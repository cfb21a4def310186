/* What the plans send between the sockets, NUMA nodes and caches of real servers, against the
 * least. */
#include <math.h>
#include <stdlib.h>

#include "tests/simulator/model.h"
#include "tests/simulator/servers.h"
#include "tests/unit/unit.h"

static struct iccl_locality localities[SERVER_CORES_MAX];

/* The most, over all depths, of what enters a domain over the least that must. */
struct excess {
    double bytes, lines;
};

static struct excess excess_of(struct model *model, int ranks, enum iccl_kind kind, size_t block)
{
    const size_t bytes = block * (kind >= ICCL_REDUCE_SCATTER ? ranks : 1);
    const struct model_cost cost =
        model_run(model, &model_cluster, &iccl_default_tuning, kind, bytes);
    struct excess excess = {0, 0};
    for (int depth = 0; depth < ICCL_LOCALITY_DEPTH; depth++) {
        const int parts = model_count_domains(localities, ranks, depth);
        /* Only a Scatter's root sends much, and here what enters is counted. */
        const double least = kind == ICCL_SCATTER
                                 ? (double)bytes / parts
                                 : model_least_bytes(kind, bytes, parts, ranks / parts);
        excess.bytes = fmax(excess.bytes, (double)cost.bytes_in[depth] / least);
        excess.lines = fmax(excess.lines, (double)cost.lines_in[depth] / ceil(least / 64));
    }
    return excess;
}

TEST(hwloc_shows_each_servers_sockets_numa_nodes_and_caches)
{
    static const int counts[][ICCL_LOCALITY_DEPTH] = {{2, 24, 24}, {2, 8, 24}, {2, 8, 32},
                                                      {2, 2, 2},   {2, 2, 8},  {2, 2, 6}};
    for (size_t i = 0; servers[i].name; i++) {
        server_locate(&servers[i], servers[i].cores, localities);
        for (int depth = 0; depth < ICCL_LOCALITY_DEPTH; depth++)
            assert_int_equal(model_count_domains(localities, servers[i].cores, depth),
                             counts[i][depth]);
    }
}

TEST(large_calls_cross_each_level_with_the_least_bytes)
{
    for (const struct server *server = servers; server->name; server++) {
        server_locate(server, server->cores, localities);
        struct model *model = model_create(1, server->cores, localities);
        for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
            const size_t block = kind >= ICCL_REDUCE_SCATTER ? 40000 : 4000000;
            const struct excess excess = excess_of(model, server->cores, kind, block);
            /* A Reduce is an AllReduce whose last step serves only the root. */
            const double most = kind == ICCL_REDUCE ? 2 : 1.02;
            if (excess.bytes < 0.99 || excess.bytes > most || excess.lines > most)
                fail_msg("%s, kind %d: %.2f times the least bytes, and %.2f times the least lines",
                         server->name, kind, excess.bytes, excess.lines);
        }
        model_destroy(model);
    }
}

/* A leader hears once from each domain that it leads, which on these servers are up to 12 others.
 */
TEST(small_calls_cross_each_level_with_few_lines)
{
    for (const struct server *server = servers; server->name; server++) {
        server_locate(server, server->cores, localities);
        struct model *model = model_create(1, server->cores, localities);
        for (enum iccl_kind kind = ICCL_ALL_REDUCE; iccl_kind_is_collective(kind); kind++) {
            const double lines = excess_of(model, server->cores, kind, sizeof(float)).lines;
            if (lines > 14)
                fail_msg("%s, kind %d: %.2f times the least lines", server->name, kind, lines);
        }
        model_destroy(model);
    }
}

TEST(a_node_that_is_partly_filled_still_crosses_its_sockets_once)
{
    for (const struct server *server = servers; server->name; server++) {
        for (int ranks = 8; ranks < server->cores; ranks += getenv("SANITIZED") ? 94 : 26) {
            server_locate(server, ranks, localities);
            struct model *model = model_create(1, ranks, localities);
            const size_t bytes = 4000000;
            const size_t crossed =
                model_run(model, &model_cluster, &iccl_default_tuning, ICCL_ALL_REDUCE, bytes)
                    .bytes_in[0];
            if (crossed != bytes)
                fail_msg("%s, %d ranks: %zu bytes enter a socket", server->name, ranks, crossed);
            model_destroy(model);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hwloc_shows_each_servers_sockets_numa_nodes_and_caches),
        cmocka_unit_test(large_calls_cross_each_level_with_the_least_bytes),
        cmocka_unit_test(small_calls_cross_each_level_with_few_lines),
        cmocka_unit_test(a_node_that_is_partly_filled_still_crosses_its_sockets_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
