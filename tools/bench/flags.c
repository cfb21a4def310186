#include "config.h"

#include "tools/bench/flags.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/text.h"

#define SWEEP ICCL_BENCH_SWEEP
#define PAIRS ICCL_BENCH_PAIRS
#define CONFIG ICCL_BENCH_CONFIG
#define CODECS ICCL_BENCH_CODECS
#define TUNE ICCL_BENCH_TUNE
#define VERSUS ICCL_BENCH_VERSUS
#define SIZED (SWEEP | VERSUS)
#define ANY (~0)

static const struct iccl_flag flags[] = {
    {FLAG_JSON, ~(CONFIG | TUNE), "json", NULL, "print JSON"},
    {'h', ANY, "help", NULL, "print this text"},
    {FLAG_VERSION, ANY, "version", NULL, "print the version"},
    {'b', SIZED, "minbytes", "SIZE", "first size, in bytes or with K, M or G (32M)"},
    {'e', SIZED, "maxbytes", "SIZE", "last size (32M)"},
    {'i', SIZED, "stepbytes", "SIZE", "add this from size to size (1M)"},
    {'f', SIZED, "stepfactor", "N", "multiply by this instead"},
    {FLAG_SIZES, SIZED, "sizes", "LIST", "these sizes instead (grid: 64,1K,16K,256K,4M,64M)"},
    {'d', SIZED, "datatype", "TYPE",
     "[u]int8..64, f8e4m3, f8e5m2, half, bfloat16, float, double, all (float)"},

    {'o', SWEEP, "op", "OP", "sum, prod, max, min, avg, all of those, band, bor, bxor (sum)"},
    {'r', SWEEP, "root", "RANK", "a rank, or all (0)"},
    {'n', SWEEP, "iters", "N", "timed calls in a batch (20)"},
    {'w', SWEEP, "warmup_iters", "N", "calls before the first batch (5)"},
    {FLAG_BATCHES, SWEEP, "batches", "N",
     "batches, whose median counts (1; 5 if values take turns)"},
    {'c', SWEEP, "check", "N", "verified calls; 0 for none (1)"},
    {'g', SWEEP, "ngpus", "1", "devices of a process: always 1"},
    {FLAG_MEMORY, SWEEP, "memory", "KIND",
     "host (malloc), device (infinicclMemAlloc) or auto (auto)"},
    {FLAG_STATS, SWEEP, "stats", NULL, "time each call, for the minimum, maximum and p99"},
    {FLAG_OVERLAP, SWEEP, "overlap", NULL, "measure how much of a call hides behind computing"},
    {FLAG_LOAD, SWEEP, "load", "N", "busy threads beside each rank (0)"},
    {FLAG_COMPRESS, SWEEP, "compress", "LIST", "codecs that take turns, as in none,rel:1e-3"},
    {FLAG_VARY, SWEEP, "vary", "NAME=LIST", "the same for another setting: deterministic=no,yes"},
    {FLAG_PATTERN, SWEEP, "pattern", "NAME",
     "exact, smooth, noise, bits, zeros (exact; smooth with a codec)"},
    {FLAG_DATA, SWEEP, "data", "PATH", "a raw or .npy file, or a folder with a file for each rank"},
    {FLAG_DATA_HEADER, SWEEP, "data-header", "SIZE", "bytes before the elements of a raw file (0)"},
    {FLAG_DATA_ORDER, SWEEP, "data-order", "ORDER",
     "byte order of a raw file: little or big (little)"},
    {FLAG_DATA_OFFSETS, SWEEP, "data-offsets", "LIST",
     "where each rank starts, or one step from rank to rank"},
    {FLAG_METRIC, SWEEP, "metric", "FILE", "a plugin with an error metric of your own; may repeat"},
    {FLAG_CSV, SWEEP, "csv", NULL, "print CSV"},
    {FLAG_OUTPUT, SWEEP, "output", "FILE",
     "also save the results in a .json or .csv file; may repeat"},

    {FLAG_MIN_BANDWIDTH, PAIRS, "min-bandwidth", "RATE",
     "fail below this: GB/s, or as in 100Gbit or 500Mbit"},
    {FLAG_SIZES, PAIRS, "size", "SIZE", "bytes in a message (4M)"},
    {FLAG_BATCHES, PAIRS, "batches", "N", "batches on a link, whose best counts (3)"},
    {FLAG_EVERY_RANK, PAIRS, "every-rank", NULL,
     "all ranks of a node take part, not only its first"},
    {FLAG_MEMORY, PAIRS, "memory", "KIND", "as for a collective"},
    {FLAG_OUTPUT, PAIRS, "output", "FILE", "also save the results in a .json file"},

    {FLAG_CONFIG, CONFIG, "config", "FILE", "the file to run, or for --init to write (bench.yaml)"},
    {FLAG_INIT, CONFIG, "init", NULL, "write a file that suits this machine and its Slurm"},
    {FLAG_SBATCH, CONFIG, "sbatch", NULL, "print a batch script instead of running"},
    {FLAG_DRY_RUN, CONFIG, "dry-run", NULL, "print the commands instead of running"},

    {FLAG_COMPRESS, CODECS, "compress", "LIST", "these codecs (all, at the bound of rel:1e-3)"},
    {'d', CODECS, "datatype", "TYPE", "as for a collective (float)"},
    {FLAG_PATTERN, CODECS, "pattern", "NAME", "4M of this (smooth)"},
    {FLAG_DATA, CODECS, "data", "PATH", "the first 32M of a raw or .npy file"},
    {FLAG_DATA_HEADER, CODECS, "data-header", "SIZE", "as for a collective (0)"},
    {FLAG_DATA_ORDER, CODECS, "data-order", "ORDER", "as for a collective (little)"},
    {FLAG_BATCHES, CODECS, "batches", "N", "turns of each codec, whose median counts (11)"},

    {FLAG_BATCHES, TUNE, "batches", "N", "turns of each value, whose median counts (11)"},

    {FLAG_MPI, VERSUS, "mpi", "MPI", "ompi or mpich, then :PREFIX for another installation"},
    {FLAG_COLLECTIVES, VERSUS, "collectives", "LIST",
     "some of the first five collectives (all five)"},
    {FLAG_IN_PLACE, VERSUS, "in-place", NULL, "use one buffer for input and output"},
    {FLAG_REWRITE, VERSUS, "rewrite", NULL, "write the input anew before each call"},
    {FLAG_INTERCEPTED, VERSUS, "intercepted", NULL,
     "call us through MPI, under --iccl-intercept=mpi"},
    {FLAG_BATCHES, VERSUS, "batches", "N", "timed batches of each side in a cell (11)"},
    {'n', ICCL_BENCH_COMPARE, "ranks", "N", "ranks to launch (2)"},
};

