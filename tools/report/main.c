#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config.h"
#include "tools/common/exit.h"
#include "tools/report/folder.h"
#include "tools/report/groups.h"
#include "tools/report/html.h"
#include "tools/report/interception.h"

static const char usage[] =
    "Usage: iccl-report [OPTION]... DIR\n"
    "Write DIR/report.html from the traces of --iccl-profile and the results of iccl-bench,\n"
    "and beside it each run's calls for ui.perfetto.dev.\n"
    "\n"
    "  -o, --output FOLDER  write there, and not in DIR\n"
    "  --from SECONDS       the part of each run that the time line, the monitor's curves\n"
    "  --to SECONDS         and the Perfetto file show\n"
    "  --json               print all figures as JSON, in place of the summary\n"
    "  --help, --version\n";

static bool parse_seconds(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    if (end > text && (!*end || strcmp(end, "s") == 0) && *seconds >= 0 && *seconds < 1e8)
        return true;
    warnx("'%s' is not a number of seconds, such as 1.5", text);
    return false;
}

static const char *trim(char *folder)
{
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    return folder;
}

static void print_lines(const char *indent, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        printf("%s%s\n", indent, json_string_value(json_array_get(lines, i)));
}

static void print_advice(const json_t *run)
{
    json_t *sentences = advice_sentences(run);
    if (json_array_size(sentences))
        puts("What to try:");
    print_lines("  ", sentences);
    json_decref(sentences);
}

static void print(const json_t *report, const char *page, bool json)
{
    json_t *run;
    size_t i;
    if (!json)
        print_lines("", json_object_get(report, "summary"));
    json_array_foreach (json_object_get(report, "runs"), i, run) {
        json_object_del(run, "timeline"); /* pixels, not figures */
        if (!json) {
            printf("%s\n", page_run_title(run).text);
            print_lines("  ", json_object_get(run, "summary"));
            groups_print(stdout, run);
            print_advice(run);
            interception_print(stdout, run);
        }
    }
    if (json)
        json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(10));
    printf("%s%s\n", json ? "" : "Wrote ", json ? "" : page);
}

static int make_report(const struct report_request *request, bool json)
{
    struct stat status;
    if (stat(request->folder, &status) != 0 || (errno = ENOTDIR, !S_ISDIR(status.st_mode))) {
        warn("cannot read the folder %s", request->folder);
        return EXIT_FAILURE;
    }
    mkdir(request->output, 0777); /* a failure shows when the first file is made */
    json_t *report = folder_read(request);
    struct replacement page;
    bool done = report && output_begin(&page, request->output, "report.html");
    if (done) {
        page_write(page.stream, report);
        done = output_end(&page);
    }
    if (done)
        print(report, page.path, json);
    json_decref(report);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warn("cannot write");
        return EXIT_FAILURE;
    }
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"output", 1, NULL, 'o'},
                                            {"from", 1, NULL, 'f'},
                                            {"to", 1, NULL, 't'},
                                            {"json", 0, NULL, 'j'},
                                            {"help", 0, NULL, 'h'},
                                            {"version", 0, NULL, 'v'},
                                            {0}};
    struct report_request request = {.to = INFINITY};
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
        if (option == 'o') {
            request.output = trim(optarg);
        } else if (option == 'j') {
            json = true;
        } else if (option == 'f' || option == 't') {
            if (!parse_seconds(optarg, option == 'f' ? &request.from : &request.to))
                return EXIT_USAGE;
        } else {
            fputs(option == 'v' ? "iccl-report " PACKAGE_VERSION "\n" : usage,
                  option == '?' ? stderr : stdout);
            return option == '?' ? EXIT_USAGE : EXIT_SUCCESS;
        }
    }
    if (optind != argc - 1 || request.from >= request.to || (request.output && !*request.output)) {
        warnx("%s; see --help",
              request.from >= request.to ? "--to must be after --from" : "name one folder");
        return EXIT_USAGE;
    }
    request.folder = trim(argv[optind]);
    request.output = request.output ? request.output : request.folder;
    return make_report(&request, json);
}
