/* The file of thresholds, as people save it and as they get it wrong. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/settings/tuning.h"
#include "tests/unit/unit.h"

static struct iccl_tuning tuning;

static infinicclResult_t read_bytes(const char *text, size_t bytes)
{
    char path[32];
    int file = memfd_create("tuning", 0);
    assert_int_equal(write(file, text, bytes), bytes);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    tuning = iccl_default_tuning;
    infinicclResult_t result = iccl_tuning_read(path, &tuning);
    close(file);
    return result;
}

TEST(ordinary_variations_give_the_same_thresholds)
{
    static const char *const files[] = {
        "format: 1\nshard: 128K\nmessage: 1024\n",
        "\xef\xbb\xbf"
        "Format: \"1\"\r\n\r\n  SHARD = '128k' # \xe6\xb3\xa8\r\nmessage:\t1K",
        "message 1024\n\n\nshard: 131072\n",
        "---\r# a comment\rshard: 128K\rmessage: 1K\r",
    };
    struct iccl_tuning expected = iccl_default_tuning;
    expected.shard = 128 * ICCL_KIB;
    expected.message = ICCL_KIB;
    for (size_t i = 0; i < ICCL_LENGTH(files); i++) {
        assert_int_equal(read_bytes(files[i], strlen(files[i])), infinicclSuccess);
        assert_memory_equal(&tuning, &expected, sizeof tuning);
    }
}

static void assert_refused(const char *text, size_t bytes, const char *cause)
{
    assert_int_equal(read_bytes(text, bytes), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), cause);
}

TEST(faults_are_named_with_their_line)
{
    static const char *const cases[][2] = {
        {"\nshart: 1K", ":2: 'shart' is unknown; use one of: format, replicate"},
        {"shard: 1M", ":1: '1M' is not a valid shard"},
        {"shard: 8", "from 16384 to 256K"},
        {"message: 1000", "a multiple of 16"},
        {"message: -16", "not a valid message"},
        {"message: 1.5K", "not a valid message"},
        {"message: 4 K", "one name and one value"},
        {"message:", "one name and one value"},
        {"message: 16\nMESSAGE: 32", ":2: MESSAGE is given twice"},
        {"format: 2", "format '2' is not one that this release reads"},
    };
    for (size_t i = 0; i < ICCL_LENGTH(cases); i++)
        assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    assert_refused("\xff\xfes\0h\0", 6, "UTF-8");
    static char large[17 * ICCL_KIB];
    assert_refused(memset(large, '\n', sizeof large), sizeof large, "at most 16 KiB");
    assert_int_equal(iccl_tuning_read("/", &tuning), infinicclInvalidArgument);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_variations_give_the_same_thresholds),
        cmocka_unit_test(faults_are_named_with_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
