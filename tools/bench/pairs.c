/* Bandwidth and latency between all pairs of nodes, and what to say about them. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/probe.h"
#include "tools/bench/results.h"
#include "tools/bench/verdict.h"

#define MATRIX_PRINTED_MAX 16 /* ends */
#define SECOND_LOOKS_PER_END 4

struct pairs {
    const struct iccl_bench_options *options;
    struct iccl_side side;
    json_t *document;
    int count, me; /* ends; `me` is -1 on a rank that is none */
    const char **names, **hosts;
    bool one_node;
    struct iccl_probe probe;
    struct iccl_reading *mine, *all; /* to each end; then from each to each */
    double *bandwidth;
};

static const char *host_of(const struct pairs *pairs, int rank)
{
    return text_of(item_of(pairs->document, "places", rank), "host");
}

/* The first rank of each node; or every rank, if asked for or if there is one node. */
static void choose_ends(struct pairs *pairs)
{
    int ranks = pairs->side.ranks;
    pairs->one_node = true;
    for (int rank = 1; rank < ranks; rank++)
        pairs->one_node &= strcmp(host_of(pairs, rank), host_of(pairs, 0)) == 0;
    bool every = pairs->one_node || pairs->options->every_rank;
    pairs->names = zeroed(ranks, sizeof *pairs->names);
    pairs->hosts = zeroed(ranks, sizeof *pairs->hosts);
    json_t *ends = json_array(), *seen = json_object();
    for (int rank = 0; rank < ranks; rank++) {
        const char *host = host_of(pairs, rank);
        if (!every && json_object_get(seen, host))
            continue;
        json_object_set_new(seen, host, json_true());
        const char *name = every ? lasting_text("%s:%d", host, rank) : host;
        json_array_append_new(ends, json_pack("{ss si}", "name", name, "rank", rank));
        pairs->me = rank == pairs->side.rank ? pairs->count : pairs->me;
        pairs->hosts[pairs->count] = host;
        pairs->names[pairs->count++] = name;
    }
    json_decref(seen);
    json_object_set_new(pairs->document, "ends", ends);
}

/* In a round-robin tournament among `players`, an even number, of which the last stays put. */
static int opponent(int player, int round, int players)
{
    int last = players - 1;
    return player == last ? round : player == round ? last : (2 * round - player + last) % last;
}

static void meet(const struct pairs *pairs)
{
    ICCL_MUST(infinicclBarrier(pairs->probe.comm, NULL));
    pairs->side.wait();
}

static void measure_link(struct pairs *pairs, int from, int to)
{
    if (pairs->me == to)
        iccl_probe_answer(&pairs->probe, from);
    if (pairs->me != from)
        return;
    struct iccl_reading fresh = iccl_probe_send(&pairs->probe, to), *kept = &pairs->mine[to];
    *kept = (struct iccl_reading){fmax(kept->bandwidth, fresh.bandwidth),
                                  fmin(kept->latency, fresh.latency), kept->wrong + fresh.wrong};
}

static struct iccl_bench_links gather(struct pairs *pairs)
{
    size_t count = pairs->count;
    ICCL_MUST(infinicclAllGather(pairs->mine, pairs->all, count * sizeof *pairs->mine,
                                 infinicclUInt8, pairs->probe.comm, NULL));
    for (size_t i = 0; i < count * count; i++)
        pairs->bandwidth[i] = pairs->all[i].bandwidth;
    return (struct iccl_bench_links){pairs->count, pairs->names, pairs->bandwidth};
}

/* Each end has one partner at a time, so all pairs take as many rounds as there are ends. */
static void measure_all(struct pairs *pairs)
{
    int players = pairs->count + pairs->count % 2, me = pairs->me;
    for (int round = 0; round < players - 1; round++) {
        if (me == 0)
            iccl_progress_show(round, players - 1, "rounds of pairs");
        int other = opponent(me, round, players);
        meet(pairs);
        if (other == pairs->count ||
            (!pairs->one_node && strcmp(pairs->hosts[me], pairs->hosts[other]) == 0))
            continue;
        measure_link(pairs, me < other ? me : other, me < other ? other : me);
        measure_link(pairs, me < other ? other : me, me < other ? me : other);
    }
    iccl_progress_clear();
}

static double threshold_of(const struct pairs *pairs, const struct iccl_bench_links *links)
{
    return pairs->options->min_bandwidth > 0 ? pairs->options->min_bandwidth
                                             : iccl_verdict_threshold(links);
}

/* A link may have been slow only because another pair shared a switch, or a CPU, with it. */
static void look_again(struct pairs *pairs)
{
    struct iccl_bench_links links = gather(pairs);
    double threshold = threshold_of(pairs, &links);
    int looks = SECOND_LOOKS_PER_END * pairs->count;
    for (int link = 0; link < pairs->count * pairs->count; link++) {
        if (links.bandwidth[link] < threshold && looks-- > 0) {
            meet(pairs);
            measure_link(pairs, link / pairs->count, link % pairs->count);
        }
    }
}

static json_t *matrix(const struct pairs *pairs, bool latency)
{
    json_t *rows = json_array();
    const struct iccl_reading *reading = pairs->all;
    for (int from = 0; from < pairs->count; from++) {
        json_t *row = json_array();
        for (int to = 0; to < pairs->count; to++, reading++)
            json_array_append_new(
                row, iccl_json_number(latency ? reading->latency : reading->bandwidth));
        json_array_append_new(rows, row);
    }
    return rows;
}

