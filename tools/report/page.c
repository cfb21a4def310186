/* The page: what stands out, then the benchmarks, then each run. */
#include "tools/report/folder.h"
#include "tools/report/html.h"
#include "tools/report/results.h"
#include "tools/report/run.h"

static void put_run(FILE *out, const json_t *run, bool alone)
{
    const json_t *backends = json_object_get(run, "backends");
    if (!alone)
        html_element(out, "h2", "%s", page_run_title(run).text);
    html_element(out, "p class=aside", "%s%s%s on %s%s%s · %s from %s",
                 alone ? page_run_title(run).text : "", alone ? " · " : "",
                 counted(number_of(run, "size"), "rank").text,
                 counted((double)length_of(run, "nodes"), "node").text,
                 json_array_size(backends) ? " · backend " : "", listed(backends).text,
                 quantity(number_of(run, "time_s"), "s").text, text_of(run, "start"));
    html_list(out, "summary", json_object_get(run, "summary"));
    json_t *advice = advice_sentences(run);
    if (json_array_size(advice))
        fputs("<h3>What to try</h3>\n", out);
    html_list(out, "advice", advice);
    json_decref(advice);
    if (!alone)
        fputs("<details><summary>Time line, ranks, calls and monitor</summary>\n", out);
    page_run(out, run);
    if (!alone)
        fputs("</details>\n", out);
}

/* With several parts, the top says which of the runs have a late rank. */
static void put_summary(FILE *out, const json_t *report)
{
    json_t *summary = json_copy(json_object_get(report, "summary")), *run;
    size_t i, late = 0;
    json_array_foreach (json_object_get(report, "runs"), i, run)
        if ((length_of(run, "late_ranks") || length_of(run, "late_posting_ranks")) && ++late <= 5)
            say(summary, "%s. %s", page_run_title(run).text,
                json_string_value(item_of(run, "summary", 0)));
    if (i)
        say(summary, "A late rank shows in %zu of the %s below.", late,
            counted((double)i, "profiled run").text);
    html_list(out, "summary", summary);
    json_decref(summary);
}

void page_write(FILE *out, const json_t *report)
{
    const json_t *runs = json_object_get(report, "runs");
    const json_t *results = json_object_get(report, "benchmarks");
    bool alone = json_array_size(runs) == 1 && !json_array_size(results);
    html_begin(out, text_of(report, "title"));
    if (!alone)
        put_summary(out, report);
    if (json_array_size(results)) {
        fputs("<h2>Benchmarks</h2>\n", out);
        page_results(out, results);
    }
    for (size_t i = 0; i < json_array_size(runs); i++)
        put_run(out, json_array_get(runs, i), alone);
    html_list(out, "notes", json_object_get(report, "left_out"));
    html_end(out);
}
