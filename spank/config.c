#include "spank/config.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/macros.h"
#include "common/util/text.h"
#include "spank/options.h"
#include "spank/request.h"
#include "spank/restart.h"
#include "spank/srun.h"

#define INSTALLED_READER BINDIR "/icclrun"
#define OPTION_VARIABLE "_SLURM_SPANK_OPTION_iccl_iccl_config"
/* The file whose layout the options of sbatch or salloc have overridden, for the sruns inside. */
#define OVERRIDDEN "SLURM_ICCL_OVERRIDDEN"
/* Likewise, its slurm: options that they have overridden, each between commas. */
#define DECIDED "SLURM_ICCL_DECIDED"
/* The allocation has an arbitrary distribution only because of a file. */
#define ORDERED "SLURM_ICCL_ORDERED"
#define RESTARTED "SLURM_ICCL_RESTARTED" /* with the file's slurm: options */

enum { PLACED, DISTRIBUTED, NODES, TASKS, TASKS_PER_NODE, CPUS_PER_TASK, GIVEN };

static const char *find_file(int argc, char **argv)
{
    const struct iccl_setting *setting = iccl_setting_find("config");
    size_t index = (size_t)(setting - iccl_setting_table);
    const char *file = iccl_options_value(index);
    if (!file)
        file = getenv(setting->variable);
    if (!file || !*file)
        file = iccl_options_site_value(index, argc, argv);
    return file && strcmp(file, setting->fallback) != 0 ? file : NULL;
}

/* An installation that was moved is found in PATH, where InfiniCCL 0.1's icclrun may be too. */
static const char *find_reader(void)
{
    const char *reader = getenv(ICCL_CONFIG_READER);
    if (reader && access(reader, X_OK) == 0)
        return reader;
    return access(INSTALLED_READER, X_OK) == 0 ? INSTALLED_READER : "icclrun";
}

