/* The list of cases, and the command line. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/conformance/conformance.h"

const struct test tests[] = {
    {"queries", test_queries, 0, false},
    {"all_reduce", test_grid, ALL_REDUCE, false},
    {"reduce", test_grid, REDUCE, false},
    {"reduce_scatter", test_grid, REDUCE_SCATTER, false},
    {"reduce_scatter_v", test_grid, REDUCE_SCATTER_V, false},
    {"broadcast", test_grid, BROADCAST, false},
    {"bcast", test_grid, BCAST, false},
    {"all_gather", test_grid, ALL_GATHER, false},
    {"all_gather_v", test_grid, ALL_GATHER_V, false},
    {"gather", test_grid, GATHER, false},
    {"gather_v", test_grid, GATHER_V, false},
    {"scatter", test_grid, SCATTER, false},
    {"scatter_v", test_grid, SCATTER_V, false},
    {"all_to_all", test_grid, ALL_TO_ALL, false},
    {"all_to_all_v", test_grid, ALL_TO_ALL_V, false},
    {"barrier", test_barrier, 0, false},
    {"roots", test_roots, 0, false},
    {"sizes", test_sizes, 0, false},
    {"back_to_back", test_back_to_back, 0, false},
    {"known_values", test_known_values, 0, false},
    {"nan", test_nan, 0, false},
    {"float8", test_float8, 0, false},
    {"same_bits", test_same_bits, 0, false},
    {"deterministic", test_deterministic, 0, false},
    {"send_order", test_send_order, 0, false},
    {"send_early", test_send_early, 0, false},
    {"send_self", test_send_self, 0, false},
    {"group_ring", test_group_ring, 0, false},
    {"group_all_to_all", test_group_all_to_all, 0, false},
    {"group_nested", test_group_nested, 0, false},
    {"group_mixed", test_group_mixed, 1, false},
    {"group_two_communicators", test_group_mixed, 2, false},
    {"split", test_split, 0, false},
    {"concurrent", test_concurrent, 0, false},
    {"random_program", test_random_program, 0, false},
    {"invalid_arguments", test_invalid_arguments, 0, false},
    {"bounded", test_lossy, LOSSY_BOUNDED, true},
    {"quantised", test_lossy, LOSSY_QUANTISED, true},
    {"launched_codec", test_lossy, LOSSY_LAUNCHED, true},
    {"repeats", test_repeats, 0, true},
    {"huge", test_huge, 0, true},
};
const int test_count = LENGTH(tests);
_Static_assert(LENGTH(tests) <= MOST_CASES, "raise MOST_CASES");

struct options options = {.seed = 1};

static const char usage[] =
    "Usage: conformance [OPTION]... [CASE]...\n"
    "Checks libinfiniccl through its public API, by default as one rank of a launcher's job.\n"
    "With no CASE it runs all but `huge`, which needs over 4 GiB for each rank, `repeats`,\n"
    "`bounded` and `quantised`, which need ICCL_COMPRESS_WHEN, and `launched_codec`,\n"
    "which also needs ICCL_COMPRESS=abs:E.\n"
    "\n"
    "  --threads N          run N ranks as threads\n"
    "  --processes N        run N ranks as processes\n"
    "  --nodes N,N,...      run processes that count as nodes with so many ranks, over loopback\n"
    "  --cyclic             deal the ranks to those nodes in turn, not in blocks\n"
    "  --cpus N             pretend that rank r is bound to CPU r mod N of $HWLOC_SYNTHETIC\n"
    "  --memory KIND        host (default), device, or mixed: device on even ranks only\n"
    "  --vendor-arithmetic  leave out what a vendor's collective library is not bound to\n"
    "  --quick              fewer and smaller calls\n"
    "  --seed N             other sizes and values (default 1)\n"
    "  --verbose            print each case and its time\n"
    "  --list               print the names of the cases\n";

static _Noreturn void refuse(const char *problem, const char *text)
{
    fprintf(stderr, "conformance: %s: '%s'; see --help\n", problem, text);
    exit(2);
}

static int parse_number(const char *text, long most)
{
    char *end;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || *end || number < 1 || number > most) {
        char problem[64];
        snprintf(problem, sizeof problem, "not a number from 1 to %ld", most);
        refuse(problem, text);
    }
    return (int)number;
}

static enum memory parse_memory(const char *text)
{
    static const char *const names[] = {"host", "device", "mixed"};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcmp(text, names[i]) == 0)
            return (enum memory)i;
    refuse("not host, device or mixed", text);
}

static void place_ranks(char *list, bool cyclic)
{
    int room[MOST_RANKS] = {0}, total = 0;
    for (const char *item; (item = strsep(&list, ","));) {
        int ranks = parse_number(item, MOST_RANKS - total);
        room[options.node_count++] = ranks;
        total += ranks;
    }
    if (options.processes && options.processes != total)
        refuse("does not add up to --processes", "--nodes");
    options.processes = total;
    for (int rank = 0, node = 0; rank < total; node = (node + 1) % options.node_count) {
        for (int take = cyclic ? 1 : total; take && room[node]; take--, room[node]--)
            options.node_of[rank++] = node;
    }
}

static void select_cases(char **names, int count)
{
    for (int test = 0; test < test_count; test++)
        options.selected[test] = count == 0 && !tests[test].opt_in;
    for (int i = 0; i < count; i++) {
        int test = 0;
        while (test < test_count && strcmp(names[i], tests[test].name) != 0)
            test++;
        if (test == test_count)
            refuse("not a case that --list shows", names[i]);
        options.selected[test] = true;
    }
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"threads", required_argument, NULL, 't'},
        {"processes", required_argument, NULL, 'p'},
        {"nodes", required_argument, NULL, 'n'},
        {"cyclic", no_argument, NULL, 'c'},
        {"memory", required_argument, NULL, 'm'},
        {"vendor-arithmetic", no_argument, NULL, 'a'},
        {"quick", no_argument, NULL, 'q'},
        {"seed", required_argument, NULL, 's'},
        {"verbose", no_argument, NULL, 'v'},
        {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},
        {"cpus", required_argument, NULL, 'b'},
        {0},
    };
    char *nodes = NULL;
    bool cyclic = false;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 't':
            options.threads = parse_number(optarg, MOST_RANKS);
            break;
        case 'p':
            options.processes = parse_number(optarg, MOST_RANKS);
            break;
        case 'n':
            nodes = optarg;
            break;
        case 'c':
            cyclic = true;
            break;
        case 'b':
            options.cpus = parse_number(optarg, MOST_RANKS);
            break;
        case 'm':
            options.memory = parse_memory(optarg);
            break;
        case 'a':
            options.vendor_arithmetic = true;
            break;
        case 'q':
            options.quick = true;
            break;
        case 's':
            options.seed = parse_number(optarg, INT32_MAX);
            break;
        case 'v':
            options.verbose = true;
            break;
        case 'l':
            for (int test = 0; test < test_count; test++)
                puts(tests[test].name);
            return 0;
        case 'h':
            fputs(usage, stdout);
            return 0;
        default:
            return 2;
        }
    }
    if (nodes)
        place_ranks(nodes, cyclic);
    else if (cyclic)
        refuse("needs --nodes", "--cyclic");
    if (options.threads && options.processes)
        refuse("cannot go with --processes or --nodes", "--threads");
    select_cases(argv + optind, argc - optind);
    return launch();
}
