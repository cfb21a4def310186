#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/util/types.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/places.h"
#include "tools/bench/trial.h"

struct sweep {
    const struct iccl_bench_options *options;
    struct iccl_side side;
    struct iccl_buffers buffers;
    bool prints_table;
    json_t *rows; /* only on the rank that prints JSON */
    uint64_t wrong;
    double busbw_sum;
    size_t measured;
};

/* Half a row: out of place, or in place. */
struct result {
    bool valid;
    double time, algbw, busbw;
    uint64_t wrong;
};

static struct result measure(struct sweep *sweep, const struct iccl_trial *trial)
{
    const struct iccl_bench_options *options = sweep->options;
    struct result result = {.valid = true};
    iccl_trial_load(trial);
    result.time = iccl_trial_time(trial, options->warmups, options->iterations, false);
    result.algbw = result.time > 0 ? (double)iccl_trial_bytes(trial) / result.time / 1e3 : 0;
    result.busbw = result.algbw * iccl_collective_bus_factor(trial->call.id, sweep->side.ranks);
    for (int i = 0; i < options->checks; i++)
        result.wrong += iccl_trial_check(trial);

    sweep->wrong += result.wrong;
    sweep->busbw_sum += result.busbw;
    sweep->measured++;
    return result;
}

static void print_result(const struct result *result, bool checked)
{
    if (result->valid)
        printf("  %9.*f %7.2f %7.2f", result->time < 1000 ? 2 : 0, result->time, result->algbw,
               result->busbw);
    else
        printf("  %9s %7s %7s", "N/A", "N/A", "N/A");
    if (result->valid && checked)
        printf(" %6" PRIu64, result->wrong);
    else
        printf(" %6s", "N/A");
}

static json_t *result_to_json(const struct result *result, bool checked)
{
    if (!result->valid)
        return json_null();
    return json_pack("{sf sf sf so}", "time_us", result->time, "algbw", result->algbw, "busbw",
                     result->busbw, "wrong",
                     checked ? json_integer((json_int_t)result->wrong) : json_null());
}

static void run_row(struct sweep *sweep, struct iccl_bench_call call)
{
    struct iccl_trial trial = iccl_trial_make(&sweep->side, call, &sweep->buffers);
    struct result apart = measure(sweep, &trial), in_place = {.valid = false};
    /* A Recv into the buffer that is being sent has no defined result. */
    if (call.id != ICCL_BENCH_SENDRECV) {
        call.in_place = true;
        trial = iccl_trial_make(&sweep->side, call, &sweep->buffers);
        in_place = measure(sweep, &trial);
    }

    size_t bytes = iccl_trial_bytes(&trial);
    const char *type = iccl_bench_type_names[call.type];
    const char *op = iccl_collectives[call.id].reduces ? iccl_bench_op_names[call.op] : "none";
    int root = iccl_collective_has_root(call.id) ? call.root : -1;
    bool checked = sweep->options->checks > 0;
    if (sweep->prints_table) {
        printf("%12zu  %12zu  %8s  %6s  %6d", bytes, call.count, type, op, root);
        print_result(&apart, checked);
        print_result(&in_place, checked);
        putchar('\n');
    } else if (sweep->rows) {
        json_array_append_new(
            sweep->rows, json_pack("{sI sI ss ss si so so}", "size", (json_int_t)bytes, "count",
                                   (json_int_t)call.count, "type", type, "redop", op, "root", root,
                                   "out_of_place", result_to_json(&apart, checked), "in_place",
                                   result_to_json(&in_place, checked)));
    }
}

static void run_sizes(struct sweep *sweep, struct iccl_bench_call call)
{
    size_t unit = iccl_type_size(call.type) * iccl_collective_blocks(call.id, sweep->side.ranks);
    for (size_t i = 0; i < sweep->options->size_count; i++) {
        call.count = sweep->options->sizes[i] / unit;
        run_row(sweep, call);
    }
}

static bool chosen(int choice, int value)
{
    return choice == ICCL_BENCH_ALL || choice == value;
}

