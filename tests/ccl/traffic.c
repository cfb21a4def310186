/* What hybrid's pipeline sends, for layouts far larger than a test can start. */
#include "backends/hybrid/pipeline.h"
#include "common/util/types.h"
#include "devices/vendor.h"
#include "tests/reference/reference.h"
#include "tests/unit/unit.h"

enum { MOST_RANKS = 48, LAYOUTS = 60 };

static struct iccl_member members[MOST_RANKS];
static const struct iccl_member *table[MOST_RANKS];
static struct iccl_team teams[MOST_RANKS];
static struct iccl_pipeline pipelines[MOST_RANKS];
static struct iccl_runner runner;
static char buffer[256 * ICCL_MIB]; /* never touched */

/* Two to eight islands, of which one may hold nearly all ranks. */
static int lay_out(uint64_t *seed)
{
    int islands = 2 + (int)(reference_random(seed) % 7), skew = (int)(reference_random(seed) % 8);
    int size = islands + (int)(reference_random(seed) % (MOST_RANKS - islands));
    for (int rank = 0; rank < size; rank++) {
        bool crowds = (int)(reference_random(seed) % 8) < skew;
        int island = rank < islands ? rank : crowds ? 1 : (int)(reference_random(seed) % islands);
        members[rank].vendor = ICCL_DEVICE_CPU + island;
        table[rank] = &members[rank];
    }
    for (int rank = 0; rank < size; rank++) {
        teams[rank] =
            (struct iccl_team){.rank = rank, .size = size, .members = table, .device = &iccl_cpu};
        pipelines[rank] = (struct iccl_pipeline){0};
        assert_int_equal(iccl_pipeline_init(&pipelines[rank], &teams[rank]), infinicclSuccess);
    }
    return size;
}

static void add_traffic(int size, size_t element, size_t *out)
{
    for (int from = 0; from < size; from++) {
        assert_int_equal(pipelines[from].cross_count, pipelines[0].cross_count);
        for (int i = 0; i < pipelines[from].cross_count; i++) {
            for (int to = 0; to < size; to++) {
                size_t count = pipelines[from].cross_calls[i].send_blocks.counts[to];
                assert_int_equal(count, pipelines[to].cross_calls[i].recv_blocks.counts[from]);
                if (members[from].vendor != members[to].vendor)
                    out[members[from].vendor] += count * element;
                else if (from != to)
                    assert_int_equal(count, 0);
            }
        }
    }
}

TEST(all_reduce_sends_less_than_twice_the_buffer_out_of_any_island)
{
    struct iccl_runner_task task = {.runner = &runner, .memory = buffer};
    assert_int_equal(iccl_plan_reserve(&task.run.plan, MOST_RANKS), infinicclSuccess);
    uint64_t seed = 1;
    for (int layout = 0; layout < LAYOUTS; layout++) {
        int size = lay_out(&seed);
        struct iccl_call call = {.kind = ICCL_ALL_REDUCE, .send = buffer, .recv = buffer};
        call.type = iccl_type_at(reference_random(&seed) % ICCL_TYPES);
        size_t element = iccl_type_size(call.type), out[ICCL_DEVICES] = {0};
        call.count = 256 + reference_random(&seed) % (32 * ICCL_MIB / element >> layout % 16);
        for (size_t index = 0; index < iccl_pipeline_steps(&pipelines[0], &call); index++) {
            for (int rank = 0; rank < size; rank++) {
                iccl_plan_clear(&task.run.plan);
                task.call = &call;
                iccl_pipeline_write(&pipelines[rank], &task, index);
            }
            add_traffic(size, element, out);
        }
        for (int rank = 0; rank < size; rank++) {
            assert_in_range(out[members[rank].vendor], call.count * element,
                            2 * call.count * element);
            iccl_pipeline_release(&pipelines[rank]);
        }
    }
    iccl_plan_release(&task.run.plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_reduce_sends_less_than_twice_the_buffer_out_of_any_island),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