/* Completes the document, and returns whether the run passed. */
static bool judge(const struct pairs *pairs, const struct iccl_bench_links *links)
{
    const struct iccl_bench_options *options = pairs->options;
    double threshold = threshold_of(pairs, links);
    json_t *verdict = iccl_verdict_make(links, threshold),
           *findings = json_object_get(verdict, "findings");
    bool passed = options->min_bandwidth == 0 || json_array_size(findings) == 0;
    json_int_t wrong = 0;
    for (int link = 0; link < pairs->count * pairs->count; link++) {
        if (pairs->all[link].wrong)
            json_array_append_new(findings, json_sprintf("Data from %s arrived damaged at %s",
                                                         pairs->names[link / pairs->count],
                                                         pairs->names[link % pairs->count]));
        wrong += pairs->all[link].wrong;
    }
    passed &= !wrong;
    json_object_update_new(
        pairs->document,
        json_pack("{sI si so so so sf sI sb}", "size", (json_int_t)options->largest_size, "iters",
                  options->batches, "bandwidth", matrix(pairs, false), "latency_us",
                  matrix(pairs, true), "min_bandwidth",
                  iccl_json_number(options->min_bandwidth > 0 ? options->min_bandwidth : NAN),
                  "threshold", threshold, "wrong", wrong, "passed", passed));
    json_object_update_new(pairs->document, verdict);
    return passed;
}

static void print_matrix(const struct pairs *pairs, const char *title, bool latency)
{
    int width = 8;
    for (int end = 0; end < pairs->count; end++)
        width = (int)iccl_max(width, strlen(pairs->names[end]));
    printf("#\n# %s, from the row's to the column's\n%*s", title, width, "");
    for (int to = 0; to < pairs->count; to++)
        printf(" %*s", width, pairs->names[to]);
    const struct iccl_reading *reading = pairs->all;
    for (int from = 0; from < pairs->count; from++) {
        printf("\n%-*s", width, pairs->names[from]);
        for (int to = 0; to < pairs->count; to++, reading++) {
            if (isnan(reading->bandwidth))
                printf(" %*s", width, "-");
            else
                printf(" %*.*f", width, latency ? 1 : 3,
                       latency ? reading->latency : reading->bandwidth);
        }
    }
    putchar('\n');
}

static void print_report(const struct pairs *pairs, bool passed)
{
    const json_t *findings = json_object_get(pairs->document, "findings");
    printf("# All pairs of %d %s with %s: messages of %zu bytes\n", pairs->count,
           pairs->one_node || pairs->options->every_rank ? "ranks" : "nodes", pairs->side.name,
           pairs->options->largest_size);
    if (pairs->count <= MATRIX_PRINTED_MAX) {
        print_matrix(pairs, "Bandwidth in GB/s", false);
        print_matrix(pairs, "Latency in microseconds", true);
    }
    printf("#\n# Slow is below %.3g GB/s%s\n", iccl_json_get_number(pairs->document, "threshold"),
           pairs->options->min_bandwidth > 0
               ? ""
               : ", half of the usual best; only --min-bandwidth fails the run for it");
    for (size_t i = 0; i < json_array_size(findings); i++)
        puts(json_string_value(json_array_get(findings, i)));
    if (!passed)
        puts("FAILED");
    else if (!json_array_size(findings))
        puts("No link is slow");
}

static int take_part(struct pairs *pairs, infinicclComm_t comm)
{
    size_t count = pairs->count;
    pairs->probe = iccl_probe_open(comm, pairs->options);
    pairs->mine = zeroed(count, sizeof *pairs->mine);
    pairs->all = zeroed(count * count, sizeof *pairs->all);
    pairs->bandwidth = zeroed(count * count, sizeof *pairs->bandwidth);
    for (size_t to = 0; to < count; to++)
        pairs->mine[to] = (struct iccl_reading){NAN, NAN, 0};
    measure_all(pairs);
    look_again(pairs);
    struct iccl_bench_links links = gather(pairs);

    bool passed = pairs->me != 0 || judge(pairs, &links);
    if (pairs->me == 0 && !pairs->options->json)
        print_report(pairs, passed);
    if (pairs->me == 0 && iccl_results_write(pairs->options, pairs->document) != infinicclSuccess) {
        warnx("%s", iccl_error_message());
        passed = false;
    }
    iccl_probe_close(&pairs->probe);
    free(pairs->mine);
    free(pairs->all);
    free(pairs->bandwidth);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static infinicclResult_t prepare(const struct pairs *pairs)
{
    if (pairs->side.ranks < 2)
        return iccl_fail(
            infinicclInvalidArgument,
            "pairs needs at least two ranks, as in: srun --iccl -N 4 iccl-bench pairs");
    return pairs->side.rank == 0 ? iccl_results_check_folders(pairs->options) : infinicclSuccess;
}

int iccl_pairs_run(const struct iccl_bench_options *options)
{
    if (options->size_count != 1 || !options->largest_size)
        errx(EXIT_USAGE, "pairs takes one size, above 0");
    struct pairs pairs = {.options = options, .me = -1};
    iccl_ours_open(&pairs.side, NULL);
    iccl_ours_agree(&pairs.side, prepare(&pairs), EXIT_USAGE);
    pairs.document = iccl_results_begin(&pairs.side, "pairs");
    choose_ends(&pairs);

    infinicclComm_t comm;
    ICCL_MUST(infinicclCommSplit(iccl_ours_comm(), pairs.me < 0 ? -1 : 0, pairs.me, &comm));
    int status = comm ? take_part(&pairs, comm) : EXIT_SUCCESS;
    if (comm)
        ICCL_MUST(infinicclCommDestroy(comm));
    json_decref(pairs.document);
    free(pairs.names);
    free(pairs.hosts);
    return iccl_ours_finish(&pairs.side, status);
}
