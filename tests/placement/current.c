/* The device of each kind of communicator, on a stand-in with four GPUs. */
#include <stdlib.h>

#include "lib/registry.h"
#include "tests/unit/unit.h"

#define assert_ok(call) assert_int_equal(call, infinicclSuccess)

static const struct iccl_device *gpu;

static int current(void)
{
    int index;
    assert_ok(gpu->ops->current(gpu, &index));
    return index;
}

static int device_of(infinicclComm_t comm)
{
    int index;
    assert_ok(infinicclCommDevice(comm, &index));
    return index;
}

static int device_after_init_all(const int *devlist)
{
    infinicclComm_t comm = NULL;
    assert_ok(infinicclCommInitAll(&comm, 1, devlist));
    int index = device_of(comm);
    assert_ok(infinicclCommDestroy(comm));
    return index;
}

TEST(init_all_makes_its_device_current)
{
    assert_int_equal(device_after_init_all((int[]){2}), 2);
    assert_int_equal(current(), 2);
    assert_int_equal(device_after_init_all(NULL), 0);
    assert_int_equal(current(), 0);
}

TEST(a_device_that_is_not_there_is_refused)
{
    infinicclComm_t comm = NULL;
    assert_int_equal(infinicclCommInitAll(&comm, 1, (int[]){4}), infinicclInvalidArgument);
    assert_contains(infinicclGetLastError(NULL), "names device 4, but this rank sees only 4");
    assert_int_equal(infinicclCommInitAll(&comm, 1, (int[]){-1}), infinicclInvalidArgument);
    assert_contains(infinicclGetLastError(NULL), "names device -1");
}

TEST(a_cpu_rank_has_no_device)
{
    setenv("ICCL_DEVICE", "cpu", 1);
    assert_int_equal(device_after_init_all((int[]){7}), -1);
    setenv("ICCL_BACKEND", "nccl", 1);
    assert_int_equal(infinicclCommInitAll(&(infinicclComm_t){NULL}, 0, NULL),
                     infinicclInvalidUsage);
    assert_contains(infinicclGetLastError(NULL), "nccl does not run on --iccl-device=cpu");
    unsetenv("ICCL_DEVICE");
    setenv("ICCL_BACKEND", "native", 1);
}

TEST(init_rank_takes_the_device_that_was_current_at_the_call)
{
    infinicclUniqueId id;
    infinicclComm_t comms[3] = {NULL};
    assert_ok(infinicclGetUniqueId(&id));
    assert_ok(infinicclGroupStart());
    for (int rank = 0; rank < 3; rank++) {
        assert_ok(gpu->ops->select(gpu, 3 - rank));
        assert_ok(infinicclCommInitRank(&comms[rank], 3, id, rank));
    }
    assert_ok(infinicclGroupEnd());
    for (int rank = 0; rank < 3; rank++) {
        assert_int_equal(device_of(comms[rank]), 3 - rank);
        assert_ok(infinicclCommDestroy(comms[rank]));
    }
    assert_int_equal(current(), 1);
}

TEST(a_split_keeps_the_parents_device_and_the_threads)
{
    infinicclUniqueId id;
    infinicclComm_t parent = NULL, child;
    assert_ok(infinicclGetUniqueId(&id));
    assert_ok(gpu->ops->select(gpu, 3));
    assert_ok(infinicclCommInitRank(&parent, 1, id, 0));
    assert_ok(gpu->ops->select(gpu, 1));
    assert_ok(infinicclCommSplit(parent, 0, 0, &child));
    assert_int_equal(device_of(parent), 3);
    assert_int_equal(device_of(child), 3);
    assert_int_equal(current(), 1);
    assert_ok(infinicclCommDestroy(child));
    assert_ok(infinicclCommDestroy(parent));
}

static int start(void **state)
{
    (void)state;
    char *root = realpath("tests/standins/sdk/nvidia", NULL);
    if (!root)
        return -1;
    setenv("CUDA_HOME", root, 1);
    free(root);
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("STANDIN_DEVICES", "4", 1);
    setenv("ICCL_BACKEND", "native", 1);
    setenv("ICCL_NET", "lo", 1);
    return iccl_registry_open_device(ICCL_DEVICE_NVIDIA, &gpu) || infinicclInit(NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(init_all_makes_its_device_current),
        cmocka_unit_test(a_device_that_is_not_there_is_refused),
        cmocka_unit_test(a_cpu_rank_has_no_device),
        cmocka_unit_test(init_rank_takes_the_device_that_was_current_at_the_call),
        cmocka_unit_test(a_split_keeps_the_parents_device_and_the_threads),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