static void run_all(struct sweep *sweep)
{
    const struct iccl_bench_options *options = sweep->options;
    enum iccl_collective_id id = options->collective;
    int op_choice = iccl_collectives[id].reduces ? options->op : infinicclSum;
    int root_choice = iccl_collective_has_root(id) ? options->root : 0;
    for (int type = 0; type < infinicclNumTypes; type++)
        for (int op = 0; op < infinicclNumOps; op++)
            for (int root = 0; root < sweep->side.ranks; root++)
                if (chosen(options->type, type) && chosen(op_choice, op) &&
                    chosen(root_choice, root))
                    run_sizes(sweep, (struct iccl_bench_call){id, type, op, .root = root});
}

static const char *memory_name(const struct sweep *sweep)
{
    return sweep->buffers.device ? "device" : "host";
}

static void print_header(const struct sweep *sweep, const json_t *places)
{
    const struct iccl_bench_options *options = sweep->options;
    printf("# %s with %s: ranks %d, %s memory, warmup iters %d, iters %d, validation %d\n#\n",
           iccl_collectives[options->collective].name, sweep->side.name, sweep->side.ranks,
           memory_name(sweep), options->warmups, options->iterations, options->checks);
    for (size_t rank = 0; rank < json_array_size(places); rank++) {
        const json_t *place = json_array_get(places, rank);
        printf("#  Rank %2zu on %s, CPUs %s\n", rank,
               json_string_value(json_object_get(place, "host")),
               json_string_value(json_object_get(place, "cpus")));
    }
    puts("#\n"
         "#                                                              out-of-place"
         "                        in-place\n"
         "#       size         count      type   redop    root"
         "       time   algbw   busbw #wrong       time   algbw   busbw #wrong\n"
         "#        (B)    (elements)                          "
         "       (us)  (GB/s)  (GB/s)              (us)  (GB/s)  (GB/s)");
}

static void print_footer(const struct sweep *sweep)
{
    if (sweep->options->checks)
        printf("# Out of bounds values : %" PRIu64 " %s\n", sweep->wrong,
               sweep->wrong ? "FAILED" : "OK");
    else
        puts("# Out of bounds values : N/A");
    printf("# Avg bus bandwidth    : %g\n#\n", sweep->busbw_sum / (double)sweep->measured);
}

static void print_json(const struct sweep *sweep, json_t *places)
{
    const struct iccl_bench_options *options = sweep->options;
    json_t *document =
        json_pack("{si ss ss ss si sO ss si si si sO so sf}", "format", ICCL_BENCH_FORMAT, "kind",
                  "sweep", "library", sweep->side.name, "collective",
                  iccl_collectives[options->collective].name, "ranks", sweep->side.ranks, "places",
                  places, "memory", memory_name(sweep), "warmup_iters", options->warmups, "iters",
                  options->iterations, "checks", options->checks, "rows", sweep->rows, "wrong",
                  options->checks ? json_integer((json_int_t)sweep->wrong) : json_null(),
                  "avg_busbw", sweep->busbw_sum / (double)sweep->measured);
    if (json_dumpf(document, stdout, JSON_REAL_PRECISION(6)) != 0)
        errx(EXIT_FAILURE, "the results could not be written as JSON");
    putchar('\n');
    json_decref(document);
}

int iccl_sweep_run(const struct iccl_bench_options *options)
{
    struct sweep sweep = {.options = options};
    iccl_ours_open(&sweep.side, NULL);
    if (options->root >= sweep.side.ranks) {
        if (sweep.side.rank == 0)
            warnx("--root: there is no rank %d; use 0 to %d", options->root, sweep.side.ranks - 1);
        sweep.side.barrier();
        sweep.side.close();
        return ICCL_EXIT_USAGE;
    }
    bool device = options->memory == ICCL_MEMORY_AUTO ? iccl_ours_has_device()
                                                      : options->memory == ICCL_MEMORY_DEVICE;
    sweep.buffers = iccl_buffers_make(options->largest_size, device);
    sweep.prints_table = sweep.side.rank == 0 && !options->json;
    sweep.rows = sweep.side.rank == 0 && options->json ? json_array() : NULL;

    json_t *places = iccl_places_gather(&sweep.side);
    if (sweep.prints_table)
        print_header(&sweep, places);
    run_all(&sweep);
    if (sweep.prints_table)
        print_footer(&sweep);
    else if (sweep.rows)
        print_json(&sweep, places);

    json_decref(places);
    json_decref(sweep.rows);
    iccl_buffers_free(&sweep.buffers);
    /* A launcher may kill the job at the first failing exit, so rank 0 finishes printing first. */
    sweep.side.barrier();
    sweep.side.close();
    return sweep.wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
