#include "tools/bench/command_line.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/flags.h"
#include "tools/bench/results.h"
#include "tools/bench/trial.h"

#define REFUSE(...) (iccl_error_record(__VA_ARGS__), refuse())
#define SWEEP ICCL_BENCH_SWEEP

static struct iccl_bench_options options;
static const char *origin = ""; /* starts a message, if the flags come from a file */
static int flags_seen;          /* other than --json */

static struct {
    size_t first, last, step;
    int factor;
    bool given, first_given, last_given;
} range = {.first = 32 * ICCL_MIB, .last = 32 * ICCL_MIB, .step = ICCL_MIB};

static _Noreturn void refuse(void)
{
    errx(EXIT_USAGE, "%s%s", origin, iccl_error_message());
}

/* Ends the program if the value of `flag`, which may be NULL, was refused. */
static void accept(const char *flag, infinicclResult_t result)
{
    if (result != infinicclSuccess && flag)
        REFUSE("--%s: %s", flag, iccl_error_message());
    if (result != infinicclSuccess)
        refuse();
}

static int parse_int(const struct iccl_flag *flag, const char *text, int low, int high)
{
    int value;
    accept(flag->name, iccl_value_int(text, low, high, &value));
    return value;
}

static size_t parse_size(const char *flag, const char *text)
{
    size_t size;
    accept(flag, iccl_value_size(text, &size));
    return size;
}

static int parse_name(enum iccl_names names, const char *text)
{
    int index;
    accept(NULL, iccl_value_name(names, text, &index));
    return index;
}

static int parse_type(const char *text)
{
    int type = parse_name(options.mode == SWEEP ? ICCL_NAMES_TYPES : ICCL_NAMES_TYPE, text);
    if ((options.mode & ICCL_BENCH_VERSUS) &&
        (type == infinicclFloat16 || type == infinicclBFloat16 || iccl_type_is_float8(type)))
        REFUSE("MPI has no %s to compare with; time it alone, as in: iccl-bench all_reduce -d %s",
               text, text);
    return type;
}

static void add_size(size_t size)
{
    if (options.size_count == ICCL_BENCH_SIZES_MAX)
        REFUSE("that is more than %d sizes; use a larger step, or -f 2", ICCL_BENCH_SIZES_MAX);
    options.sizes[options.size_count++] = size;
    options.largest_size = iccl_max(options.largest_size, size);
}

static void add_listed_size(const char *text)
{
    add_size(parse_size("sizes", text));
}

static void add_collective(const char *text)
{
    options.collectives |= 1u << parse_name(ICCL_NAMES_GRID, text);
}

static void add_item(const char *flag, struct iccl_bench_list *list, const char *text)
{
    if (list->count == ICCL_BENCH_LIST_MAX)
        REFUSE("--%s: give at most %d", flag, ICCL_BENCH_LIST_MAX);
    if (!*text)
        REFUSE("--%s: a value is empty", flag);
    list->items[list->count++] = text;
}

static void add_value(const char *text)
{
    add_item(strcmp(options.setting, "compress") ? "vary" : "compress", &options.values, text);
}

static void add_offset(const char *text)
{
    struct iccl_data_request *data = &options.data;
    *APPEND(data->offsets, data->offset_count) = parse_size("data-offsets", text);
}

static void parse_list(const char *text, void (*add)(const char *))
{
    for (char *rest = lasting_text("%s", text); rest;)
        add(strsep(&rest, ","));
}

static void apply_range(const struct iccl_flag *flag, const char *text)
{
    range.given = true;
    range.first_given |= flag->key == 'b';
    range.last_given |= flag->key == 'e';
    if (flag->key == 'b')
        range.first = parse_size(flag->name, text);
    else if (flag->key == 'e')
        range.last = parse_size(flag->name, text);
    else if (flag->key == 'i')
        range.step = parse_size(flag->name, text);
    else
        range.factor = parse_int(flag, text, 1, 1 << 20);
}

static void vary(const char *setting, const char *values)
{
    if (options.setting && strcmp(setting, options.setting) != 0)
        REFUSE("only one setting can vary in a run; give the other as its ICCL_ variable");
    if (!values)
        REFUSE("--vary: write a setting and its values, as in deterministic=no,yes");
    options.setting = setting;
    parse_list(values, add_value);
}

static void apply_data(const struct iccl_flag *flag, const char *text)
{
    struct iccl_data_request *data = &options.data;
    data->raw |= flag->key == FLAG_DATA_HEADER || flag->key == FLAG_DATA_ORDER;
    if (flag->key == FLAG_DATA)
        data->path = text;
    else if (flag->key == FLAG_DATA_HEADER)
        data->header = parse_size(flag->name, text);
    else if (flag->key == FLAG_DATA_ORDER)
        data->big_endian = parse_name(ICCL_NAMES_ORDER, text);
    else
        parse_list(text, add_offset);
}

