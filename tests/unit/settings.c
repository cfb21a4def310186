#include <stdlib.h>

#include "common/settings/settings.h"
#include "common/util/clock.h"
#include "common/util/log.h"
#include "tests/unit/unit.h"

static struct iccl_settings settings;

static infinicclResult_t set(const char *name, const char *text)
{
    return iccl_setting_parse(iccl_setting_find(name), text, &settings);
}

TEST(defaults_parse_and_survive_formatting)
{
    iccl_settings_default(&settings);
    assert_int_equal(settings.timeout, 1800 * ICCL_SECOND);
    assert_int_equal(settings.log, ICCL_LOG_WARN);
    struct iccl_settings again;
    memset(&again, 0, sizeof again);
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const struct iccl_setting *setting = &iccl_setting_table[i];
        char text[ICCL_SETTING_VALUE_MAX];
        assert_int_equal(iccl_setting_parse(setting, setting->fallback, &again), infinicclSuccess);
        iccl_setting_format(setting, &settings, text);
        assert_int_equal(iccl_setting_parse(setting, text, &again), infinicclSuccess);
    }
    assert_memory_equal(&settings, &again, sizeof again);
}

TEST(durations)
{
    static const struct {
        const char *text;
        uint64_t milliseconds;
    } good[] = {{"0", 0}, {"90s", 90000}, {"10M", 600000}, {"250ms", 250}, {"2h", 7200000}};
    for (size_t i = 0; i < ICCL_LENGTH(good); i++) {
        assert_int_equal(set("timeout", good[i].text), infinicclSuccess);
        assert_int_equal(settings.timeout, good[i].milliseconds * ICCL_MILLISECOND);
    }
    const char *bad[] = {"", "-1", "s", "1.5", "10 m", "1d", "9000h", "99999999999999999999999"};
    for (size_t i = 0; i < ICCL_LENGTH(bad); i++) {
        assert_int_equal(set("timeout", bad[i]), infinicclInvalidArgument);
        assert_int_equal(settings.timeout, 7200 * ICCL_SECOND);
    }
}

TEST(choices_ignore_case_and_are_listed)
{
    assert_int_equal(set("log", "INFO"), infinicclSuccess);
    assert_int_equal(settings.log, ICCL_LOG_INFO);
    assert_int_equal(set("log", "%s%n"), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "'%s%n'");
    assert_contains(iccl_error_message(), "error, warn, info, debug");
}

TEST(intercept_is_a_list_with_one_spelling)
{
    enum { MPI = ICCL_INTERCEPT_MPI, NCCL = ICCL_INTERCEPT_NCCL, TORCH = ICCL_INTERCEPT_TORCH };
    static const struct {
        const char *text, *spelling;
        int bits;
    } good[] = {{" None ", "none", 0},
                {"mpi", "mpi", MPI},
                {"nccl", "nccl", NCCL},
                {"both", "both", MPI | NCCL},
                {"nccl,mpi", "both", MPI | NCCL},
                {"torch,torch", "torch", TORCH},
                {"torch,both", "mpi,nccl,torch", MPI | NCCL | TORCH},
                {" Torch , MPI ", "mpi,torch", MPI | TORCH}};
    for (size_t i = 0; i < ICCL_LENGTH(good); i++) {
        char text[ICCL_SETTING_VALUE_MAX];
        assert_int_equal(set("intercept", good[i].text), infinicclSuccess);
        assert_int_equal(settings.intercept, good[i].bits);
        iccl_setting_format(iccl_setting_find("intercept"), &settings, text);
        assert_string_equal(text, good[i].spelling);
    }
    const char *bad[] = {"",          " ",        ",",        "nccl,",     ",nccl",  "mpi,,nccl",
                         "mpi torch", "none,mpi", "mpi,none", "nccl,gloo", "pytorch"};
    for (size_t i = 0; i < ICCL_LENGTH(bad); i++) {
        assert_int_equal(set("intercept", bad[i]), infinicclInvalidArgument);
        assert_int_equal(settings.intercept, MPI | TORCH);
    }
    assert_string_equal(iccl_error_message(),
                        "'pytorch' is not a valid intercept; use none, or any of mpi, nccl, both "
                        "(those two) and torch with commas between (mpi,torch)");
}

