#include "tools/report/folder.h"

#include <err.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/common/heap.h"
#include "tools/report/losses.h"
#include "tools/report/results.h"
#include "tools/report/steps.h"

#define REPORT_FORMAT 1
#define DEPTH_MAX 8

struct contents {
    const struct report_request *request;
    struct trace *traces;
    size_t trace_count;
    json_t *report;
};

static bool ends_in(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) &&
           strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static const char *relative(const struct contents *contents, const char *path)
{
    path += strlen(contents->request->folder);
    return path + (*path == '/');
}

static const char *take_file(struct contents *contents, const FTSENT *file)
{
    const char *name = file->fts_name;
    if (ends_in(name, ICCL_TRACE_SUFFIX)) {
        struct trace *trace = APPEND(contents->traces, contents->trace_count);
        const char *fault = trace_open(trace, file->fts_path);
        if (fault) {
            trace_close(trace);
            contents->trace_count--;
        }
        return fault;
    }
    if (file->fts_level == 1 && ends_in(name, ".json") && !ends_in(name, PERFETTO_SUFFIX))
        return results_load(array_at(contents->report, "benchmarks"), file->fts_path, name);
    return NULL;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void gather(struct contents *contents)
{
    char *roots[] = {(char *)contents->request->folder, NULL};
    FTS *tree = fts_open(roots, FTS_LOGICAL, by_name);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        const char *fault = NULL;
        if (entry->fts_level && (*entry->fts_name == '.' || entry->fts_level > DEPTH_MAX))
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            fault = take_file(contents, entry);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS)
            fault = strerror(entry->fts_errno);
        if (fault)
            say(array_at(contents->report, "left_out"), "%s is left out: %s.",
                entry->fts_level ? relative(contents, entry->fts_path) : entry->fts_path, fault);
    }
    if (tree)
        fts_close(tree);
}

static bool export_run(const struct run *run, const char *folder, const char *name, json_t *object)
{
    struct replacement output;
    if (!output_begin(&output, folder, name))
        return false;
    double floor = perfetto_write(run, output.stream);
    json_t *notes = array_at(object, "notes");
    json_object_set_new(object, "perfetto", json_string(name));
    if (floor > 0)
        say(notes,
            "%s opens in ui.perfetto.dev. To stay small it lacks the calls below %s; for all "
            "of them, choose a shorter part with iccl-report's --from and --to.",
            name, quantity(floor / ICCL_SECOND, "s").text);
    else
        say(notes, "%s shows each call in ui.perfetto.dev.", name);
    return output_end(&output);
}

static bool add_run(const struct contents *contents, struct trace *traces, size_t count)
{
    const struct report_request *request = contents->request;
    json_t *runs = array_at(contents->report, "runs"), *object = json_object();
    json_array_append_new(runs, object);
    char folder[PATH_MAX], name[64] = "trace" PERFETTO_SUFFIX;
    snprintf(folder, sizeof folder, "%s", relative(contents, traces->path));
    *(strchr(folder, '/') ? strrchr(folder, '/') : folder) = '\0';
    json_object_set_new(object, "folder", tidy_string(folder));
    if (count < contents->trace_count)
        snprintf(name, sizeof name, "trace-%zu" PERFETTO_SUFFIX, json_array_size(runs));

    struct run run;
    run_open(&run, traces, count);
    run.steady = steps_find(&run);
    run.from = request->from * ICCL_SECOND;
    run.to = fmax(fmin(request->to * ICCL_SECOND, run.length), run.from + ICCL_MICROSECOND);
    tally_run(&run, object);
    losses_add(&run, object);
    verdict_add(object);
    advice_add(object);
    if (run.from >= run.length)
        say(array_at(object, "summary"), "The run ends before --from, so its time line is empty.");
    bool written = export_run(&run, request->output, name, object);
    steps_free(run.steady, run.size);
    run_close(&run);
    return written;
}

static bool add_runs(struct contents *contents)
{
    bool written = true;
    runs_sort(contents->traces, contents->trace_count);
    for (size_t first = 0, count; first < contents->trace_count && written; first += count) {
        count = run_extent(contents->traces + first, contents->trace_count - first);
        written = add_run(contents, contents->traces + first, count);
    }
    for (size_t i = 0; i < contents->trace_count; i++)
        trace_close(&contents->traces[i]);
    return written;
}

json_t *folder_read(const struct report_request *request)
{
    char *real = realpath(request->folder, NULL);
    json_t *report = json_pack("{si so s[] s[] s[] s[]}", "format", REPORT_FORMAT, "title",
                               tidy_string(real ? strrchr(real, '/') + 1 : request->folder),
                               "summary", "benchmarks", "runs", "left_out");
    free(real);
    struct contents contents = {.request = request, .report = report};
    gather(&contents);
    const json_t *results = array_at(report, "benchmarks"), *faults = array_at(report, "left_out");
    for (size_t i = 0; i < json_array_size(faults); i++)
        warnx("%s", json_string_value(json_array_get(faults, i)));
    results_summarise(results, array_at(report, "summary"));

    bool found = contents.trace_count || json_array_size(results);
    if (!found)
        warnx("%s has no trace and no result of iccl-bench; run a job with "
              "--iccl-profile=DIR, where DIR is a folder that all nodes share",
              request->folder);
    bool done = found && add_runs(&contents);
    free(contents.traces);
    if (!done)
        json_decref(report);
    return done ? report : NULL;
}
