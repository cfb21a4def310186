#include "config.h"

#include "tools/bench/options.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/util/text.h"
#include "lib/util/types.h"
#include "tools/bench/trial.h"

#define REFUSE(...) errx(ICCL_EXIT_USAGE, __VA_ARGS__)
#define SWEEP ICCL_BENCH_SWEEP
#define VERSUS (ICCL_BENCH_GRID | ICCL_BENCH_COMPARE)
#define ANY (SWEEP | VERSUS)

enum { SIZES = 256, JSON, MEMORY, MPI, COLLECTIVES, IN_PLACE, BATCHES, SHOW_VERSION };

static const struct flag {
    int key, modes;
    const char *name, *argument, *help;
} flags[] = {
    {'b', ANY, "minbytes", "SIZE", "first size, in bytes or with K, M or G (32M)"},
    {'e', ANY, "maxbytes", "SIZE", "last size (32M)"},
    {'i', ANY, "stepbytes", "SIZE", "add this from size to size (1M)"},
    {'f', ANY, "stepfactor", "N", "multiply by this instead"},
    {SIZES, ANY, "sizes", "LIST", "these sizes instead (grid: 64,1K,16K,256K,4M,64M)"},
    {'d', ANY, "datatype", "TYPE",
     "[u]int8 to [u]int64, half, bfloat16, float, double, all (float)"},
    {JSON, ANY, "json", NULL, "print JSON"},
    {'h', ANY, "help", NULL, "print this text"},
    {SHOW_VERSION, ANY, "version", NULL, "print the version"},
    {'o', SWEEP, "op", "OP", "sum, prod, max, min, avg or all (sum)"},
    {'r', SWEEP, "root", "RANK", "a rank, or all (0)"},
    {'n', SWEEP, "iters", "N", "timed calls (20)"},
    {'w', SWEEP, "warmup_iters", "N", "calls before those (5)"},
    {'c', SWEEP, "check", "N", "verified calls; 0 for none (1)"},
    {'g', SWEEP, "ngpus", "1", "devices of a process: always 1"},
    {MEMORY, SWEEP, "memory", "KIND", "host (malloc), device (infinicclMemAlloc) or auto (auto)"},
    {MPI, VERSUS, "mpi", "MPI", "ompi or mpich, then :PREFIX for another installation"},
    {COLLECTIVES, VERSUS, "collectives", "LIST", "some of the first five collectives (all five)"},
    {IN_PLACE, VERSUS, "in-place", NULL, "use one buffer for input and output"},
    {BATCHES, VERSUS, "batches", "N", "timed batches of each side in a cell (11)"},
    {'n', ICCL_BENCH_COMPARE, "ranks", "N", "ranks to launch (2)"},
};

static struct iccl_bench_options options = {.type = infinicclFloat32,
                                            .iterations = 20,
                                            .warmups = 5,
                                            .checks = 1,
                                            .batches = 11,
                                            .ranks = 2};

static struct {
    size_t first, last, step;
    int factor;
    bool given, first_given, last_given;
} range = {.first = 32 * ICCL_MIB, .last = 32 * ICCL_MIB, .step = ICCL_MIB};

static void print_flags(const char *title, int modes)
{
    printf("\n%s:\n", title);
    for (const struct flag *flag = flags; flag < flags + ICCL_LENGTH(flags); flag++) {
        if (flag->modes != modes)
            continue;
        char usage[64] = "    ";
        if (flag->key < SIZES)
            snprintf(usage, sizeof usage, "-%c, ", flag->key);
        iccl_text_append(usage, sizeof usage, "--%s %s", flag->name,
                         flag->argument ? flag->argument : "");
        printf("  %-23s %s\n", usage, flag->help);
    }
}