TEST(long_values_and_control_characters_are_refused)
{
    char text[ICCL_SETTING_VALUE_MAX + 1] = "";
    memset(text, 'a', ICCL_SETTING_VALUE_MAX);
    assert_int_equal(set("net", text), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "longer than 1023");
    assert_int_equal(set("net", text + 1), infinicclSuccess);
    assert_int_equal(set("net", "eth0\r"), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "0x0d");
}

TEST(net_lists)
{
    const char *bad[] = {"", "^", "a,", ",a", "a,^b", "a b", "../x/y"};
    for (size_t i = 0; i < ICCL_LENGTH(bad); i++)
        assert_int_equal(set("net", bad[i]), infinicclInvalidArgument);
    assert_int_equal(set("net", "eth1,mlx5_1"), infinicclSuccess);
    assert_true(iccl_settings_allow_net(&settings, "eth1"));
    assert_true(iccl_settings_allow_net(&settings, "mlx5_1:2"));
    assert_false(iccl_settings_allow_net(&settings, "eth10"));
    assert_int_equal(set("net", "^docker0"), infinicclSuccess);
    assert_false(iccl_settings_allow_net(&settings, "docker0"));
    assert_true(iccl_settings_allow_net(&settings, "eth0"));
}

TEST(codecs_have_one_spelling)
{
    static const char *const good[][2] = {
        {"NONE", "none"},          {"Int8", "int8"},
        {"ABS:1E-3", "abs:0.001"}, {"abs:.0010", "abs:0.001"},
        {"zfp:+20", "zfp:20"},     {"Plugin:/A b/C.so:x:Y", "plugin:/A b/C.so:x:Y"}};
    for (size_t i = 0; i < ICCL_LENGTH(good); i++) {
        assert_int_equal(set("compress", good[i][0]), infinicclSuccess);
        assert_string_equal(settings.compress, good[i][1]);
    }
    const char *bad[] = {"",        "abs",     "abs:",      "abs:0",  "abs:-1",  "abs:nan",
                         "abs:inf", "abs:1,5", "abs:1e999", "rel:1",  "int8:1",  "int",
                         "plugin",  "plugin:", "plugin::x", "abs: 1", "abs:1:2", ":1"};
    for (size_t i = 0; i < ICCL_LENGTH(bad); i++)
        assert_int_equal(set("compress", bad[i]), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "abs:1e-3");
}

TEST(lossy_codecs_are_not_deterministic)
{
    iccl_settings_default(&settings);
    assert_int_equal(set("compress", "int4"), infinicclSuccess);
    assert_int_equal(iccl_settings_check(&settings), infinicclSuccess);
    assert_int_equal(set("deterministic", "yes"), infinicclSuccess);
    assert_int_equal(iccl_settings_check(&settings), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "int4 is lossy");
    assert_int_equal(set("compress", "lossless"), infinicclSuccess);
    assert_int_equal(iccl_settings_check(&settings), infinicclSuccess);
}

TEST(a_bad_variable_is_named)
{
    setenv("ICCL_TIMEOUT", "soon", 1);
    assert_int_equal(iccl_settings_load(&settings), infinicclInvalidArgument);
    assert_contains(iccl_error_message(), "ICCL_TIMEOUT: 'soon'");
    setenv("ICCL_TIMEOUT", "", 1);
    assert_int_equal(iccl_settings_load(&settings), infinicclSuccess);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_parse_and_survive_formatting),
        cmocka_unit_test(durations),
        cmocka_unit_test(choices_ignore_case_and_are_listed),
        cmocka_unit_test(intercept_is_a_list_with_one_spelling),
        cmocka_unit_test(long_values_and_control_characters_are_refused),
        cmocka_unit_test(net_lists),
        cmocka_unit_test(codecs_have_one_spelling),
        cmocka_unit_test(lossy_codecs_are_not_deterministic),
        cmocka_unit_test(a_bad_variable_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
