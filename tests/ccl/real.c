/*
 * The real NCCL, as far as it goes without a GPU: the release beside the header that we were built
 * with, and each VERSION_CODE=PREFIX in NCCL_RELEASES.
 */
#include <nccl.h>
#include <stdlib.h>

#include "backends/vendor/library.h"
#include "tests/unit/unit.h"

static void check_release(const char *choice, long version)
{
    const struct iccl_device device = {.id = ICCL_DEVICE_NVIDIA, .root = NCCL_PREFIX};
    struct iccl_ccl_library library;
    if (iccl_ccl_load(&device, choice, &library) != infinicclSuccess)
        fail_msg("%s", iccl_error_message());
    print_message(ICCL_CCL_FORMAT " from %s\n", ICCL_CCL(library.vendor, library.version),
                  library.path);
    assert_int_equal(library.version, version);
    assert_int_equal(library.calls.group_start(), 0);
    assert_int_equal(library.calls.group_end(), 0);
    assert_int_equal(iccl_ccl_check(&library, library.calls.group_end(), "a spare GroupEnd"),
                     infinicclInvalidUsage);
    assert_contains(iccl_error_message(), "invalid usage");
    assert_int_equal(iccl_ccl_check_comm(&library, NULL, "nothing"), infinicclInvalidArgument);
}

TEST(the_installed_release_loads_and_answers)
{
    check_release("auto", NCCL_VERSION_CODE);
    const char *releases = getenv("NCCL_RELEASES");
    char *list = strdup(releases ? releases : ""), *rest = list;
    for (char *item, *prefix; (item = strsep(&rest, " ")) && *item;) {
        long version = strtol(item, &prefix, 10);
        assert_int_equal(*prefix, '=');
        check_release(prefix + 1, version);
    }
    free(list);
}

/* NCCL's leaks are not ours. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libnccl.so";
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_installed_release_loads_and_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