static void print_flags(const char *title, int modes)
{
    printf("\n%s:\n", title);
    for (const struct iccl_flag *flag = flags; flag < flags + ICCL_LENGTH(flags); flag++) {
        if (flag->modes != modes && (modes != ANY || flag->modes >= 0))
            continue;
        char usage[64] = "    ";
        if (flag->key < FLAG_SIZES)
            snprintf(usage, sizeof usage, "-%c, ", flag->key);
        iccl_text_append(usage, sizeof usage, "--%s %s", flag->name,
                         flag->argument ? flag->argument : "");
        printf("  %-24s %s\n", usage, flag->help);
    }
}

static _Noreturn void print_help(void)
{
    puts("Usage: iccl-bench COLLECTIVE [FLAGS]      time and verify, under any launcher or alone\n"
         "       iccl-bench pairs [FLAGS]           find the slow node or link, under a launcher\n"
         "       iccl-bench --init                  write a bench.yaml\n"
         "       iccl-bench --config FILE           run its sweep, here or through Slurm\n"
         "       iccl-bench codecs [FLAGS]          ratio, speed and error of each codec\n"
         "       iccl-bench --tune [FILE] [FLAGS]   measure thresholds, under a launcher\n"
         "       iccl-bench compare [FLAGS]         compare with each MPI on this machine\n"
         "       iccl-bench grid --mpi MPI [FLAGS]  compare with one MPI, under its launcher\n"
         "       iccl-bench compare FILE...         merge results saved with --json\n\n"
         "Collectives: all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, reduce,\n"
         "             gather, scatter, sendrecv, all_gather_v, reduce_scatter_v, all_to_all_v,\n"
         "             gather_v, scatter_v, ping_pong, barrier");
    print_flags("Flags, with their defaults", ANY);
    print_flags("For a collective, grid and compare", SIZED);
    print_flags("For a collective", SWEEP);
    print_flags("For pairs", PAIRS);
    print_flags("For bench.yaml", CONFIG);
    print_flags("For codecs", CODECS);
    print_flags("For --tune", TUNE);
    print_flags("For grid and compare", VERSUS);
    print_flags("For compare", ICCL_BENCH_COMPARE);
    exit(EXIT_SUCCESS);
}

static _Noreturn void print_version(void)
{
    puts("iccl-bench " PACKAGE_VERSION);
    exit(EXIT_SUCCESS);
}

int iccl_flags_scan(int argc, char **argv, enum iccl_bench_mode mode,
                    void (*apply)(const struct iccl_flag *flag, const char *text))
{
    struct option longs[ICCL_LENGTH(flags) + 1] = {{0}}, *next = longs;
    char shorts[2 * ICCL_LENGTH(flags) + 1] = "";
    const struct iccl_flag *by_key[FLAG_KEYS] = {NULL};
    for (const struct iccl_flag *flag = flags; flag < flags + ICCL_LENGTH(flags); flag++) {
        if (!(flag->modes & mode))
            continue;
        by_key[flag->key] = flag;
        *next++ = (struct option){flag->name, flag->argument != NULL, NULL, flag->key};
        if (flag->key < FLAG_SIZES)
            iccl_text_append(shorts, sizeof shorts, "%c%s", flag->key, flag->argument ? ":" : "");
    }
    argv[0] = "iccl-bench"; /* getopt starts its messages with this */
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        if (!by_key[key] && mode == CONFIG)
            errx(EXIT_USAGE, "name a collective first, as in: iccl-bench all_reduce -b 8 -e "
                             "64M -f 2; see --help");
        if (!by_key[key])
            errx(EXIT_USAGE, "see iccl-bench --help for the flags of each mode");
        if (key == 'h')
            print_help();
        if (key == FLAG_VERSION)
            print_version();
        apply(by_key[key], optarg);
    }
    return optind;
}
