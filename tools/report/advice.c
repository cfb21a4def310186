/* What to try, where the figures of the steady state support it. */
#include <math.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/report/figures.h"
#include "tools/report/parts.h"
#include "tools/report/run.h"
#include "tools/report/wording.h"

/* Shares of the time: that a change must save, and that the link or small calls must take. */
#define LEAST_GAIN 0.05
#define LINK_SHARE 0.1
#define SMALL_SHARE 0.2
/* Requests that are on the link for this share of the time are unlikely to be hidden. */
#define BUSY_SHARE 0.5
/* Bytes a second. On a faster link a codec saves little. */
#define SLOW_RATE (10e9 / 8)
/* Of a rank: in a step, and in a run without steps. */
#define MANY_IN_STEP 50
#define MANY_IN_RUN 10000

struct advice {
    char text[1024];
    double saving; /* seconds of the steady state, or 0 if it has no estimate */
    bool at_most;
};

#define ADD(advice, ...) iccl_text_append((advice)->text, sizeof(advice)->text, __VA_ARGS__)

static double mean_of(const json_t *report, const char *key)
{
    return number_of(json_object_get(report, "steady"), key);
}

/* Ends the sentence with the gain, and returns the advice's object. */
static json_t *give(json_t *report, const char *kind, struct advice *advice)
{
    json_t *object = json_pack("{ss}", "kind", kind);
    if (advice->saving > 0) {
        const json_t *steps = json_object_get(report, "steps");
        double time = mean_of(report, "time_s"), left = fmax(1 - advice->saving / time, 0.01);
        double before = json_is_object(steps) ? number_of(steps, "mean_s") : time;
        ADD(advice, " %s from %s to %s %s, a speed-up of %s %.3g.",
            json_is_object(steps) ? "a step" : "the run after start-up", quantity(before, "s").text,
            advice->at_most ? "no less than" : "about", quantity(before * left, "s").text,
            advice->at_most ? "up to" : "about", 1 / left);
        json_object_update_new(object, json_pack("{sf sf sf sb}", "time_s", before, "estimate_s",
                                                 before * left, "speedup", 1 / left, "upper_bound",
                                                 advice->at_most));
    }
    json_object_set_new(object, "text", tidy_string(advice->text));
    json_array_append_new(array_at(report, "advice"), object);
    return object;
}

static const json_t *first_rank_of(const json_t *report, const char *list)
{
    const json_t *number = json_array_get(json_object_get(report, list), 0), *rank;
    size_t i;
    json_array_foreach (json_object_get(report, "ranks"), i, rank)
        if (json_equal(number, json_object_get(rank, "rank")))
            return rank;
    return NULL;
}

static double outside_calls(const json_t *steady)
{
    return number_of(steady, "time_s") - parts_sum(steady);
}

static void advise_on_late_rank(json_t *report)
{
    const json_t *blocker = first_rank_of(report, "late_ranks");
    const json_t *rank = blocker ? blocker : first_rank_of(report, "late_posting_ranks");
    if (!rank)
        return;
    const json_t *own = json_object_get(rank, "steady"), *mean = json_object_get(report, "steady");
    double count = (double)length_of(report, "ranks");
    /* Without it, the others would wait for the next latest. */
    struct advice advice = {.at_most = true};
    advice.saving =
        blocker ? number_of(own, "kept_others_s") / (count - 1) : verdict_posting_cost(report, own);
    if (advice.saving < LEAST_GAIN * number_of(mean, "time_s"))
        return;
    double longer = (outside_calls(own) - outside_calls(mean)) * count / (count - 1);
    ADD(&advice, "Rank %.0f on %s is late", number_of(rank, "rank"), text_of(rank, "node"));
    if (blocker && longer < advice.saving / 2)
        ADD(&advice, ", but not because it computes longer: it comes from other calls. Look at "
                     "those in the time line.");
    else
        ADD(&advice, ". See whether it has more work or input than the others, and with "
                     "--iccl-monitor=all whether its CPUs or its GPU are shared or slower.");
    ADD(&advice, " If it kept pace, that would take");
    json_object_set(give(report, "late_rank", &advice), "rank", json_object_get(rank, "rank"));
}

/*
 * Time on the link in which the program may have waited in a way that the trace does not show.
 * Where the link falls idle between requests it keeps up with the program, so only a step's last
 * ones are evidence, unless it is busy most of the time.
 */
