/* The sentences on top of a run. */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/report/causes.h"
#include "tools/report/figures.h"
#include "tools/report/losses.h"
#include "tools/report/parts.h"
#include "tools/report/wording.h"

/* A rank is late if the others wait for it this much longer than it waits for them, */
#define LATE_RATIO 3
/* and that costs each of them this share of its time, and this many seconds. */
#define LATE_SHARE 0.02
#define LATE_LEAST 1e-3
#define LATE_NAMED 3
/* The share for a rank that posts late, as the others may well have computed meanwhile. */
#define POSTING_SHARE 0.1
/* A step whose last request ends before this share of it has not waited for it. */
#define STEP_END (2.0 / 3)

static double sum_of(const json_t *list, const char *key)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        sum += number_of(json_array_get(list, i), key);
    return sum;
}

static void say_startup(const json_t *report, json_t *summary)
{
    const json_t *steady = json_object_get(report, "steady"),
                 *steps = json_object_get(report, "steps");
    struct phrase startup = quantity(number_of(steady, "startup_s"), "s");
    if (!json_is_object(steps)) {
        if (number_of(steady, "startup_s") > 0)
            say(summary,
                "Start-up took %s, until the ranks met in their first call. All percentages are of "
                "the %s after it.",
                startup.text, quantity(number_of(steady, "time_s"), "s").text);
        return;
    }
    say(summary,
        "Start-up took %s with the first step, and %s followed the last. All percentages leave "
        "both out.",
        startup.text, quantity(number_of(steady, "after_steps_s"), "s").text);
    say(summary, "%s took %s at the median, and from %s to %s.",
        counted(number_of(steps, "count"), "more step").text,
        quantity(number_of(steps, "median_s"), "s").text,
        quantity(number_of(steps, "shortest_s"), "s").text,
        quantity(number_of(steps, "longest_s"), "s").text);
}

/* Adds `time` as what it is of a mean step, or of the steady state, unless that is next to none. */
static void add_share(const json_t *report, json_t *shares, double time, const char *words)
{
    double all = number_of(json_object_get(report, "steady"), "time_s");
    double step = number_of(json_object_get(report, "steps"), "mean_s");
    if (time > 0 && time >= all / 200)
        say(shares, "%s %s",
            step > 0 ? quantity(step * time / all, "s").text : percent(time, all).text, words);
}

static void say_causes(const json_t *report, json_t *summary)
{
    const json_t *steady = json_object_get(report, "steady"),
                 *steps = json_object_get(report, "steps");
    json_t *shares = json_array();
    add_share(report, shares, number_of(steady, "time_s") - parts_sum(steady), "outside calls");
    for (int cause = 0; cause < CAUSES; cause++)
        add_share(report, shares, number_of(steady, cause_names[cause].in_calls),
                  cause_names[cause].words);
    add_share(report, shares, number_of(steady, part_names[PART_FOREIGN].key),
              part_names[PART_FOREIGN].words);
    if (json_array_size(shares) && json_is_object(steps))
        say(summary, "A mean step of %s divides into %s.",
            quantity(number_of(steps, "mean_s"), "s").text, listed(shares).text);
    else if (json_array_size(shares))
        say(summary, "Their time divides into %s.", listed(shares).text);
    json_decref(shares);
}

static void say_time(const json_t *report, json_t *summary)
{
    const json_t *steady = json_object_get(report, "steady"), *operation, *most = NULL;
    double in_calls = parts_sum(steady);
    if (in_calls <= 0)
        return;
    json_t *shares = json_array();
    for (int part = 0; part < PARTS; part++)
        if (number_of(steady, part_names[part].key) >= in_calls / 200)
            say(shares, "%s %s", percent(number_of(steady, part_names[part].key), in_calls).text,
                part_names[part].words);
    say(summary, "The ranks spent %s of their time in calls: %s.",
        percent(in_calls, number_of(steady, "time_s")).text, listed(shares).text);
    json_decref(shares);
    /* Then the calls are little more than the posting of requests. */
    if (in_calls < number_of(steady, "in_flight_s") / 50)
        return;
    say_causes(report, summary);

    size_t i;
    json_array_foreach (json_object_get(report, "operations"), i, operation)
        if (flag_of(operation, "communicates") &&
            strcmp(text_of(operation, "kind"), "request") != 0 &&
            number_of(operation, "steady_s") > number_of(most, "steady_s"))
            most = operation;
    if (!most)
        return;
    const char *algorithm = text_of(most, "algorithm");
    double ranks = (double)length_of(report, "ranks");
    say(summary, "%s%s%s%s took the most, %s of the time in calls, at %s a call.",
        text_of(most, "name"), *algorithm ? " (" : "", algorithm, *algorithm ? ")" : "",
        percent(number_of(most, "steady_s"), ranks * in_calls).text,
        quantity(number_of(most, "steady_s") / fmax(1, number_of(most, "steady_calls")), "s").text);
}

/* From the end of a step's last request to the end of the step. */
static double last_request_lead(const json_t *steady)
{
    return number_of(steady, "after_last_request_s") / number_of(steady, "steps_with_requests");
}

bool verdict_may_wait_unseen(const json_t *report)
{
    const json_t *steady = json_object_get(report, "steady"),
                 *steps = json_object_get(report, "steps");
    if (2 * number_of(steady, "request_waits") >= number_of(steady, "requests"))
        return false;
    return !json_is_object(steps) ||
           (number_of(steady, "steps_with_requests") > 0 &&
            last_request_lead(steady) <= (1 - STEP_END) * number_of(steps, "mean_s"));
}

