/* The sentences on top of a run. */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/report/parts.h"
#include "tools/report/run.h"

/* A rank is late if the others wait for it this much longer than it waits for them, */
#define LATE_RATIO 3
/* and that costs each of them this share of its time, and this many seconds. */
#define LATE_SHARE 0.02
#define LATE_LEAST 1e-3
#define LATE_NAMED 3

static double sum_of(const json_t *list, const char *key)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        sum += number_of(json_array_get(list, i), key);
    return sum;
}

static void say_time(const json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks"), *operation;
    double parts[PARTS], in_calls = 0;
    for (int part = 0; part < PARTS; part++)
        in_calls += parts[part] = sum_of(ranks, part_names[part].key);
    json_t *shares = json_array();
    for (int part = 0; part < PARTS; part++)
        if (parts[part] >= in_calls / 200)
            say(shares, "%s %s", percent(parts[part], in_calls).text, part_names[part].words);
    say(summary, "The ranks spent %s of their time in calls: %s.",
        percent(in_calls, sum_of(ranks, "time_s")).text, listed(shares).text);
    json_decref(shares);

    size_t i;
    json_array_foreach (json_object_get(report, "operations"), i, operation) {
        if (!json_is_true(json_object_get(operation, "communicates")) ||
            strcmp(text_of(operation, "kind"), "request") == 0)
            continue;
        const char *algorithm = text_of(operation, "algorithm");
        double calls = number_of(operation, "calls"), time = number_of(operation, "time_s");
        say(summary, "%s%s%s%s took the most, %s of the time in calls, at %s a call.",
            text_of(operation, "name"), *algorithm ? " (" : "", algorithm, *algorithm ? ")" : "",
            percent(time, in_calls).text, quantity(time / calls, "s").text);
        return;
    }
}

static void say_hidden(json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks");
    double flight = sum_of(ranks, "in_flight_s"), hidden = sum_of(ranks, "hidden_s");
    json_object_set_new(report, "hidden_pct",
                        flight > 0 ? json_real(100 * hidden / flight) : json_null());
    if (flight <= 0)
        return;
    say(summary,
        "Requests were in flight for %s of the time, and %s of that hid behind computing. "
        "RequestWait took %s of the time.",
        percent(flight, sum_of(ranks, "time_s")).text, percent(hidden, flight).text,
        percent(sum_of(ranks, "request_wait_s"), sum_of(ranks, "time_s")).text);
    double unseen = sum_of(ranks, "requests") - sum_of(ranks, "request_waits");
    if (unseen > sum_of(ranks, "left_in_flight"))
        say(summary,
            "%s had no RequestWait. If the program waited in a loop of RequestTest or for a "
            "callback, that counts as computing.",
            counted(unseen, "request").text);
}

static void say_left_in_flight(const json_t *ranks, json_t *summary)
{
    json_t *clauses = json_array(), *rank;
    size_t i;
    json_array_foreach (ranks, i, rank) {
        const json_t *oldest = json_array_get(json_object_get(rank, "oldest_in_flight"), 0);
        char more[48] = "";
        if (number_of(rank, "left_in_flight") > 1)
            snprintf(more, sizeof more, " (and %.0f more)", number_of(rank, "left_in_flight") - 1);
        if (oldest)
            json_array_append_new(clauses,
                                  json_sprintf("%s%s on rank %.0f", text_of(oldest, "name"), more,
                                               number_of(rank, "rank")));
    }
    if (json_array_size(clauses))
        say(summary, "Requests are still in flight where the traces end: %s.",
            listed(clauses).text);
    json_decref(clauses);
}

static json_t *find_late(const json_t *ranks)
{
    json_t *late = json_array(), *rank;
    double count = (double)json_array_size(ranks), mean_time = sum_of(ranks, "time_s") / count;
    size_t i;
    json_array_foreach (ranks, i, rank) {
        double caused = number_of(rank, "kept_others_s");
        if (count > 1 && caused >= LATE_RATIO * number_of(rank, "for_late_ranks_s") &&
            caused / (count - 1) >= fmax(LATE_SHARE * mean_time, LATE_LEAST))
            json_array_append(late, rank);
    }
    sort_falling(late, "kept_others_s");
    return late;
}

