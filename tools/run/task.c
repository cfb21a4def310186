#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/config/plan.h"
#include "common/config/rules.h"
#include "common/settings/preload.h"
#include "common/settings/settings.h"
#include "common/settings/torch.h"
#include "common/util/log.h"
#include "tools/common/process.h"
#include "tools/run/job.h"

/* Carries launcher_script's path through the expansion on the node. */
#define SCRIPT "ICCL_LAUNCHER_SCRIPT"

void task_add_rules(struct word_list *words, const struct job *job,
                    const struct iccl_profile *profile)
{
    struct draft draft;
    if (strchr(job->here, '\n'))
        errx(EXIT_FAILURE, "the current folder's name has a line break");
    iccl_plan_write_rules(draft_open(&draft), profile, job->here);
    for (char *rest = draft_close(&draft); *rest;)
        words_add(words, "%s", strsep(&rest, "\n"));
}

void task_add_program(struct word_list *words, const struct job *job)
{
    const char *script = job->config.launcher_script.value;
    if (script) {
        struct draft draft;
        /* A bare name is looked for in PATH. */
        if (strchr(script, '/'))
            iccl_plan_write_path(draft_open(&draft), script, job->here);
        else
            fputs(script, draft_open(&draft));
        words_add(words, SCRIPT "=%s", draft_close(&draft));
    }
    words_add(words, "--");
    words_add_all(words, job->program);
}

static const char *get(void *context, const char *name)
{
    (void)context;
    return getenv(name);
}

static infinicclResult_t set(void *context, const char *name, const char *value)
{
    (void)context;
    return setenv(name, value, 1) ? iccl_fail_memory() : infinicclSuccess;
}

static infinicclResult_t set_default(void *context, const char *name, const char *value)
{
    const char *own = getenv(name);
    return own && *own ? infinicclSuccess : set(context, name, value);
}

static bool lists_this_node(const char *nodes)
{
    const char *node = getenv("SLURMD_NODENAME");
    return !*nodes || (node && strstr(lasting_text(",%s,", nodes), lasting_text(",%s,", node)));
}

char **task_apply_rules(char **rules)
{
    char *home = iccl_rule_find_home(getenv("HOME"));
    const struct iccl_variables environment = {NULL, get, set, set_default, home};
    for (bool ours = true; *rules && strcmp(*rules, "--") != 0; rules++) {
        if (**rules == '@')
            ours = lists_this_node(*rules + 1);
        else if (ours)
            must(iccl_rule_apply(*rules, &environment));
    }
    free(home);
    if (!*rules || !rules[1])
        errx(EXIT_USAGE, "a task needs -- and a program");
    return rules + 1;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Frees `value`. NULL unsets. */
static void replace(const char *name, char *value)
{
    unsetenv(name);
    if (value)
        must(set(NULL, name, value));
    free(value);
}

static bool is_first_rank(void)
{
    static const char *const names[] = {"RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK"};
    for (size_t i = 0; i < ICCL_LENGTH(names); i++) {
        const char *rank = getenv(names[i]);
        if (rank && strcmp(rank, "0") != 0)
            return false;
    }
    return true;
}

/* From this installation wherever it lies, or from this build tree. */
static void export_interception(void)
{
    const char *value = getenv("ICCL_INTERCEPT");
    int intercept;
    if (!value || !*value)
        return;
    must(iccl_settings_parse_intercept(value, &intercept));
    char *list;
    const char *folder = dirname(process_own_program());
    const char *folders[] = {lasting_text("%s/../.libs", folder),
                             lasting_text("%s/" TO_PKGLIBDIR, folder), NULL};
    must(iccl_preload_compose(intercept, getenv(ICCL_PRELOAD), folders, &list));
    replace(ICCL_PRELOAD, list);
    bool torch = intercept & ICCL_INTERCEPT_TORCH;
    must(iccl_torch_compose_path(torch, getenv(ICCL_PYTHON_PATH), folders, &list));
    replace(ICCL_PYTHON_PATH, list);
    const char *warning = iccl_torch_autoload_warning(getenv(ICCL_TORCH_AUTOLOAD));
    if (torch && warning && is_first_rank())
        iccl_log(ICCL_LOG_WARN, "%s", warning);
}

void task_exec(char **program)
{
    static const char *const places[] = {"", "examples/"};
    const char *script = getenv(SCRIPT), *build = getenv(ICCL_BUILD_DIR);
    struct word_list command = {0};
    if (script)
        words_add(&command, "%s", script);
    unsetenv(SCRIPT);
    export_interception();
    for (size_t i = 0; build && !command.count && **program != '/' && i < ICCL_LENGTH(places);
         i++) {
        const char *path = lasting_text("%s/%s%s", build, places[i], *program);
        if (is_file(path)) {
            words_add(&command, "%s", path);
            program++;
        }
    }
    words_add_all(&command, program);
    process_exec(command.items);
}