/* False unless the flag is one without a value. */
static bool apply_switch(int key)
{
    bool *switches[FLAG_KEYS] = {[FLAG_JSON] = &options.json,
                                 [FLAG_CSV] = &options.csv,
                                 [FLAG_STATS] = &options.stats,
                                 [FLAG_OVERLAP] = &options.overlap,
                                 [FLAG_IN_PLACE] = &options.in_place,
                                 [FLAG_REWRITE] = &options.rewrite,
                                 [FLAG_INTERCEPTED] = &options.intercepted,
                                 [FLAG_EVERY_RANK] = &options.every_rank,
                                 [FLAG_INIT] = &options.init,
                                 [FLAG_SBATCH] = &options.sbatch,
                                 [FLAG_DRY_RUN] = &options.dry_run};
    if (switches[key])
        *switches[key] = true;
    return switches[key];
}

static void apply_value(const struct iccl_flag *flag, const char *text)
{
    switch (flag->key) {
    case FLAG_SIZES:
        parse_list(text, add_listed_size);
        break;
    case FLAG_COLLECTIVES:
        parse_list(text, add_collective);
        break;
    case 'd':
        options.type = parse_type(text);
        options.type_given = true;
        break;
    case 'o':
        options.op = parse_name(ICCL_NAMES_OPS, text);
        break;
    case 'r':
        options.root = strcasecmp(text, "all") ? parse_int(flag, text, 0, INT_MAX) : ICCL_BENCH_ALL;
        break;
    case 'n':
        if (options.mode != ICCL_BENCH_COMPARE)
            options.iterations = parse_int(flag, text, 1, INT_MAX);
        else
            options.ranks = parse_int(flag, text, 1, 4096);
        break;
    case 'w':
        options.warmups = parse_int(flag, text, 0, INT_MAX);
        break;
    case 'c':
        options.checks = parse_int(flag, text, 0, INT_MAX);
        break;
    case 'g':
        if (strcmp(text, "1") != 0)
            REFUSE("--ngpus: a process drives one device; start a task for each, with -g 1");
        break;
    case FLAG_MEMORY:
        options.memory = parse_name(ICCL_NAMES_MEMORY, text);
        break;
    case FLAG_MPI:
        if (options.peer_count == ICCL_BENCH_PEERS_MAX)
            REFUSE("--mpi: at most %d can be compared at once", ICCL_BENCH_PEERS_MAX);
        options.peers[options.peer_count++] = text;
        break;
    case FLAG_BATCHES:
        options.batches = parse_int(flag, text, 1, 1000);
        break;
    case FLAG_LOAD:
        options.load = parse_int(flag, text, 0, 1024);
        break;
    case FLAG_COMPRESS:
        vary("compress", text);
        break;
    case FLAG_VARY:
        vary(lasting_text("%.*s", (int)strcspn(text, "="), text),
             strchr(text, '=') ? strchr(text, '=') + 1 : NULL);
        break;
    case FLAG_PATTERN:
        options.data.shape = parse_name(ICCL_NAMES_SHAPE, text);
        options.shape_given = true;
        break;
    case FLAG_METRIC:
        add_item(flag->name, &options.metrics, text);
        break;
    case FLAG_OUTPUT:
        add_item(flag->name, &options.outputs, text);
        break;
    case FLAG_MIN_BANDWIDTH:
        accept(flag->name, iccl_value_bandwidth(text, &options.min_bandwidth));
        break;
    case FLAG_CONFIG:
        options.config = text;
        break;
    default:
        if (flag->key < FLAG_SIZES)
            apply_range(flag, text);
        else
            apply_data(flag, text);
    }
}

static void apply(const struct iccl_flag *flag, const char *text)
{
    char **kept = options.grid_flags;
    while (*kept)
        kept++;
    if (!apply_switch(flag->key))
        apply_value(flag, text);
    flags_seen += flag->key != FLAG_JSON;
    if (flag->key != FLAG_MPI && flag->key != FLAG_JSON && flag->key != 'n')
        *kept = lasting_text("--%s%s%s", flag->name, text ? "=" : "", text ? text : "");
}

