/* iccl-bench --config: each backend and collective is a run of its own, first clean, then traced.
 */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/campaign/init.h"
#include "tools/bench/campaign/launch.h"
#include "tools/bench/command_line.h"
#include "tools/bench/modes.h"
#include "tools/common/exit.h"
#include "tools/common/process.h"

struct driver {
    struct iccl_launch launch;
    bool dry_run;
    const char *folder; /* absolute */
    size_t runs, begun;
    struct word_list failed;
};

static const char *absolute(const char *path)
{
    return *path == '/' ? path : lasting_text("%s/%s", process_current_folder(), path);
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    int entries = 0;
    while (folder && entries <= 2 && readdir(folder))
        entries++;
    if (folder)
        closedir(folder);
    return entries == 2;
}

static void make_folder(const char *path)
{
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        err(EXIT_FAILURE, "cannot make the folder %s", path);
}

/* Earlier results are neither replaced nor mixed with these. */
static const char *claim_folder(const char *wanted)
{
    char *path = lasting_text("%s", absolute(wanted));
    for (char *end = strchr(path, '\0'); end > path + 1 && end[-1] == '/';)
        *--end = '\0';
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        make_folder(lasting_text("%.*s", (int)(slash - path), path));
    for (int number = 1;; number++) {
        const char *folder = number == 1 ? path : lasting_text("%s.%d", path, number);
        if ((number == 1 && is_empty_folder(folder)) || mkdir(folder, 0777) == 0)
            return folder;
        if (errno != EEXIST)
            err(EXIT_FAILURE, "cannot make the folder %s", folder);
    }
}

static int run_command(char *const *command)
{
    fflush(stdout);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        /* If this program is killed, the launcher ends its ranks. */
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        process_drop_input();
        process_exec(command);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "cannot run %s", command[0]);
    return process_exit_status(status);
}

static bool is_pairs(const char *collective)
{
    return strcmp(collective, ICCL_CAMPAIGN_PAIRS) == 0;
}

static struct word_list arguments_of(const struct iccl_campaign *campaign, const char *backend,
                                     const char *collective)
{
    struct word_list arguments = {0};
    words_add(&arguments, "%s", collective);
    words_add_all(&arguments,
                  is_pairs(collective) ? campaign->pairs_flags.items : campaign->sweep_flags.items);
    if (is_pairs(collective))
        return arguments;
    words_add(&arguments, "--stats");
    if (!campaign->codecs.count)
        return arguments;
    /* The other backends' libraries send the data as it is. They get the same data, as a yardstick.
     */
    bool compresses = strcmp(backend, "native") == 0 || strcmp(backend, "hybrid") == 0 ||
                      strcmp(backend, "auto") == 0;
    words_add(&arguments, "--compress=%s", compresses ? words_join(&campaign->codecs) : "none");
    return arguments;
}

static void run_one(struct driver *driver, const char *backend, const char *collective, bool traced)
{
    const char *name = lasting_text("%s-%s", backend, collective),
               *stem = lasting_text("%s/%s", driver->folder, name);
    struct word_list arguments = arguments_of(driver->launch.campaign, backend, collective);
    if (!traced)
        words_add(&arguments, "--output=%s.json", stem);
    if (!is_pairs(collective))
        words_add(&arguments, traced ? "--output=%s/timing.csv" : "--output=%s.csv", stem);
    struct word_list command =
        iccl_launch_command(&driver->launch, backend, traced ? stem : NULL, &arguments);
    if (driver->dry_run) {
        words_print(stdout, command.items);
        return;
    }
    const char *title = lasting_text("%s%s", name, traced ? ", traced" : "");
    printf("# [%zu/%zu] %s\n", ++driver->begun, driver->runs, title);
    if (traced)
        make_folder(stem);
    int status = run_command(command.items);
    if (status)
        words_add(&driver->failed, "%s (status %d)", title, status);
}

/* Pairs has nothing to show in a trace. */
static size_t run_phase(struct driver *driver, bool traced, bool only_count)
{
    const struct iccl_campaign *campaign = driver->launch.campaign;
    size_t runs = 0;
    for (char **backend = campaign->backends.items; *backend; backend++) {
        for (char **collective = campaign->collectives.items; *collective; collective++) {
            if (traced && (!campaign->profile || is_pairs(*collective)))
                continue;
            runs++;
            if (!only_count)
                run_one(driver, *backend, *collective, traced);
        }
    }
    return runs;
}

static int run_all(struct driver *driver)
{
    const char *output = driver->launch.campaign->output;
    driver->folder = driver->dry_run ? absolute(output) : claim_folder(output);
    iccl_launch_settle(&driver->launch, driver->folder, driver->dry_run);
    driver->runs = run_phase(driver, false, true) + run_phase(driver, true, true);
    run_phase(driver, false, false);
    run_phase(driver, true, false);
    if (driver->dry_run)
        return EXIT_SUCCESS;
    for (size_t i = 0; i < driver->failed.count; i++)
        warnx("failed: %s", driver->failed.items[i]);
    printf("# %zu of %zu runs passed. For a page of the results: ",
           driver->runs - driver->failed.count, driver->runs);
    words_print(stdout, (char *[]){"iccl-report", (char *)driver->folder, NULL});
    return driver->failed.count ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Keys that are each right may clash. That should show before the wait in the queue. */
static void check_together(const struct iccl_campaign *campaign)
{
    struct word_list command = {0};
    words_add(&command, "iccl-bench");
    words_add_all(&command, arguments_of(campaign, "native", "all_reduce").items);
    iccl_bench_options_check(campaign->blocks.source.path, (int)command.count, command.items);
}

int iccl_campaign_run(const struct iccl_bench_options *options)
{
    /* One task starts the runs, as steps of the same shape as its own. */
    if (iccl_launch_task() != 0)
        return EXIT_SUCCESS;
    if (options->init) {
        iccl_campaign_init(options->config ? options->config : "bench.yaml");
        return EXIT_SUCCESS;
    }
    signal(SIGCHLD, SIG_DFL);
    static struct iccl_campaign campaign;
    iccl_campaign_read(options->config, &campaign);
    check_together(&campaign);
    bool in_job = getenv("SLURM_JOB_ID");
    struct driver driver = {iccl_launch_prepare(&campaign, options->sbatch), options->dry_run,
                            .folder = NULL};
    char *again[] = {iccl_launch_program("iccl-bench"), "--config",
                     (char *)absolute(options->config), NULL};
    if (options->sbatch) {
        puts("#!/bin/sh");
        for (char **option = iccl_launch_request(&driver.launch, true).items; *option; option++)
            words_print_directive(*option);
        puts("set -e");
        words_print(stdout, (char *[]){"cd", process_current_folder(), NULL});
        fputs("exec ", stdout);
        words_print(stdout, again);
        return EXIT_SUCCESS;
    }
    if (driver.launch.slurm && !in_job) {
        /* One allocation, so that all runs are on the same nodes and wait in the queue once. */
        struct word_list command = {0};
        words_add(&command, "salloc");
        words_add_all(&command, iccl_launch_request(&driver.launch, false).items);
        words_add_all(&command, again);
        if (!driver.dry_run)
            process_exec(command.items);
        fputs("# Inside: ", stdout);
        words_print(stdout, command.items);
    }
    return run_all(&driver);
}
