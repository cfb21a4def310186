#include "spank/client.h"

#include <stdlib.h>
#include <string.h>

#include "common/settings/outcome.h"
#include "spank/config.h"
#include "spank/options.h"
#include "spank/variables.h"

void iccl_client_forget_outer_step(void)
{
    iccl_variables_unset_defaults();
    /* These reach a task only on a node without the plugin. */
    unsetenv(ICCL_STEP_SECRET);
    unsetenv(ICCL_PLUGIN_EXPECTED);
    unsetenv(ICCL_CONFIG_PLAN);
    /* These lead to the outer srun. */
    unsetenv(ICCL_OUTCOME_PORT);
    unsetenv(ICCL_OUTCOME_SECRET);
}

/* An option's value in the spelling that equal values share, or "" if it was not given. */
struct spelling {
    char text[ICCL_SETTING_VALUE_MAX];
};

static void spell(size_t index, struct spelling *spelling)
{
    const struct iccl_setting *setting = &iccl_setting_table[index];
    const char *value = iccl_options_value(index);
    struct iccl_settings settings;
    spelling->text[0] = '\0';
    if (value && iccl_setting_parse(setting, value, &settings) == infinicclSuccess)
        iccl_setting_format(setting, &settings, spelling->text);
}

/* Slurm keeps one value of an option for all components, so the last would win unannounced. */
static infinicclResult_t check_agreement(bool first_component)
{
    static struct spelling *earlier;
    if (!earlier && !(earlier = calloc(iccl_setting_count, sizeof *earlier)))
        return iccl_fail_memory();
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const char *name = iccl_setting_table[i].name;
        struct spelling now;
        spell(i, &now);
        if (strcmp(now.text, earlier[i].text) == 0)
            continue;
        if (*earlier[i].text)
            return iccl_fail(
                infinicclInvalidArgument,
                "--iccl-%s is %.100s in one component of the job and %.100s in a later "
                "one; give the same value in each",
                name, earlier[i].text, now.text);
        if (!first_component && spank_context() == S_CTX_ALLOCATOR)
            return iccl_fail(infinicclInvalidArgument,
                             "--iccl-%s holds for the whole job; give it in the first component",
                             name);
        earlier[i] = now;
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_client_check_component(int argc, char **argv)
{
    static int components;
    static bool given_in_first;
    if (++components == 1)
        given_in_first = iccl_options_given();
    if (!iccl_options_given())
        return infinicclSuccess;
    /* A batch script gets the options of the first component only. */
    if (!given_in_first && spank_context() == S_CTX_ALLOCATOR)
        return iccl_fail(infinicclInvalidArgument,
                         "--iccl options hold for the whole job; give them in the first component");
    struct iccl_settings settings;
    ICCL_TRY(iccl_options_check_site(argc, argv));
    ICCL_TRY(iccl_settings_load(&settings));
    for (size_t i = 0; i < iccl_setting_count; i++)
        if (iccl_options_value(i))
            ICCL_TRY(iccl_setting_parse(&iccl_setting_table[i], iccl_options_value(i), &settings));
    ICCL_TRY(iccl_settings_check(&settings));
    return check_agreement(components == 1);
}