static _Noreturn void print_help(void)
{
    puts("Usage: iccl-bench COLLECTIVE [FLAGS]      time and verify, under any launcher or alone\n"
         "       iccl-bench compare [FLAGS]         compare with each MPI on this machine\n"
         "       iccl-bench grid --mpi MPI [FLAGS]  compare with one MPI, under its launcher\n"
         "       iccl-bench compare FILE...         merge results saved with --json\n\n"
         "Collectives: all_reduce, all_gather, reduce_scatter, all_to_all, broadcast,\n"
         "             reduce, gather, scatter, sendrecv");
    print_flags("Flags, with their defaults", ANY);
    print_flags("For a collective", SWEEP);
    print_flags("For grid and compare", VERSUS);
    print_flags("For compare", ICCL_BENCH_COMPARE);
    exit(EXIT_SUCCESS);
}

static _Noreturn void print_version(void)
{
    puts("iccl-bench " PACKAGE_VERSION);
    exit(EXIT_SUCCESS);
}

static int parse_int(const struct flag *flag, const char *text, int low, int high)
{
    int value;
    if (!iccl_text_to_int(text, low, high, &value))
        REFUSE("--%s: '%s' is not a whole number from %d to %d", flag->name, text, low, high);
    return value;
}

static size_t parse_size(const char *flag, const char *text)
{
    static const char units[] = "KMG";
    const unsigned long long limit = 1ULL << 40;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || number > limit >> shift)
        REFUSE("--%s: '%s' is not a size; use a whole number of bytes, or one with K, M or G, up "
               "to 1024G",
               flag, text);
    return number << shift;
}

/* The index of `text` in `names`, or ICCL_BENCH_ALL if that is allowed. */
static int parse_name(const char *what, const char *text, const char *const *names, int count,
                      bool allow_all)
{
    char valid[256] = "";
    for (int i = 0; i < count; i++) {
        if (strcasecmp(text, names[i]) == 0)
            return i;
        iccl_text_append(valid, sizeof valid, "%s%s", i ? ", " : "", names[i]);
    }
    if (!allow_all || strcasecmp(text, "all") != 0)
        REFUSE("'%s' is not %s; use one of: %s%s", text, what, valid, allow_all ? ", all" : "");
    return ICCL_BENCH_ALL;
}

static int parse_collective(const char *what, const char *text, int count)
{
    const char *names[ICCL_BENCH_COLLECTIVES];
    for (int id = 0; id < ICCL_BENCH_COLLECTIVES; id++)
        names[id] = iccl_collectives[id].name;
    if (strcasecmp(text, "alltoall") == 0)
        return ICCL_BENCH_ALL_TO_ALL;
    return parse_name(what, text, names, count, false);
}

static int parse_type(const char *text)
{
    int type = 0;
    while (type < infinicclNumTypes && strcasecmp(text, iccl_type_name(type)) != 0)
        type++;
    if (type == infinicclNumTypes)
        type = parse_name("a type", text, iccl_bench_type_names, type, options.mode == SWEEP);
    if (options.mode != SWEEP && (type == infinicclFloat16 || type == infinicclBFloat16))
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
    options.collectives |=
        1u << parse_collective("a collective of the grid", text, ICCL_BENCH_GRID_COLLECTIVES);
}

static void parse_list(const char *text, void (*add)(const char *))
{
    char *copy = strdupa(text);
    while (copy)
        add(strsep(&copy, ","));
}

static void apply_range(const struct flag *flag, const char *text)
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

static void apply(const struct flag *flag, const char *text)
{
    static const char *const memories[] = {"auto", "host", "device"};
    switch (flag->key) {
    case 'h':
        print_help();
    case SHOW_VERSION:
        print_version();
    case SIZES:
        parse_list(text, add_listed_size);
        break;
    case COLLECTIVES:
        parse_list(text, add_collective);
        break;
    case 'd':
        options.type = parse_type(text);
        break;
    case 'o':
        options.op = parse_name("an op", text, iccl_bench_op_names, infinicclNumOps, true);
        break;
    case 'r':
        options.root = strcasecmp(text, "all") ? parse_int(flag, text, 0, INT_MAX) : ICCL_BENCH_ALL;
        break;
    case 'n':
        if (options.mode == SWEEP)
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
    case MEMORY:
        options.memory = parse_name("a kind of memory", text, memories, 3, false);
        break;
    case MPI:
        if (options.peer_count == ICCL_BENCH_PEERS_MAX)
            REFUSE("--mpi: at most %d can be compared at once", ICCL_BENCH_PEERS_MAX);
        options.peers[options.peer_count++] = text;
        break;
    case BATCHES:
        options.batches = parse_int(flag, text, 1, 1000);
        break;
    case IN_PLACE:
        options.in_place = true;
        break;
    case JSON:
        options.json = true;
        break;
    default:
        apply_range(flag, text);
    }
}

