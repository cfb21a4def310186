/* CPUs and adapters near a device, on the machines that the script `machines` describes. */
#include <stdio.h>
#include <stdlib.h>

#include "devices/topology/machine.h"
#include "tests/unit/unit.h"

enum { GPUS = 8 };

static struct node {
    struct iccl_machine *machine;
    iccl_pci gpus[GPUS];
    struct iccl_adapters adapters;
} a100, h100;

static cpu_set_t granted[GPUS];
static struct iccl_gpu_assignment assignments[GPUS];

static void describe(struct node *node, int i, iccl_pci gpu_bus, iccl_pci adapter_bus)
{
    node->gpus[i] = gpu_bus << 8;
    struct iccl_adapter *adapter = &node->adapters.list[node->adapters.count++];
    snprintf(adapter->name, sizeof adapter->name, "ib%d", i);
    adapter->address = adapter_bus << 8;
}

static int load(void **state)
{
    static const iccl_pci switches[] = {0x07, 0x47, 0x87, 0xb7};
    (void)state;
    for (int i = 0; i < GPUS; i++) {
        describe(&a100, i, switches[i / 2] + (i % 2 ? 8 : 0), switches[i / 2] + 5 + i % 2);
        describe(&h100, i, 0x10 * i + 0x1b, 0x10 * i + 0x18);
    }
    a100.machine = iccl_machine_load("tests/placement/dgx_a100.xml");
    h100.machine = iccl_machine_load("tests/placement/hgx_h100.xml");
    return !a100.machine || !h100.machine;
}

static int unload(void **state)
{
    (void)state;
    iccl_machine_free(a100.machine);
    iccl_machine_free(h100.machine);
    return 0;
}

static const cpu_set_t *span(cpu_set_t *cpus, int first, int last)
{
    CPU_ZERO(cpus);
    for (int cpu = first; cpu <= last; cpu++)
        CPU_SET(cpu, cpus);
    return cpus;
}

/* Rank i gets GPU i, and all get the same CPUs. */
static void grant(const struct node *node, int first, int last)
{
    for (int i = 0; i < GPUS; i++)
        assignments[i] =
            (struct iccl_gpu_assignment){span(&granted[i], first, last), node->gpus, GPUS, i};
}

static const char *cpus_of(const struct node *node, int ranks, int rank)
{
    static char text[64];
    cpu_set_t cpus;
    iccl_machine_near_cpus(node->machine, assignments, ranks, rank, &cpus);
    iccl_cpus_format(&cpus, text, sizeof text);
    return text;
}

static const char *adapters_of(const struct node *node, int rank)
{
    static char near[ICCL_ADAPTER_LIST_MAX];
    iccl_machine_near_adapters(node->machine, &assignments[rank], &node->adapters, near);
    return near;
}

TEST(whole_node_goes_to_the_numa_node_of_each_gpu)
{
    static const char *const near[] = {"48-63,176-191", "16-31,144-159", "112-127,240-255",
                                       "80-95,208-223"};
    grant(&a100, 0, 255);
    for (int i = 0; i < GPUS; i++)
        assert_string_equal(cpus_of(&a100, GPUS, i), near[i / 2]);
    grant(&h100, 0, 223);
    for (int i = 0; i < GPUS; i++)
        assert_string_equal(cpus_of(&h100, GPUS, i), i < 4 ? "0-55,112-167" : "56-111,168-223");
}

TEST(a_rank_keeps_half_of_its_share)
{
    grant(&a100, 0, 255);
    assert_string_equal(cpus_of(&a100, 1, 0), "0-63,128-191");
    /* Four ranks would crowd onto the one granted CPU of the second socket. */
    grant(&h100, 41, 56);
    assert_string_equal(cpus_of(&h100, GPUS, 0), "41-55");
    assert_string_equal(cpus_of(&h100, GPUS, 4), "41-56");
    /* Eight CPUs for eight ranks: none is made to share one. */
    grant(&h100, 51, 58);
    assert_string_equal(cpus_of(&h100, GPUS, 4), "51-58");
}