static int spawn(char **command, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawnp(child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* The reader prints its own errors and warnings. The caller frees the answer, even on failure. */
static infinicclResult_t ask(char **command, const char *file, char **answer)
{
    int ends[2], status = -1;
    pid_t child = 0;
    size_t capacity = 0;
    FILE *input = pipe2(ends, O_CLOEXEC) ? NULL : fdopen(ends[0], "r");
    if (!input)
        return iccl_fail(infinicclSystemError, "cannot make a pipe: %m");
    int error = spawn(command, ends[1], &child);
    close(ends[1]);
    bool answered = !error && getdelim(answer, &capacity, '\0', input) > 0;
    fclose(input);
    if (error)
        return iccl_fail(infinicclSystemError,
                         "--iccl-config needs %s to read the file: %s; install it on this host",
                         command[0], strerror(error));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!answered || status != 0)
        return iccl_fail(infinicclInvalidArgument, "cannot use %s; the cause is above", file);
    return infinicclSuccess;
}

static void read_given(const char *path, bool first_component, int given[GIVEN])
{
    bool is_srun = spank_context() == S_CTX_LOCAL;
    const char *overridden = getenv(OVERRIDDEN);
    given[PLACED] = !first_component || iccl_request_has("wFxr") ||
                    (is_srun && getenv("SLURM_HET_SIZE")) ||
                    (is_srun && overridden && strcmp(overridden, path) == 0);
    given[DISTRIBUTED] = iccl_request_has("m");
    given[NODES] = iccl_request_has("N") ? iccl_request_number("nodes") : 0;
    given[TASKS] = iccl_request_has("n") ? iccl_request_number("ntasks") : 0;
    given[CPUS_PER_TASK] = iccl_request_number("cpus-per-task");
    /* It has no letter, so a value that equals the allocation's counts as inherited. */
    const char *inherited = is_srun ? getenv("SLURM_NTASKS_PER_NODE") : NULL;
    given[TASKS_PER_NODE] = iccl_request_number("ntasks-per-node");
    if (inherited && strtol(inherited, NULL, 10) == given[TASKS_PER_NODE])
        given[TASKS_PER_NODE] = 0;
}

/* Slurm takes only one of the three ways to ask for memory, and 23.11 one of the two for GPUs. */
static bool is_decided(const char *name)
{
    const char *inherited = spank_context() == S_CTX_LOCAL ? getenv("SLURM_TRES_PER_TASK") : NULL;
    if (strcmp(name, "gpus-per-task") == 0 && inherited && strstr(inherited, "gpu"))
        return true;
    if (strcmp(name, "mem") != 0 && strncmp(name, "mem-per-", strlen("mem-per-")) != 0)
        return iccl_request_is_set(name);
    return iccl_request_is_set("mem") || iccl_request_is_set("mem-per-cpu") ||
           iccl_request_is_set("mem-per-gpu");
}

/* Slurm turns these into other options, and would not notice them this late. */
static infinicclResult_t set_in_place(const char *name, const char *value)
{
    static const char *const early[] = {"bbf", "gpus-per-task", "hint", "tres-per-task"};
    for (size_t i = 0; i < ICCL_LENGTH(early); i++)
        if (strcmp(name, early[i]) == 0)
            return iccl_fail(infinicclNotSupported,
                             "the file's %s cannot be added to a script on the input; put the "
                             "script in a file, or use icclrun --sbatch",
                             name);
    return iccl_request_set(name, value);
}

/* Takes the next line if it has this mark. `*value` is NULL for a switch. */
static bool next_option(char **answer, char mark, const char **name, char **value)
{
    if (!*answer || **answer != mark)
        return false;
    *value = strsep(answer, "\n") + 1;
    *name = strsep(value, "=");
    return true;
}

static infinicclResult_t take_settings(char **answer)
{
    const char *name;
    bool any = false;
    for (char *value; next_option(answer, ICCL_CONFIG_SETTING, &name, &value) && value; any = true)
        ICCL_TRY(iccl_options_take_from_file(name, value));
    return any && spank_context() == S_CTX_LOCAL ? iccl_srun_choose_mpi() : infinicclSuccess;
}

static bool was_overridden(const char *name)
{
    char word[64];
    snprintf(word, sizeof word, ",%s,", name);
    const char *names = spank_context() == S_CTX_LOCAL ? getenv(DECIDED) : NULL;
    return names && strstr(names, word);
}

/* On the command line, so that Slurm and the site's cli_filter check them like any other. */
static infinicclResult_t take_block(char **answer, bool wanted)
{
    bool restart = wanted && !getenv(RESTARTED) && iccl_restart_is_possible(), added = false;
    const char *name;
    char decided[ICCL_KIB] = ",";
    for (char *value; next_option(answer, ICCL_CONFIG_BLOCK, &name, &value);) {
        if (!wanted || is_decided(name) || was_overridden(name)) {
            iccl_text_append(decided, sizeof decided, "%s,", name);
            continue;
        }
        if (restart)
            iccl_restart_add_option(name, value);
        else
            ICCL_TRY(set_in_place(name, value));
        added = true;
    }
    if (spank_context() != S_CTX_LOCAL && !getenv(RESTARTED)) {
        iccl_restart_set(DECIDED, decided);
        if (setenv(DECIDED, decided, 1))
            return iccl_fail_memory();
    }
    if (!restart || !added)
        return infinicclSuccess;
    iccl_restart_set(RESTARTED, "1");
    iccl_restart();
    return iccl_fail(infinicclSystemError, "cannot add the file's slurm: options: %m");
}

static infinicclResult_t take_layout(char **answer)
{
    const char *name;
    for (char *value; next_option(answer, ICCL_CONFIG_LAYOUT, &name, &value);) {
        if (strcmp(name, "distribution") == 0) {
            iccl_request_unset("ntasks-per-node");
            if (spank_context() != S_CTX_LOCAL && setenv(ORDERED, "1", 1))
                return iccl_fail_memory();
        }
        ICCL_TRY(iccl_request_set(name, value));
    }
    for (char *value; next_option(answer, ICCL_CONFIG_DEFAULT, &name, &value);)
        if (!is_decided(name))
            ICCL_TRY(iccl_request_set(name, value));
    return infinicclSuccess;
}

static infinicclResult_t take_answer(char *answer, bool first_component)
{
    iccl_restart_set(ICCL_CONFIG_WARNED, "1");
    ICCL_TRY(take_settings(&answer));
    ICCL_TRY(take_block(&answer, first_component));
    ICCL_TRY(take_layout(&answer));
    if (!answer || *answer != '@')
        return iccl_fail(infinicclSystemError, "%s is of another version than the plugin",
                         find_reader());
    if (spank_context() == S_CTX_LOCAL && setenv(ICCL_CONFIG_PLAN, answer, 1))
        return iccl_fail_memory();
    return infinicclSuccess;
}

/* The sruns of the job read the file again, perhaps from another folder. */
static infinicclResult_t hand_down(spank_t spank, const char *path, const int given[GIVEN])
{
    bool overridden = false;
    for (int i = PLACED; i < CPUS_PER_TASK; i++)
        overridden |= given[i] != 0;
    if (spank_job_control_setenv(spank, OPTION_VARIABLE, path, 1) != ESPANK_SUCCESS ||
        setenv(OPTION_VARIABLE, path, 1) ||
        (overridden ? setenv(OVERRIDDEN, path, 1) : unsetenv(OVERRIDDEN)))
        return iccl_fail_memory();
    return infinicclSuccess;
}

void iccl_config_forget_order(void)
{
    if (getenv(ORDERED)) {
        unsetenv("SLURM_DISTRIBUTION");
        unsetenv("SLURM_ARBITRARY_NODELIST");
        unsetenv(ORDERED);
    }
}

infinicclResult_t iccl_config_apply(spank_t spank, int argc, char **argv)
{
    static int components;
    static bool applied;
    bool first_component = ++components == 1, is_srun = spank_context() == S_CTX_LOCAL;
    const char *file = iccl_options_given() ? find_file(argc, argv) : NULL;
    char path[PATH_MAX], numbers[GIVEN][16], *answer = NULL;
    if (!file || applied)
        return infinicclSuccess;
    bool open = iccl_request_is_open();
    if (open && is_srun && iccl_request_is_set("interactive")) /* salloc's shell */
        return infinicclSuccess;
    applied = true;
    if (!realpath(file, path))
        return iccl_fail(infinicclInvalidArgument, "cannot read %s: %m", file);
    /* The srun of icclrun names the nodes itself, and so loses nothing. */
    if (!open && !getenv(ICCL_CONFIG_WARNED))
        return iccl_fail(infinicclNotSupported,
                         "this Slurm lets no plugin choose a job's nodes; use icclrun");

    int given[GIVEN] = {[PLACED] = 1};
    if (open)
        read_given(path, first_component, given);
    char *command[4 + GIVEN + 1] = {(char *)find_reader(), "--for-plugin", (char *)file,
                                    is_srun ? "srun" : program_invocation_short_name};
    for (int i = 0; i < GIVEN; i++) {
        snprintf(numbers[i], sizeof numbers[i], "%d", given[i]);
        command[4 + i] = numbers[i];
    }
    infinicclResult_t result = ask(command, file, &answer);
    if (result == infinicclSuccess)
        result = take_answer(answer, first_component && open);
    free(answer);
    unsetenv(ICCL_CONFIG_WARNED);
    unsetenv(RESTARTED);
    ICCL_TRY(result);
    return is_srun ? infinicclSuccess : hand_down(spank, path, given);
}
