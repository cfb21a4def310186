#include "config.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/create.h"
#include "lib/job.h"
#include "tools/common/exit.h"
#include "tools/info/info.h"

static const char help[] =
    "Usage: iccl-info [--settings | --check] [--json]\n"
    "\n"
    "Shows what was built, which devices and backends work here, and why the others do not.\n"
    "Under `srun --iccl` or another launcher, shows where each rank is placed.\n"
    "\n"
    "  --settings  each setting with its value and default\n"
    "  --check     look for faults in the Slurm installation; under srun, compare the nodes\n"
    "              and try the network between them\n"
    "  --json      print JSON\n"
    "  --help      print this text\n"
    "  --version   print the version\n";

static int check, list_settings, as_json;

static void parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"settings", no_argument, &list_settings, 1}, {"check", no_argument, &check, 1},
        {"json", no_argument, &as_json, 1},           {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},          {0}};
    for (int key; (key = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (key == '?')
            errx(EXIT_USAGE, "see iccl-info --help");
        if (key) {
            fputs(key == 'h' ? help : "iccl-info " PACKAGE_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "'%s' is not an option; see iccl-info --help", argv[optind]);
    if (check && list_settings)
        errx(EXIT_USAGE, "give --settings or --check, not both");
}

/* A job of one rank gets both parts, so that `srun iccl-info` shows what loads on a node. */
static bool describe(json_t *report, const struct iccl_settings *settings)
{
    struct iccl_boot *job;
    if (infinicclInit(NULL, NULL) != infinicclSuccess || iccl_job_lock(&job) != infinicclSuccess)
        return false;
    bool alone = job->size == 1;
    bool launched = strcmp(job->method, "no launcher") != 0 || getenv("SLURM_STEP_NUM_TASKS");
    iccl_job_unlock();
    json_t *placement = json_object();
    bool ok = !launched || iccl_info_ranks(placement);
    if (alone)
        iccl_info_inventory(report, settings);
    json_object_update(report, placement);
    json_decref(placement);
    return infinicclFinalize() == infinicclSuccess && ok;
}

int main(int argc, char **argv)
{
    parse(argc, argv);
    struct iccl_settings settings;
    must(iccl_comm_settings(&settings));
    json_t *report = json_object();
    bool ok = true;
    if (list_settings)
        iccl_info_settings(report, &settings);
    else
        ok = check ? iccl_info_check(report, &settings) : describe(report, &settings);
    if (json_object_size(report))
        iccl_info_print(report, as_json);
    json_decref(report);
    if (fflush(stdout) != 0 || ferror(stdout))
        errx(EXIT_FAILURE, "the report could not be written to standard output");
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
