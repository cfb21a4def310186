#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "config.h"
#include "tools/status/status.h"

enum { RUNS_WELL, IS_STUCK, NO_VERDICT };

static const char usage[] =
    "Usage: iccl-status [--json] JOBID[.STEP]\n"
    "Say why a running job of yours is stuck: one verdict, then what each rank does.\n"
    "\n"
    "  --json     print JSON, with each rank's recent calls\n"
    "  --help, --version\n"
    "\n"
    "The exit status is 0 for healthy or slow, 1 for any other verdict, and 2 for none.\n";

/* Cuts the step off `job`. An array's or a heterogeneous job's part may follow the number. */
static bool parse_job(char *job, int *step)
{
    size_t length = strspn(job, "0123456789_+");
    *step = -1;
    if (!isdigit((unsigned char)*job) || length > 24 ||
        (job[length] &&
         (job[length] != '.' || !iccl_text_to_int(job + length + 1, 0, INT_MAX, step))))
        return false;
    job[length] = '\0';
    return true;
}

static int diagnose(struct survey *survey, const char *job, int step, bool json)
{
    if (!survey_job(job, survey))
        return NO_VERDICT;
    struct verdict verdict = judge(survey, step);
    if (!verdict.communicator) {
        warnx("no process of %sjob %s has a communicator: it has not made one "
              "yet, has ended, or uses another release of libinfiniccl",
              step < 0 ? "" : "that step of ", job);
        return NO_VERDICT;
    }
    (json ? report_json : report_text)(survey, &verdict, step);
    if (fflush(stdout) != 0) {
        warn("cannot write");
        return NO_VERDICT;
    }
    return verdict.kind <= SLOW ? RUNS_WELL : IS_STUCK;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], PROBE_FLAG) == 0) {
        probe_node(argv + 2);
        return 0;
    }
    static const struct option options[] = {
        {"json", 0, NULL, 'j'}, {"help", 0, NULL, 'h'}, {"version", 0, NULL, 'v'}, {0}};
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1; json = true) {
        if (option == 'j')
            continue;
        fputs(option == 'v' ? "iccl-status " PACKAGE_VERSION "\n" : usage,
              option == '?' ? stderr : stdout);
        return option == '?' ? NO_VERDICT : 0;
    }
    int step;
    if (optind != argc - 1 || !parse_job(argv[optind], &step)) {
        warnx("name one job, as 1234 or 1234.0; see --help");
        return NO_VERDICT;
    }
    struct survey survey = {0};
    int status = diagnose(&survey, argv[optind], step, json);
    free(survey.views.list);
    return status;
}
