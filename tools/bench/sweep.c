#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/types.h"
#include "tools/bench/metrics.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/results.h"
#include "tools/bench/study.h"
#include "tools/bench/table.h"
#include "tools/bench/timing.h"
#include "tools/bench/work.h"

/* One value of the setting that varies. Its own communicator keeps what the library has learnt. */
struct variant {
    const char *value, *codec;
    infinicclComm_t comm;
};

struct sweep {
    const struct iccl_bench_options *options;
    struct iccl_side side;
    struct iccl_buffers buffers;
    struct iccl_data data;
    struct variant variants[ICCL_BENCH_LIST_MAX];
    int variant_count, type;
    const size_t *sizes;
    size_t size_count, only_size;
    unsigned extras; /* with ICCL_TABLE_ERRORS, it is a study */
    bool prints_table;
    json_t *document;
    size_t steps, steps_done, measured;
    uint64_t wrong;
    double busbw_sum;
};

/* Completes a result with its checks. `study` is NULL for the exact pattern. */
static void verify(struct sweep *sweep, const struct iccl_trial *trial,
                   const struct iccl_study *study, const char *codec, json_t *result)
{
    int checks = sweep->options->checks;
    json_t *metrics = json_null();
    uint64_t wrong = 0;
    const struct iccl_trial forms[] = {*trial, iccl_work_overlapped(trial)};
    for (int form = 0; form <= sweep->options->overlap; form++)
        for (int i = 0; i < checks; i++)
            wrong += study
                         ? iccl_study_check(study, &forms[form], codec, form || i ? NULL : &metrics)
                         : iccl_trial_check(&forms[form]);
    sweep->wrong += wrong;
    json_object_set_new(result, "wrong", checks ? json_integer((json_int_t)wrong) : json_null());
    json_object_set_new(result, "bound",
                        iccl_json_number(study ? iccl_study_bound(study, trial, codec) : 0));
    json_object_set_new(result, "error", metrics);
}

static json_t *describe(struct sweep *sweep, const struct iccl_trial *trial,
                        const struct iccl_timing *timing, double first)
{
    double algbw = timing->mean > 0 ? (double)iccl_trial_bytes(trial) / timing->mean / 1e3 : 0;
    double busbw = algbw * iccl_collective_bus_factor(trial->call.id, sweep->side.ranks);
    sweep->busbw_sum += busbw;
    sweep->measured++;
    return json_pack("{sf so so so sf sf so}", "time_us", timing->mean, "min_us",
                     iccl_json_number(timing->least), "max_us", iccl_json_number(timing->most),
                     "p99_us", iccl_json_number(timing->p99), "algbw", algbw, "busbw", busbw,
                     "speedup",
                     iccl_json_number(sweep->options->setting ? first / timing->mean : NAN));
}

/* Fills one half of each variant's row. */
static void measure(struct sweep *sweep, struct iccl_bench_call call, json_t **rows)
{
    const struct iccl_bench_options *options = sweep->options;
    struct iccl_trial trials[ICCL_BENCH_LIST_MAX];
    struct iccl_timing timings[ICCL_BENCH_LIST_MAX];
    for (int i = 0; i < sweep->variant_count; i++) {
        call.comm = sweep->variants[i].comm;
        trials[i] = iccl_trial_make(&sweep->side, call, &sweep->buffers);
    }
    bool studied = sweep->extras & ICCL_TABLE_ERRORS;
    struct iccl_study study = {0};
    if (studied)
        study = iccl_study_begin(&sweep->data, trials, options->checks);
    else
        iccl_trial_load(trials);
    iccl_timing_take(options, trials, sweep->variant_count, timings);

    for (int i = 0; i < sweep->variant_count; i++) {
        json_t *result = describe(sweep, &trials[i], &timings[i], timings[0].mean);
        json_object_set_new(
            result, "overlap",
            options->overlap ? iccl_work_overlap(&trials[i], options->iterations, options->batches)
                             : json_null());
        verify(sweep, &trials[i], studied ? &study : NULL, sweep->variants[i].codec, result);
        json_object_set_new(rows[i], call.in_place ? "in_place" : "out_of_place", result);
    }
    iccl_study_end(&study);
}

static json_t *begin_row(const struct iccl_bench_call *call, size_t bytes,
                         const struct variant *variant)
{
    return json_pack(
        "{sI sI ss ss si so so sn sn}", "size", (json_int_t)bytes, "count", (json_int_t)call->count,
        "type", iccl_bench_type_name(call->type), "redop",
        iccl_collectives[call->id].reduces ? iccl_bench_op_names[iccl_op_index(call->op)] : "none",
        "root", iccl_collective_has_root(call->id) ? call->root : -1, "codec",
        iccl_json_text(variant->codec), "value", iccl_json_text(variant->value), "out_of_place",
        "in_place");
}