static void say_late(json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks");
    json_t *late = find_late(ranks), *numbers = array_at(report, "late_ranks"), *rank;
    double count = (double)json_array_size(ranks), time = sum_of(ranks, "time_s");
    size_t i;
    json_array_foreach (late, i, rank) {
        double each = number_of(rank, "kept_others_s") / (count - 1);
        json_array_append(numbers, json_object_get(rank, "rank"));
        if (i < LATE_NAMED)
            say(summary,
                "The others %swait for rank %.0f on %s. It came last to %s of %s, which cost each "
                "of them %s on average, or %s of their time.",
                i ? "also " : "", number_of(rank, "rank"), text_of(rank, "node"),
                counted(number_of(rank, "times_last"), "").text,
                counted(number_of(rank, "times_compared"), "call").text, quantity(each, "s").text,
                percent(each * count, time).text);
    }
    if (json_array_size(late) > LATE_NAMED)
        say(summary, "In all, %zu ranks are late.", json_array_size(late));
    if (!json_array_size(late) && sum_of(ranks, "times_compared") > 0)
        say(summary,
            "No one rank holds the others up. Waiting for the last to arrive took %s of "
            "the time.",
            percent(sum_of(ranks, "for_late_ranks_s"), time).text);
    else if (!json_array_size(late) && count > 1)
        say(summary, "These calls cannot be matched between ranks, so a late rank would not show.");
    json_decref(late);
}

static void say_endings(const json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks");
    json_t *places = json_object(), *rank, *list;
    size_t i;
    json_array_foreach (ranks, i, rank) {
        const json_t *call = json_object_get(rank, "unfinished");
        if (call || json_is_false(json_object_get(rank, "exited")))
            json_array_append_new(array_at(places, call ? text_of(call, "name") : "no call"),
                                  json_sprintf("%.0f", number_of(rank, "rank")));
    }
    json_t *clauses = json_array();
    const char *place;
    json_object_foreach (places, place, list)
        say(clauses, "rank%s %s in %s", json_array_size(list) > 1 ? "s" : "", listed(list).text,
            place);
    if (json_array_size(clauses))
        say(summary, "The job was killed, still runs or ran out of disk: the traces stop with %s.",
            listed(clauses).text);
    json_decref(clauses);
    json_decref(places);

    double failed = sum_of(json_object_get(report, "operations"), "failed");
    double absent = number_of(report, "size") - (double)json_array_size(ranks);
    if (failed > 0)
        say(summary, "%s failed.", counted(failed, "call").text);
    if (absent > 0)
        say(summary, "%s of %.0f left no trace in this folder. Is it shared by all nodes?",
            counted(absent, "rank").text, number_of(report, "size"));
}

static void note_clocks(json_t *report)
{
    const json_t *nodes = json_object_get(report, "nodes");
    json_t *notes = array_at(report, "notes"), *loose = json_array(), *node;
    double doubt = -1, shift = 0;
    size_t i;
    json_array_foreach (nodes, i, node) {
        if (json_is_null(json_object_get(node, "clock_uncertainty_s")))
            say(loose, "%s", text_of(node, "name"));
        else if (i)
            doubt = fmax(doubt, number_of(node, "clock_uncertainty_s"));
        shift = fmax(shift, fabs(number_of(node, "clock_correction_s")));
    }
    const char *first = text_of(json_array_get(nodes, 0), "name");
    if (doubt >= 0)
        say(notes, "Clocks are aligned with that of %s to within %s. The largest correction is %s.",
            first, quantity(doubt, "s").text, quantity(shift, "s").text);
    if (json_array_size(loose))
        say(notes, "No call ties %s to %s, so times there are as right as the wall clocks.",
            listed(loose).text, first);
    json_decref(loose);
}

void verdict_add(json_t *report)
{
    json_t *summary = array_at(report, "summary");
    const json_t *ranks = json_object_get(report, "ranks");
    array_at(report, "late_ranks");
    if (sum_of(ranks, "calls") > 0) {
        say_late(report, summary);
        say_time(report, summary);
    } else {
        say(summary, "No communication was traced.");
    }
    say_hidden(report, summary);
    if (sum_of(ranks, "wire_bytes") > 0)
        say(summary, "%s crossed the network.", quantity(sum_of(ranks, "wire_bytes"), "B").text);
    say_endings(report, summary);
    say_left_in_flight(ranks, summary);
    note_clocks(report);
}