static void expand_range(void)
{
    if (options.size_count && range.given)
        REFUSE("give either --sizes or a range (-b, -e, -i, -f), not both");
    options.sizes_given = options.size_count || range.given;
    if (options.mode != SWEEP && !options.sizes_given)
        parse_list(options.mode == ICCL_BENCH_PAIRS ? "4M" : "64,1K,16K,256K,4M,64M",
                   add_listed_size);
    if (options.size_count)
        return;
    if (!range.last_given)
        range.last = iccl_max(range.first, range.last);
    if (!range.first_given)
        range.first = iccl_min(range.first, range.last);
    if (range.first > range.last)
        REFUSE("the first size (-b %zu) is above the last (-e %zu)", range.first, range.last);
    if (range.factor <= 1 && !range.step)
        REFUSE("--stepbytes: the step must be above 0");
    for (size_t size = range.first; size <= range.last;) {
        add_size(size);
        size = range.factor > 1 ? iccl_max(size * range.factor, 1) : size + range.step;
    }
}

static void check_sweep(void)
{
    const struct iccl_data_request *data = &options.data;
    if (data->path && options.shape_given)
        REFUSE("give either --data or --pattern, not both");
    if (!data->path && (data->raw || data->offset_count))
        REFUSE(
            "--data-header, --data-order and --data-offsets describe a file; name it with --data");
    if (data->path && options.type == ICCL_BENCH_ALL)
        REFUSE("a data file holds one type; name that with -d");
    if (options.metrics.count && !options.checks)
        REFUSE("--metric needs a verified call; leave out -c 0");
    if (options.json && options.csv)
        REFUSE("give either --json or --csv; --output saves the other");
}

static void parse_mode(const char *word)
{
    options.mode = strcmp(word, "--tune") == 0    ? ICCL_BENCH_TUNE
                   : *word == '-' || !*word       ? ICCL_BENCH_CONFIG
                   : strcmp(word, "pairs") == 0   ? ICCL_BENCH_PAIRS
                   : strcmp(word, "grid") == 0    ? ICCL_BENCH_GRID
                   : strcmp(word, "codecs") == 0  ? ICCL_BENCH_CODECS
                   : strcmp(word, "compare") == 0 ? ICCL_BENCH_COMPARE
                                                  : SWEEP;
    if (options.mode == SWEEP)
        options.collective = parse_name(ICCL_NAMES_COLLECTIVE, word);
}

const struct iccl_bench_options *iccl_bench_options_parse(int argc, char **argv)
{
    free(options.grid_flags);
    options = (struct iccl_bench_options){
        .type = infinicclFloat32, .iterations = 20, .warmups = 5, .checks = 1, .ranks = 2};
    parse_mode(argc > 1 ? argv[1] : "");
    options.grid_flags = zeroed(argc + 1, sizeof *options.grid_flags);
    int skipped = options.mode != ICCL_BENCH_CONFIG;
    options.files =
        argv + skipped + iccl_flags_scan(argc - skipped, argv + skipped, options.mode, apply);
    if (options.mode == ICCL_BENCH_CONFIG && !options.config && !options.init)
        REFUSE(
            "name a collective first, as in: iccl-bench all_reduce -b 8 -e 64M -f 2; see --help");
    if (options.init + options.sbatch + options.dry_run > 1)
        REFUSE("give only one of --init, --sbatch and --dry-run");
    if (options.mode == ICCL_BENCH_TUNE)
        add_item("tune", &options.outputs, *options.files ? *options.files++ : "iccl.tuning");
    if (*options.files && options.mode != ICCL_BENCH_COMPARE)
        REFUSE("'%s' is not a flag; see iccl-bench --help", *options.files);
    if (*options.files && flags_seen)
        REFUSE("'%s' would be read as a saved result, and then --json is the only flag",
               *options.files);
    if (options.mode == ICCL_BENCH_GRID && options.peer_count != 1)
        REFUSE("grid needs one --mpi, ompi or mpich, to match its launcher");
    if (!options.collectives)
        options.collectives = (1u << ICCL_BENCH_GRID_COLLECTIVES) - 1;
    if (!options.batches)
        options.batches = options.mode == ICCL_BENCH_PAIRS ? 3
                          : options.mode != SWEEP          ? 11
                          : options.values.count > 1       ? 5
                                                           : 1;
    for (int i = 0; options.mode != ICCL_BENCH_TUNE && i < options.outputs.count; i++)
        accept("output", iccl_results_check_name(options.outputs.items[i], options.mode == SWEEP));
    check_sweep();
    expand_range();
    return &options;
}

void iccl_bench_options_check(const char *path, int argc, char **argv)
{
    static struct iccl_bench_options kept;
    kept = options;
    options.grid_flags = NULL;
    origin = lasting_text("%s, whose keys become flags: ", path);
    iccl_bench_options_parse(argc, argv);
    free(options.grid_flags);
    free(options.data.offsets);
    options = kept;
}