static infinicclResult_t run_step(struct sweep *sweep, struct iccl_bench_call call)
{
    size_t bytes = iccl_trial_bytes(&(struct iccl_trial){&sweep->side, call});
    if (sweep->side.rank == 0)
        iccl_progress_show(sweep->steps_done++, sweep->steps, "%s of %zu bytes of %s",
                           iccl_collectives[call.id].name, bytes, iccl_bench_type_name(call.type));
    json_t *rows[ICCL_BENCH_LIST_MAX];
    for (int i = 0; i < sweep->variant_count; i++)
        rows[i] = begin_row(&call, bytes, &sweep->variants[i]);
    measure(sweep, call, rows);
    /* In place, each call would replace the data under study with its own result. */
    call.in_place = !iccl_collectives[call.id].apart && !(sweep->extras & ICCL_TABLE_ERRORS);
    if (call.in_place)
        measure(sweep, call, rows);

    iccl_progress_clear();
    for (int i = 0; i < sweep->variant_count; i++) {
        if (sweep->prints_table)
            iccl_table_row(sweep->document, rows[i], sweep->extras);
        json_array_append_new(json_object_get(sweep->document, "rows"), rows[i]);
    }
    return infinicclSuccess;
}

static infinicclResult_t plan_step(struct sweep *sweep, struct iccl_bench_call call)
{
    sweep->steps++;
    return iccl_data_check(&sweep->data, &(struct iccl_trial){&sweep->side, call});
}

static bool chosen(int choice, int value)
{
    return choice == ICCL_BENCH_ALL || choice == value;
}

typedef infinicclResult_t step_visitor(struct sweep *sweep, struct iccl_bench_call call);

static infinicclResult_t each_size(struct sweep *sweep, struct iccl_bench_call call,
                                   step_visitor *visit)
{
    size_t unit = iccl_type_size(call.type) * iccl_collective_blocks(call.id, sweep->side.ranks);
    for (size_t i = 0; i < sweep->size_count; i++) {
        call.count = sweep->sizes[i] / unit;
        ICCL_TRY(visit(sweep, call));
    }
    return infinicclSuccess;
}

/* As in nccl-tests, `all` is the ops that every type takes. */
static bool op_chosen(int choice, int index, infinicclDataType_t type)
{
    return iccl_op_is_bitwise(iccl_op_at(index)) ? choice == index && !iccl_type_is_float(type)
                                                 : chosen(choice, index);
}

static infinicclResult_t each_step(struct sweep *sweep, step_visitor *visit)
{
    const struct iccl_bench_options *options = sweep->options;
    enum iccl_collective_id id = options->collective;
    int op_choice = iccl_collectives[id].reduces ? options->op : infinicclSum;
    int root_choice = iccl_collective_has_root(id) ? options->root : 0;
    sweep->steps = visit == plan_step ? 0 : sweep->steps;
    for (int index = 0; index < ICCL_TYPES; index++) {
        const infinicclDataType_t type = iccl_type_at(index);
        for (int op = 0; op < ICCL_OPS; op++)
            for (int root = 0; root < sweep->side.ranks; root++)
                if (chosen(sweep->type, (int)type) && op_chosen(op_choice, op, type) &&
                    chosen(root_choice, root))
                    ICCL_TRY(each_size(
                        sweep, (struct iccl_bench_call){id, type, iccl_op_at(op), .root = root},
                        visit));
    }
    return infinicclSuccess;
}

/* A barrier has one size, and a file's default is the largest that it allows. */
static void choose_sizes(struct sweep *sweep)
{
    const struct iccl_bench_options *options = sweep->options;
    bool fitted = sweep->data.files && !options->sizes_given;
    bool is_barrier = options->collective == ICCL_BENCH_BARRIER;
    sweep->sizes = fitted || is_barrier ? &sweep->only_size : options->sizes;
    sweep->size_count = fitted || is_barrier ? 1 : options->size_count;
    if (!fitted || is_barrier)
        return;
    /* If not even one element fits, the plan refuses that. */
    size_t unit = iccl_type_size(sweep->type) *
                  iccl_collective_blocks(options->collective, sweep->side.ranks);
    size_t fits = 1, fails = options->largest_size / unit + 1;
    while (fits + 1 < fails) {
        size_t count = fits + (fails - fits) / 2;
        sweep->only_size = count * unit;
        *(each_step(sweep, plan_step) == infinicclSuccess ? &fits : &fails) = count;
    }
    sweep->only_size = fits * unit;
}

static bool varies_codec(const struct iccl_bench_options *options)
{
    return options->setting && strcmp(options->setting, "compress") == 0;
}

/* Returns whether any variant has a codec. */
static bool name_variants(struct sweep *sweep)
{
    const struct iccl_bench_options *options = sweep->options;
    bool coded = false, codecs_vary = varies_codec(options);
    sweep->variant_count = options->setting ? options->values.count : 1;
    for (int i = 0; i < sweep->variant_count; i++) {
        struct variant *variant = &sweep->variants[i];
        variant->value = options->values.items[i];
        variant->codec =
            codecs_vary ? variant->value : iccl_results_setting("ICCL_COMPRESS", "none");
        coded |= strcasecmp(variant->codec, "none") != 0;
    }
    return coded;
}

