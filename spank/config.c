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

#include "spank/options.h"
#include "spank/request.h"

#define INSTALLED_READER BINDIR "/icclrun"
#define OPTION_VARIABLE "_SLURM_SPANK_OPTION_iccl_iccl_config"
/* The file whose layout the options of sbatch or salloc have overridden, for the sruns inside. */
#define OVERRIDDEN "SLURM_ICCL_OVERRIDDEN"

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

/* Slurm takes only one of the three ways to ask for memory. */
static bool is_decided(const char *name)
{
    if (strcmp(name, "mem") != 0 && strncmp(name, "mem-per-", strlen("mem-per-")) != 0)
        return iccl_request_is_set(name);
    return iccl_request_is_set("mem") || iccl_request_is_set("mem-per-cpu") ||
           iccl_request_is_set("mem-per-gpu");
}

static infinicclResult_t take_answer(char *answer, bool first_component)
{
    while (answer && (*answer == ICCL_CONFIG_LAYOUT || *answer == ICCL_CONFIG_DEFAULT)) {
        char *value = strsep(&answer, "\n"), mark = *value++;
        const char *name = strsep(&value, "=");
        if (mark == ICCL_CONFIG_LAYOUT && strcmp(name, "distribution") == 0)
            iccl_request_unset("ntasks-per-node");
        if (mark == ICCL_CONFIG_LAYOUT || (first_component && !is_decided(name)))
            ICCL_TRY(iccl_request_set(name, value));
    }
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

infinicclResult_t iccl_config_apply(spank_t spank, int argc, char **argv)
{
    static int components;
    static bool applied;
    bool first_component = ++components == 1, is_srun = spank_context() == S_CTX_LOCAL;
    const char *file = iccl_options_given() ? find_file(argc, argv) : NULL;
    char path[PATH_MAX], numbers[GIVEN][16], *answer = NULL;
    if (!file || applied)
        return infinicclSuccess;
    applied = true;
    if (!realpath(file, path))
        return iccl_fail(infinicclInvalidArgument, "cannot read %s: %m", file);
    /* The srun of icclrun names the nodes itself, and so loses nothing. */
    bool open = iccl_request_is_open();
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
    ICCL_TRY(result);
    return is_srun ? infinicclSuccess : hand_down(spank, path, given);
}
