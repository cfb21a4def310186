#include "tools/bench/verdict.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tools/common/heap.h"
#include "tools/common/statistics.h"

#define SENTENCES_MAX 20

enum direction { SENDING = 1, RECEIVING = 2 };

struct link_verdict {
    const struct iccl_bench_links *links;
    double threshold;
    unsigned char *slow_ways; /* for each end, the directions */
    json_t *ends, *slow_links, *findings;
    size_t unsaid;
};

static double between(const struct iccl_bench_links *links, int end, int other,
                      enum direction direction)
{
    return links
        ->bandwidth[direction == SENDING ? end * links->ends + other : other * links->ends + end];
}

static double best_of(const struct iccl_bench_links *links, int end, unsigned directions)
{
    double best = 0;
    for (int other = 0; other < links->ends; other++)
        for (unsigned direction = SENDING; direction <= RECEIVING; direction++)
            if (directions & direction)
                best = fmax(best, between(links, end, other, direction));
    return best;
}

double iccl_verdict_threshold(const struct iccl_bench_links *links)
{
    double *bests = zeroed(links->ends, sizeof *bests);
    for (int end = 0; end < links->ends; end++)
        bests[end] = best_of(links, end, SENDING);
    double usual = sort_for_upper_median(bests, links->ends);
    free(bests);
    return usual / 2;
}

static void say(struct link_verdict *verdict, json_t *sentence)
{
    if (json_array_size(verdict->findings) < SENTENCES_MAX)
        json_array_append(verdict->findings, sentence);
    else
        verdict->unsaid++;
    json_decref(sentence);
}

/* All its links that way are slow, they are several, and other ends do not explain them all. */
static bool is_slow_end(const struct link_verdict *verdict, int end, enum direction direction)
{
    int links = 0, unexplained = 0;
    for (int other = 0; other < verdict->links->ends; other++) {
        if (isnan(between(verdict->links, end, other, direction)))
            continue;
        links++;
        unexplained += !(verdict->slow_ways[other] & ~direction);
    }
    return links > 1 && unexplained && best_of(verdict->links, end, direction) < verdict->threshold;
}

static void find_slow_ends(struct link_verdict *verdict)
{
    static const char *const words[] = {"", "sending", "receiving", "both"};
    static const char *const verbs[] = {"", "sends", "receives", "sends and receives"};
    const struct iccl_bench_links *links = verdict->links;
    for (unsigned direction = SENDING; direction <= RECEIVING; direction++)
        for (int end = 0; end < links->ends; end++)
            if (is_slow_end(verdict, end, direction))
                verdict->slow_ways[end] |= direction;
    for (int end = 0; end < links->ends; end++) {
        unsigned how = verdict->slow_ways[end];
        if (!how)
            continue;
        double best = best_of(links, end, how);
        json_array_append_new(verdict->ends, json_pack("{ss ss sf}", "name", links->names[end],
                                                       "direction", words[how], "bandwidth", best));
        say(verdict, json_sprintf("%s is slow: it %s at %.3g GB/s or less on every link",
                                  links->names[end], verbs[how], best));
    }
}

static void find_slow_links(struct link_verdict *verdict, bool aloud)
{
    const struct iccl_bench_links *links = verdict->links;
    for (int from = 0; from < links->ends; from++) {
        for (int to = 0; to < links->ends; to++) {
            double bandwidth = between(links, from, to, SENDING);
            if (!(bandwidth < verdict->threshold) || verdict->slow_ways[from] & SENDING ||
                verdict->slow_ways[to] & RECEIVING)
                continue;
            json_array_append_new(verdict->slow_links,
                                  json_pack("{ss ss sf}", "from", links->names[from], "to",
                                            links->names[to], "bandwidth", bandwidth));
            if (aloud)
                say(verdict, json_sprintf("The link from %s to %s is slow: %.3g GB/s",
                                          links->names[from], links->names[to], bandwidth));
        }
    }
}

json_t *iccl_verdict_make(const struct iccl_bench_links *links, double threshold)
{
    struct link_verdict verdict = {
        links, threshold, zeroed(links->ends, 1), json_array(), json_array(), json_array(), 0};
    double best = 0;
    for (int end = 0; end < links->ends; end++)
        best = fmax(best, best_of(links, end, SENDING));
    bool all_slow = best < threshold && links->ends > 2;
    if (all_slow)
        say(&verdict, json_sprintf("Every link is slow: the best has %.3g GB/s", best));
    else
        find_slow_ends(&verdict);
    find_slow_links(&verdict, !all_slow);
    if (verdict.unsaid)
        json_array_append_new(
            verdict.findings,
            json_sprintf("%zu more are slow; the JSON has them all", verdict.unsaid));
    free(verdict.slow_ways);
    return json_pack("{so so so}", "slow_ends", verdict.ends, "slow_links", verdict.slow_links,
                     "findings", verdict.findings);
}