/* All that a rank can find wrong by itself. */
static infinicclResult_t prepare(struct sweep *sweep)
{
    const struct iccl_bench_options *options = sweep->options;
    int ranks = sweep->side.ranks;
    if (options->root >= ranks)
        return iccl_fail(infinicclInvalidArgument, "--root: there is no rank %d; use 0 to %d",
                         options->root, ranks - 1);
    if (options->collective == ICCL_BENCH_PING_PONG && ranks < 2)
        return iccl_fail(infinicclInvalidArgument, "ping_pong needs at least two ranks");
    for (int i = 0; i < options->metrics.count; i++)
        ICCL_TRY(iccl_metrics_load(options->metrics.items[i]));
    if (sweep->side.rank == 0)
        ICCL_TRY(iccl_results_check_folders(options));

    struct iccl_data_request request = options->data;
    bool coded = name_variants(sweep);
    /* The exact pattern repeats, which would flatter some codecs, and is noise to the others. */
    if ((coded || varies_codec(options)) && !options->shape_given)
        request.shape = ICCL_SHAPE_SMOOTH;
    bool studied =
        coded || request.path || request.shape != ICCL_SHAPE_EXACT || options->metrics.count;
    sweep->extras = (studied ? ICCL_TABLE_ERRORS : 0) | (options->setting ? ICCL_TABLE_VARIED : 0) |
                    (options->stats ? ICCL_TABLE_STATS : 0) |
                    (options->overlap ? ICCL_TABLE_OVERLAP : 0);
    ICCL_TRY(iccl_data_open(&sweep->data, &request, ranks, &sweep->type, options->type_given));
    if (iccl_collectives[options->collective].reduces && options->op >= infinicclNumOps &&
        sweep->type != ICCL_BENCH_ALL && iccl_type_is_float(sweep->type))
        return iccl_fail(infinicclInvalidArgument,
                         "--op %s needs an integer type; add --datatype int32, for example",
                         iccl_bench_op_names[options->op]);
    choose_sizes(sweep);
    return each_step(sweep, plan_step);
}

static void open_variants(struct sweep *sweep)
{
    const char *setting = sweep->options->setting;
    for (struct variant *each = sweep->variants;
         setting && each < sweep->variants + sweep->variant_count; each++) {
        ICCL_MUST(infinicclCommSplit(iccl_ours_comm(), 0, sweep->side.rank, &each->comm));
        infinicclResult_t result = infinicclCommSetOption(each->comm, setting, each->value);
        iccl_error_record("the library refused %s=%s", setting, each->value);
        iccl_ours_agree(&sweep->side, result, EXIT_USAGE);
    }
}

static json_t *begin_document(const struct sweep *sweep)
{
    const struct iccl_bench_options *options = sweep->options;
    const struct iccl_data_request *data = &sweep->data.request;
    json_t *document = iccl_results_begin(&sweep->side, "sweep");
    json_object_update_new(
        document,
        json_pack("{ss ss so so si si si si si s[]}", "collective",
                  iccl_collectives[options->collective].name, "memory",
                  sweep->buffers.device ? "device" : "host", "data",
                  iccl_json_text(data->path ? data->path : iccl_shape_names[data->shape]),
                  "setting", iccl_json_text(options->setting), "warmup_iters", options->warmups,
                  "iters", options->iterations, "batches", options->batches, "checks",
                  options->checks, "load", options->load, "rows"));
    return document;
}

static int conclude(const struct sweep *sweep)
{
    json_object_set_new(sweep->document, "wrong",
                        sweep->options->checks ? json_integer((json_int_t)sweep->wrong)
                                               : json_null());
    json_object_set_new(sweep->document, "avg_busbw",
                        json_real(sweep->busbw_sum / (double)sweep->measured));
    if (sweep->prints_table)
        iccl_table_foot(sweep->document);
    if (sweep->side.rank == 0 &&
        iccl_results_write(sweep->options, sweep->document) != infinicclSuccess) {
        warnx("%s", iccl_error_message());
        return EXIT_FAILURE;
    }
    return sweep->wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

int iccl_sweep_run(const struct iccl_bench_options *options)
{
    static struct sweep sweep;
    sweep = (struct sweep){.options = options, .type = options->type};
    iccl_ours_open(&sweep.side, NULL);
    iccl_ours_agree(&sweep.side, prepare(&sweep), EXIT_USAGE);
    open_variants(&sweep);
    bool device = iccl_ours_uses_device(options->memory);
    sweep.buffers = iccl_buffers_make(
        sweep.sizes == options->sizes ? options->largest_size : sweep.only_size, device);
    sweep.prints_table = sweep.side.rank == 0 && !options->json && !options->csv;
    sweep.document = begin_document(&sweep);

    if (sweep.prints_table)
        iccl_table_head(sweep.document, sweep.extras);
    iccl_work_load(options->load);
    each_step(&sweep, run_step);
    int status = conclude(&sweep);

    for (int i = 0; options->setting && i < sweep.variant_count; i++)
        ICCL_MUST(infinicclCommDestroy(sweep.variants[i].comm));
    json_decref(sweep.document);
    iccl_data_close(&sweep.data);
    iccl_buffers_free(&sweep.buffers);
    return iccl_ours_finish(&sweep.side, status);
}
