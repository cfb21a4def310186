#include "spank/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "spank/variables.h"

#define NAME_MAX_BYTES (SPANK_OPTION_MAXLEN + 1)

static char **values; /* by index */
static bool given;
static char **file_values; /* likewise */
static struct {
    int argc;
    char **argv;
} site;

static void name_option(size_t index, char name[NAME_MAX_BYTES])
{
    if (index < iccl_setting_count)
        snprintf(name, NAME_MAX_BYTES, "iccl-%s", iccl_setting_table[index].name);
    else
        snprintf(name, NAME_MAX_BYTES, "iccl");
}

static void describe(const struct iccl_setting *setting, char *text, size_t capacity)
{
    snprintf(text, capacity, "%s", setting->help);
    for (int i = 0; setting->choices && setting->choices[i]; i++)
        iccl_text_append(text, capacity, "%s%s", i ? ", " : ": ", setting->choices[i]);
}

static infinicclResult_t register_option(spank_t spank, size_t index, spank_opt_cb_f callback)
{
    /* Slurm copies the strings. */
    char name[NAME_MAX_BYTES];
    char usage[512] = "Start the tasks as the ranks of an InfiniCCL job";
    struct spank_option option = {.name = name, .usage = usage, .val = (int)index, .cb = callback};
    name_option(index, name);
    if (index < iccl_setting_count) {
        describe(&iccl_setting_table[index], usage, sizeof usage);
        option.arginfo = (char *)iccl_setting_table[index].argument;
        option.has_arg = 1;
    }
    spank_err_t error = spank_option_register(spank, &option);
    if (error != ESPANK_SUCCESS)
        return iccl_fail(infinicclSystemError, "cannot add --%s: %s", name, spank_strerror(error));
    return infinicclSuccess;
}

infinicclResult_t iccl_options_register(spank_t spank, spank_opt_cb_f callback)
{
    values = calloc(iccl_setting_count + 1, 2 * sizeof *values);
    if (!values)
        return iccl_fail_memory();
    file_values = values + iccl_setting_count + 1;
    ICCL_TRY(register_option(spank, iccl_setting_count, callback));
    for (size_t i = 0; i < iccl_setting_count; i++)
        ICCL_TRY(register_option(spank, i, callback));
    return infinicclSuccess;
}

infinicclResult_t iccl_options_take(size_t index, const char *value)
{
    /* One character more than is valid, so that the check still sees a value that is too long. */
    char *copy = strndup(value ? value : "", ICCL_SETTING_VALUE_MAX);
    if (!copy)
        return iccl_fail_memory();
    free(values[index]);
    values[index] = copy;
    given = true;
    return infinicclSuccess;
}

infinicclResult_t iccl_options_take_inherited(spank_t spank)
{
    for (size_t i = 0; values && i <= iccl_setting_count; i++) {
        char name[NAME_MAX_BYTES], variable[2 * NAME_MAX_BYTES];
        name_option(i, name);
        snprintf(variable, sizeof variable, "SLURM_SPANK__SLURM_SPANK_OPTION_iccl_%s", name);
        for (char *dash = variable; (dash = strchr(dash, '-'));)
            *dash = '_';
        const char *value = iccl_variable_get(spank, variable);
        if (value && !values[i])
            ICCL_TRY(iccl_options_take(i, value));
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_options_check(size_t index)
{
    if (index == iccl_setting_count || !values[index])
        return infinicclSuccess;
    const struct iccl_setting *setting = &iccl_setting_table[index];
    struct iccl_settings scratch;
    if (iccl_setting_parse(setting, values[index], &scratch) != infinicclSuccess)
        return iccl_fail(infinicclInvalidArgument, "--iccl-%s: %s", setting->name,
                         iccl_error_message());
    return infinicclSuccess;
}

bool iccl_options_given(void)
{
    return given;
}

const char *iccl_options_value(size_t index)
{
    return values[index];
}

/* NULL unless `argument` is a setting's name, '=' and the rest, which `*value` points to. */
static const struct iccl_setting *split_argument(const char *argument, const char **value)
{
    char name[NAME_MAX_BYTES];
    const char *equals = strchr(argument, '=');
    if (!equals)
        return NULL;
    snprintf(name, sizeof name, "%.*s", (int)(equals - argument), argument);
    *value = equals + 1;
    return iccl_setting_find(name);
}

void iccl_options_tidy_site(int argc, char **argv)
{
    site.argc = argc;
    site.argv = argv;
    for (int i = 0; i < argc; i++) {
        char *end = strchr(argv[i], '\0'), *value = strchr(argv[i], '=');
        if (end > argv[i] && end[-1] == '\r')
            *--end = '\0';
        if (value && end - ++value >= 2 && strchr("'\"", *value) && end[-1] == *value) {
            end[-1] = '\0';
            memmove(value, value + 1, end - value - 1);
        }
    }
}

static infinicclResult_t check_argument(const char *argument)
{
    const char *value;
    const struct iccl_setting *setting = split_argument(argument, &value);
    struct iccl_settings scratch;
    if (setting)
        return iccl_setting_parse(setting, value, &scratch);
    char names[256] = "";
    for (size_t i = 0; i < iccl_setting_count; i++)
        iccl_text_append(names, sizeof names, "%s%s", i ? ", " : "", iccl_setting_table[i].name);
    return iccl_fail(infinicclInvalidArgument, "'%.100s' is not NAME=VALUE with one of: %s",
                     argument, names);
}

infinicclResult_t iccl_options_check_site(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        if (*argv[i] && check_argument(argv[i]) != infinicclSuccess)
            return iccl_fail(infinicclInvalidArgument,
                             "the administrator must correct plugstack.conf: %s",
                             iccl_error_message());
    return infinicclSuccess;
}

const char *iccl_options_site_value(size_t index, int argc, char **argv)
{
    const char *value;
    for (int i = argc - 1; i >= 0; i--)
        if (split_argument(argv[i], &value) == &iccl_setting_table[index])
            return value;
    return NULL;
}

infinicclResult_t iccl_options_take_from_file(const char *name, const char *value)
{
    const struct iccl_setting *setting = iccl_setting_find(name);
    return !setting || (file_values[setting - iccl_setting_table] = strdup(value))
               ? infinicclSuccess
               : iccl_fail_memory();
}

void iccl_options_read(const char *name, struct iccl_settings *settings)
{
    const struct iccl_setting *setting = iccl_setting_find(name);
    const size_t index = setting - iccl_setting_table;
    const char *value = values[index] ? values[index] : getenv(setting->variable);
    if (!value || !*value)
        value = file_values[index] ? file_values[index]
                                   : iccl_options_site_value(index, site.argc, site.argv);
    if (value)
        iccl_setting_parse(setting, value, settings);
}