static void expand_range(void)
{
    if (options.size_count && range.given)
        REFUSE("give either --sizes or a range (-b, -e, -i, -f), not both");
    if (options.mode != SWEEP && !options.size_count && !range.given)
        parse_list("64,1K,16K,256K,4M,64M", add_listed_size);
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

/* Keeps a flag for `compare` to hand on. */
static void keep_for_grid(const struct flag *flag, const char *text)
{
    static size_t kept;
    if (flag->key == MPI || flag->key == JSON || flag->key == 'n')
        return;
    if (asprintf(&options.grid_flags[kept++], "--%s%s%s", flag->name, text ? "=" : "",
                 text ? text : "") < 0)
        errx(EXIT_FAILURE, "out of memory");
}

/* Returns how many flags other than --json there were. */
static int parse_flags(int argc, char **argv)
{
    struct option longs[ICCL_LENGTH(flags) + 1] = {{0}}, *next = longs;
    char shorts[2 * ICCL_LENGTH(flags) + 1] = "";
    const struct flag *by_key[SHOW_VERSION + 1] = {NULL};
    for (const struct flag *flag = flags; flag < flags + ICCL_LENGTH(flags); flag++) {
        if (!(flag->modes & options.mode))
            continue;
        by_key[flag->key] = flag;
        *next++ = (struct option){flag->name, flag->argument != NULL, NULL, flag->key};
        if (flag->key < SIZES)
            iccl_text_append(shorts, sizeof shorts, "%c%s", flag->key, flag->argument ? ":" : "");
    }
    int seen = 0;
    for (int key; (key = getopt_long(argc, argv, shorts, longs, NULL)) != -1; seen += key != JSON) {
        if (!by_key[key])
            REFUSE("see iccl-bench --help for the flags of each mode");
        apply(by_key[key], optarg);
        keep_for_grid(by_key[key], optarg);
    }
    return seen;
}

static void parse_mode(const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        print_help();
    if (strcmp(word, "--version") == 0)
        print_version();
    if (*word == '-' || !*word)
        REFUSE(
            "name a collective first, as in: iccl-bench all_reduce -b 8 -e 64M -f 2; see --help");
    options.mode = strcmp(word, "grid") == 0      ? ICCL_BENCH_GRID
                   : strcmp(word, "compare") == 0 ? ICCL_BENCH_COMPARE
                                                  : SWEEP;
    if (options.mode == SWEEP)
        options.collective = parse_collective("a collective", word, ICCL_BENCH_COLLECTIVES);
}

const struct iccl_bench_options *iccl_bench_options_parse(int argc, char **argv)
{
    parse_mode(argc > 1 ? argv[1] : "");
    options.grid_flags = iccl_bench_calloc(argc, sizeof *options.grid_flags);
    argv[1] = "iccl-bench"; /* getopt starts its messages with this */
    int seen = parse_flags(argc - 1, argv + 1);
    options.files = argv + 1 + optind;
    if (*options.files && options.mode != ICCL_BENCH_COMPARE)
        REFUSE("'%s' is not a flag; see iccl-bench --help", *options.files);
    if (*options.files && seen)
        REFUSE("'%s' would be read as a saved result, and then --json is the only flag",
               *options.files);
    if (options.mode == ICCL_BENCH_GRID && options.peer_count != 1)
        REFUSE("grid needs one --mpi, ompi or mpich, to match its launcher");
    if (!options.collectives)
        options.collectives = (1u << ICCL_BENCH_GRID_COLLECTIVES) - 1;
    expand_range();
    return &options;
}