static double unseen_link_time(const json_t *report)
{
    double time = mean_of(report, "time_s"), link = mean_of(report, "hidden_link_s");
    if (link <= 0 || !verdict_may_wait_unseen(report))
        return 0;
    double in_last = mean_of(report, "last_requests_s") * link / mean_of(report, "in_flight_s");
    return link >= BUSY_SHARE * time || in_last >= LINK_SHARE * time ? link : 0;
}

static const char *busiest_group(const json_t *report)
{
    const json_t *group, *busiest = NULL;
    double all = 0;
    size_t i;
    json_array_foreach (json_object_get(report, "groups"), i, group) {
        all += number_of(group, "link_s");
        if (number_of(group, "link_s") > number_of(busiest, "link_s"))
            busiest = group;
    }
    return number_of(busiest, "link_s") > all / 2 ? text_of(busiest, "name") : "";
}

static void advise_on_link(json_t *report)
{
    const json_t *ranks = json_object_get(report, "ranks");
    double time = mean_of(report, "time_s"), rate = number_of(report, "link_bytes_per_s");
    double unseen = unseen_link_time(report), link = mean_of(report, "link_s") + unseen;
    double codec = 0;
    for (size_t i = 0; i < length_of(report, "operations"); i++)
        codec +=
            number_of(item_of(report, "operations", i), "codec_s") / (double)json_array_size(ranks);
    /* The wait for a rank that left no trace would pass for time on the link. */
    if (rate <= 0 || rate >= SLOW_RATE || link < LINK_SHARE * time || codec > link / 2 ||
        (double)json_array_size(ranks) < number_of(report, "size"))
        return;

    struct advice advice = {0};
    const char *group = busiest_group(report);
    ADD(&advice,
        "The link between nodes is slow: it carried %s, and the ranks %s for it %s%s of "
        "the time%s%s.",
        quantity(8 * rate, "bit/s").text, unseen > 0 ? "may have waited" : "waited",
        unseen > 0 ? "up to " : "", percent(link, time).text,
        *group ? ", mostly in the group " : "", group);
    double requests = mean_of(report, unseen > 0 ? "int8_in_flight_s" : "int8_in_waits_s");
    double saving = fmin(mean_of(report, "int8_in_calls_s") + requests, link);
    bool compress = codec <= 0 && saving >= LEAST_GAIN * time;
    if (compress) {
        advice.saving = saving;
        /* Nothing says how soon the program could use a request that ends sooner. */
        advice.at_most = requests > LEAST_GAIN * saving;
        ADD(&advice, " If its sums may be approximate, as gradients may, try --iccl-compress=int8. "
                     "That would take");
    } else {
        ADD(&advice,
            " %s If the nodes have a faster network, name it with --iccl-net; or use fewer "
            "nodes.",
            codec > 0 ? "Compression is already on."
                      : "Compressing its floating-point sums would gain little.");
    }
    json_t *object = give(report, "slow_link", &advice);
    if (compress)
        json_object_set_new(object, "option", json_string("--iccl-compress=int8"));
}

static void advise_on_small_calls(json_t *report)
{
    double steps = number_of(json_object_get(report, "steps"), "count");
    double calls = mean_of(report, "small_calls") / fmax(1, steps);
    double time = mean_of(report, "small_s");
    if (calls < (steps > 0 ? MANY_IN_STEP : MANY_IN_RUN) ||
        time < SMALL_SHARE * mean_of(report, "time_s"))
        return;
    struct advice advice = {.saving = time, .at_most = true};
    ADD(&advice,
        "A rank makes %s%s, which cost their latency and not their bytes. Put the data of those "
        "that do not depend on each other into one call. That would take",
        counted(calls, "small call").text, steps > 0 ? " in a step" : "");
    give(report, "small_calls", &advice);
}

void advice_add(json_t *report)
{
    json_t *advice = array_at(report, "advice");
    if (mean_of(report, "time_s") <= 0)
        return;
    advise_on_late_rank(report);
    advise_on_link(report);
    advise_on_small_calls(report);
    sort_falling(advice, "speedup");
}

json_t *advice_sentences(const json_t *report)
{
    json_t *sentences = json_array(), *advice;
    size_t i;
    json_array_foreach (json_object_get(report, "advice"), i, advice)
        json_array_append(sentences, json_object_get(advice, "text"));
    return sentences;
}