static void say_flight(const json_t *report, json_t *summary)
{
    const json_t *steady = json_object_get(report, "steady");
    double time = number_of(steady, "time_s"), flight = number_of(steady, "in_flight_s");
    if (flight <= 0)
        return;
    if (number_of(steady, "request_waits") > 0)
        say(summary,
            "Requests were in flight for %s of the time, and %s of that hid behind computing. "
            "RequestWait took %s of the time.",
            percent(flight, time).text, percent(number_of(steady, "hidden_s"), flight).text,
            percent(number_of(steady, "request_wait_s"), time).text);
    else
        say(summary,
            "Requests were in flight for %s of the time, and up to %s of that hid behind "
            "computing.",
            percent(flight, time).text, percent(number_of(steady, "hidden_s"), flight).text);
    json_t *shares = json_array();
    for (int cause = 0; cause < CAUSES; cause++)
        add_share(report, shares, number_of(steady, cause_names[cause].in_flight),
                  cause_names[cause].words);
    if (json_array_size(shares))
        say(summary, "%s they spent %s.",
            json_is_object(json_object_get(report, "steps")) ? "In a mean step"
                                                             : "Of the ranks' time",
            listed(shares).text);
    json_decref(shares);
    if (number_of(steady, "steps_with_requests") > 0)
        say(summary, "A step's last request ended %s before the step did.",
            quantity(last_request_lead(steady), "s").text);
}

static void say_hidden(json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks");
    double flight = sum_of(ranks, "in_flight_s"), hidden = sum_of(ranks, "hidden_s");
    json_object_set_new(report, "hidden_pct",
                        flight > 0 ? json_real(100 * hidden / flight) : json_null());
    if (flight <= 0)
        return;
    say_flight(report, summary);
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
        const json_t *oldest = item_of(rank, "oldest_in_flight", 0);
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

json_t *verdict_steady_ranks(const json_t *report)
{
    json_t *ranks = json_array(), *rank;
    size_t i;
    json_array_foreach (json_object_get(report, "ranks"), i, rank) {
        json_t *copy = json_copy(rank);
        json_object_update(copy, json_object_get(rank, "steady"));
        json_array_append_new(ranks, copy);
    }
    return ranks;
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

/* Requests that are in flight together each count for "posted_late_s", and once for the other. */
double verdict_posting_cost(const json_t *report, const json_t *steady)
{
    double count = (double)length_of(report, "ranks");
    double others = count * number_of(json_object_get(report, "steady"), "flight_late_s") -
                    number_of(steady, "flight_late_s");
    return fmin(number_of(steady, "posted_late_s"), others) / fmax(1, count - 1);
}

/* Only the end of a step shows that a program needs what it does not wait for with RequestWait. */
static void say_late_posting(json_t *report, json_t *ranks, json_t *summary)
{
    json_t *numbers = array_at(report, "late_posting_ranks"), *rank;
    double time = number_of(json_object_get(report, "steady"), "time_s");
    if (!json_is_object(json_object_get(report, "steps")) || !verdict_may_wait_unseen(report))
        return;
    sort_falling(ranks, "posted_late_s");
    size_t i;
    json_array_foreach (ranks, i, rank) {
        double each = verdict_posting_cost(report, rank);
        if (number_of(rank, "posted_late_s") < LATE_RATIO * number_of(rank, "posted_early_s") ||
            each < fmax(POSTING_SHARE * time, LATE_LEAST))
            continue;
        json_array_append(numbers, json_object_get(rank, "rank"));
        if (json_array_size(numbers) <= LATE_NAMED)
            say(summary,
                "Rank %.0f on %s posts its requests late. Those of the others waited for it for %s "
                "of the time.",
                number_of(rank, "rank"), text_of(rank, "node"), percent(each, time).text);
    }
}

static void say_late(json_t *report, json_t *summary)
{
    json_t *ranks = verdict_steady_ranks(report);
    json_t *late = find_late(ranks), *numbers = array_at(report, "late_ranks"), *rank;
    double count = (double)json_array_size(ranks), time = sum_of(ranks, "time_s");
    size_t i, said_before = json_array_size(summary);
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
    say_late_posting(report, ranks, summary);
    bool none = json_array_size(summary) == said_before;
    if (none && sum_of(json_object_get(report, "ranks"), "times_compared") > 0)
        say(summary,
            "No one rank holds the others up. Waiting for the last to arrive took %s of "
            "the time.",
            percent(sum_of(ranks, "for_late_ranks_s"), time).text);
    else if (none && count > 1)
        say(summary, "These calls cannot be matched between ranks, so a late rank would not show.");
    json_decref(late);
    json_decref(ranks);
}

static void say_endings(const json_t *report, json_t *summary)
{
    const json_t *ranks = json_object_get(report, "ranks");
    json_t *places = json_object(), *rank, *list;
    size_t i;
    json_array_foreach (ranks, i, rank) {
        const json_t *call = json_object_get(rank, "unfinished");
        if ((call || json_is_false(json_object_get(rank, "exited"))) && !losses_have(report, rank))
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
    array_at(report, "late_posting_ranks");
    if (sum_of(ranks, "calls") > 0)
        say_late(report, summary);
    else
        say(summary, "No communication was traced.");
    say_startup(report, summary);
    if (sum_of(ranks, "calls") > 0)
        say_time(report, summary);
    say_hidden(report, summary);
    double wire = sum_of(ranks, "wire_bytes"), rate = number_of(report, "link_bytes_per_s");
    if (rate > 0)
        say(summary,
            "%s crossed the network. Once all ranks had come to a large call, a node sent at %s.",
            quantity(wire, "B").text, quantity(8 * rate, "bit/s").text);
    else if (wire > 0)
        say(summary, "%s crossed the network.", quantity(wire, "B").text);
    say_endings(report, summary);
    say_left_in_flight(ranks, summary);
    note_clocks(report);
}
