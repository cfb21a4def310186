/* Prints what the model gives for one layout, beside the lower bounds. See docs/performance.md. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tests/simulator/model.h"
#include "tests/simulator/servers.h"

static const char usage[] =
    "Usage: scale NODES RANKS_PER_NODE [COLLECTIVE:BYTES]...\n"
    "Prints a Markdown row for each call. BYTES is the whole buffer, as in iccl-bench.\n"
    "MODEL_MACHINE replaces the assumed cluster. It holds, in microseconds: latency, time a\n"
    "message and time a byte for shared memory, the network and a node's link; time a copied\n"
    "byte; and how many cores all ranks share, or 0. ICCL_TUNING names a file of thresholds.\n"
    "MODEL_SERVER names a node of servers.c, such as epyc-9654. The row then says what enters\n"
    "each depth of its domains, outermost first, in bytes and in cache lines over the least.\n";

static const char *const names[] = {"barrier",   "all_reduce",     "reduce",
                                    "broadcast", "reduce_scatter", "all_gather",
                                    "gather",    "scatter",        "all_to_all"};

static _Noreturn void refuse(const char *text)
{
    fprintf(stderr, "scale: cannot use '%s'\n%s", text, usage);
    exit(2);
}

static struct model_machine read_machine(char *text)
{
    double values[11];
    for (size_t i = 0; i < ICCL_LENGTH(values); i++) {
        char *start = text;
        values[i] = strtod(start, &text);
        if (text == start)
            refuse("MODEL_MACHINE");
    }
    return (struct model_machine){{values[0], values[1], values[2]},
                                  {values[3], values[4], values[5]},
                                  {values[6], values[7], values[8]},
                                  values[9],
                                  (int)values[10]};
}

static void print_ratio(size_t bytes, double bound)
{
    printf(bound > 0 ? " %.2f |" : " |", (double)bytes / bound);
}

static struct iccl_locality localities[SERVER_CORES_MAX];
static const struct server *server;

static void print_crossings(const struct model_cost *cost, enum iccl_kind kind, size_t bytes,
                            int ranks)
{
    for (int depth = 0, outer = 1; depth < ICCL_LOCALITY_DEPTH; depth++) {
        const int parts = model_count_domains(localities, ranks, depth);
        const double least = model_least_bytes(kind, bytes, parts, ranks / parts);
        if (parts > outer)
            printf("%s%.2f / %.2f", outer > 1 ? ", " : " ", (double)cost->bytes_in[depth] / least,
                   (double)cost->lines_in[depth] / ceil(least / 64));
        outer = parts;
    }
    printf(" |");
}

static void print_row(struct model *model, const struct model_machine *machine,
                      const struct iccl_tuning *tuning, int nodes, int per_node, char *call)
{
    const char *name = strsep(&call, ":");
    enum iccl_kind kind = ICCL_ALL_REDUCE;
    while (kind < ICCL_LENGTH(names) && strcmp(name, names[kind]) != 0)
        kind++;
    int bytes, ranks = nodes * per_node;
    int least = (int)sizeof(float) * (kind >= ICCL_REDUCE_SCATTER ? ranks : 1);
    if (kind == ICCL_LENGTH(names) || !iccl_text_to_int(call, least, INT32_MAX, &bytes))
        refuse(name);
    struct model_cost cost = model_run(model, machine, tuning, kind, bytes);
    printf("| %d x %d | %s | %d | %.1f | %zu | %.0f | %zu | %zu |", nodes, per_node, name, bytes,
           cost.time, cost.rounds, ceil(log2(ranks)), cost.messages, cost.connections);
    print_ratio(cost.rank_bytes, model_least_bytes(kind, bytes, ranks, 1));
    print_ratio(cost.node_bytes, model_least_bytes(kind, bytes, nodes, per_node));
    if (server)
        print_crossings(&cost, kind, bytes, per_node);
    putchar('\n');
}

int main(int argc, char **argv)
{
    int nodes, per_node;
    if (argc < 3 || !iccl_text_to_int(argv[1], 1, 1 << 16, &nodes) ||
        !iccl_text_to_int(argv[2], 1, (1 << 16) / nodes, &per_node))
        refuse(argc < 3 ? "" : "the layout, of up to 65536 ranks");
    char *figures = getenv("MODEL_MACHINE"), *file = getenv("ICCL_TUNING");
    struct model_machine machine = figures ? read_machine(figures) : model_cluster;
    struct iccl_tuning tuning = iccl_default_tuning;
    if (file && iccl_tuning_read(file, &tuning) != infinicclSuccess)
        refuse(iccl_error_message());
    const char *name = getenv("MODEL_SERVER");
    if (name && (!(server = server_find(name)) || per_node > server->cores))
        refuse(name);
    if (server)
        server_locate(server, per_node, localities);
    struct model *model = model_create(nodes, per_node, server ? localities : NULL);
    for (int i = 3; i < argc; i++)
        print_row(model, &machine, &tuning, nodes, per_node, argv[i]);
    model_destroy(model);
    return 0;
}