TEST(the_socket_serves_when_the_numa_node_was_not_granted)
{
    grant(&a100, 0, 0);
    span(&granted[0], 64, 71);
    for (int cpu = 0; cpu < 8; cpu++)
        CPU_SET(cpu, &granted[0]);
    assert_string_equal(cpus_of(&a100, 1, 0), "0-7");
}

TEST(binding_never_widens)
{
    unsigned seed = 1;
    int narrowed = 0;
    for (int round = 0; round < 300; round++) {
        int first = rand_r(&seed) % 256, ranks = 1 + rand_r(&seed) % GPUS;
        grant(&a100, first, first + rand_r(&seed) % (256 - first));
        for (int i = 0; i < ranks; i++) {
            cpu_set_t cpus, inside;
            iccl_machine_near_cpus(a100.machine, assignments, ranks, i, &cpus);
            CPU_AND(&inside, &cpus, &granted[i]);
            assert_true(CPU_COUNT(&cpus) && CPU_EQUAL(&inside, &cpus));
            narrowed += !CPU_EQUAL(&cpus, &granted[i]);
        }
    }
    assert_true(narrowed > 100);
}

TEST(an_unknown_device_or_machine_changes_nothing)
{
    struct node unknown = h100;
    grant(&a100, 0, 223);
    assert_string_equal(cpus_of(&h100, GPUS, 0), "0-223");
    unknown.machine = NULL;
    unknown.adapters.count = 2;
    grant(&h100, 0, 223);
    assert_string_equal(cpus_of(&unknown, GPUS, 0), "0-223");
    assert_string_equal(adapters_of(&unknown, 0), "ib0,ib1");
}

TEST(adapters_on_the_gpus_switch_come_first)
{
    static const char *const pairs[] = {"ib0,ib1", "ib2,ib3", "ib4,ib5", "ib6,ib7"};
    grant(&a100, 0, 0);
    for (int i = 0; i < GPUS; i++)
        assert_string_equal(adapters_of(&a100, i), pairs[i / 2]);
    grant(&h100, 0, 0);
    for (int i = 0; i < GPUS; i++)
        assert_string_equal(adapters_of(&h100, i), h100.adapters.list[i].name);
}

TEST(then_those_of_its_socket_then_any)
{
    struct node few = h100;
    grant(&h100, 0, 0);
    few.adapters.count = 6;
    assert_string_equal(adapters_of(&few, 7), "ib4,ib5");
    few.adapters.count = 2;
    assert_string_equal(adapters_of(&few, 7), "ib0,ib1");
}

TEST(a_cpu_rank_goes_by_its_cpus)
{
    static const struct {
        int first, last;
        const char *adapters;
    } cases[] = {{17, 17, "ib2,ib3"},
                 {192, 200, "ib4,ib5,ib6,ib7"},
                 {0, 63, "ib0,ib1,ib2,ib3"},
                 {0, 255, "ib0,ib1,ib2,ib3,ib4,ib5,ib6,ib7"}};
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++) {
        assignments[0] =
            (struct iccl_gpu_assignment){span(granted, cases[i].first, cases[i].last), NULL, 0, -1};
        assert_string_equal(adapters_of(&a100, 0), cases[i].adapters);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_node_goes_to_the_numa_node_of_each_gpu),
        cmocka_unit_test(a_rank_keeps_half_of_its_share),
        cmocka_unit_test(the_socket_serves_when_the_numa_node_was_not_granted),
        cmocka_unit_test(binding_never_widens),
        cmocka_unit_test(an_unknown_device_or_machine_changes_nothing),
        cmocka_unit_test(adapters_on_the_gpus_switch_come_first),
        cmocka_unit_test(then_those_of_its_socket_then_any),
        cmocka_unit_test(a_cpu_rank_goes_by_its_cpus),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
