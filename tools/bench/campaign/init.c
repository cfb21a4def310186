#include "tools/bench/campaign/init.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/campaign/launch.h"
#include "tools/bench/results.h"
#include "tools/common/exit.h"
#include "tools/common/process.h"

struct campaign_site {
    bool slurm;
    char partition[64];
    int nodes, cpus, gpus; /* the last two of one node */
    bool has_device;
    struct word_list backends; /* usable here */
};

/* The count that ends the first entry for GPUs, as in "gpu:a100:4(S:0-1),shard:8". */
static int gpus_in(char *gres)
{
    for (char *rest = gres; rest;) {
        char *entry = strsep(&rest, ",");
        entry[strcspn(entry, "(")] = '\0';
        if (strncmp(entry, "gpu:", 4) == 0)
            return (int)strtol(strrchr(entry, ':') + 1, NULL, 10);
    }
    return 0;
}

/* The current job's partition, else the default one, else the first that is up. */
static void ask_slurm(struct campaign_site *site)
{
    char *output, *own = getenv("SLURM_JOB_PARTITION");
    /* Nodes that are alike share a line. */
    char *command[] = {"sinfo",
                       "--noheader",
                       "--exact",
                       "--responding",
                       "--states=idle,mixed,allocated,completing",
                       "--format=%P %a %D %c %G",
                       NULL};
    if (!process_find_in_path((const char *[]){"sinfo", NULL}) ||
        process_run(command, &output) != 0)
        return;
    int best = 0;
    for (char *rest = output; rest;) {
        char name[sizeof site->partition], state[8], nodes[16], cpus[16], gres[256];
        if (sscanf(strsep(&rest, "\n"), "%63s %7s %15s %15s %255s", name, state, nodes, cpus,
                   gres) != 5 ||
            strcmp(state, "up") != 0)
            continue;
        bool is_default = strchr(name, '*');
        name[strcspn(name, "*")] = '\0';
        int merit = own && strcmp(own, name) == 0 ? 3
                    : is_default                  ? 2
                                                  : 1,
            count = (int)strtol(nodes, NULL, 10);
        if (merit < best || (merit == best && count <= site->nodes))
            continue;
        best = merit;
        *site = (struct campaign_site){.slurm = true,
                                       .nodes = count,
                                       .cpus = (int)strtol(cpus, NULL, 10),
                                       .gpus = gpus_in(gres)};
        memcpy(site->partition, name, sizeof name);
    }
}

static void ask_machine(struct campaign_site *site)
{
    if (!site->slurm) {
        site->nodes = 1;
        site->cpus = process_cpu_count();
    }
    char *output, *command[] = {iccl_launch_program("iccl-info"), "--json", NULL};
    process_run(command, &output);
    const char *start = strchr(output, '{');
    json_t *document = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL, *item;
    size_t i;
    json_array_foreach (json_object_get(document, "backends"), i, item)
        if (flag_of(item, "usable"))
            words_add(&site->backends, "%s", text_of(item, "backend"));
    json_array_foreach (json_object_get(document, "devices"), i, item)
        site->has_device |= flag_of(item, "usable") && strcmp(text_of(item, "device"), "cpu") != 0;
    json_decref(document);
}

static void write_place(FILE *out, const struct campaign_site *site, int nodes, int ranks)
{
    if (!site->slurm) {
        fprintf(out,
                "# Slurm did not answer, so the ranks run on this machine, which has %d CPUs.\n"
                "launcher: local\nranks_per_node: %d\n"
                "# On a cluster:\n# launcher: slurm\n# nodes: 2\n# slurm: {partition: batch, time: "
                "30}\n",
                site->cpus, ranks);
        return;
    }
    fprintf(out,
            "# The partition has %d such nodes, each with %d CPUs and %d GPUs.\n"
            "launcher: slurm           # or local\nnodes: %d\nranks_per_node: %d\n"
            "slurm:                    # long options of sbatch, for a new allocation\n"
            "  partition: \"%s\"\n  # account: project\n  # time: 30\n",
            site->nodes, site->cpus, site->gpus, nodes, ranks, site->partition);
    if (site->gpus)
        fprintf(out, "  gpus-per-node: %d\n", site->gpus);
}

static void write_file(FILE *out, const struct campaign_site *site)
{
    const char *job_nodes = getenv("SLURM_JOB_NUM_NODES");
    int nodes =
        site->slurm && job_nodes ? (int)strtol(job_nodes, NULL, 10) : (int)iccl_min(site->nodes, 2);
    /* An allocation may have just one CPU on each node. */
    int ranks = site->slurm && job_nodes ? 1
                                         : (int)iccl_min(site->gpus         ? site->gpus
                                                         : site->has_device ? 1
                                                                            : 2,
                                                         site->cpus);
    bool has_gpus = site->gpus || site->has_device;
    fprintf(
        out,
        "# A sweep for iccl-bench. With this file as FILE:\n"
        "#   iccl-bench --config FILE                       run it\n"
        "#   iccl-bench --config FILE --sbatch | sbatch     run it as a batch job\n"
        "#   iccl-report bench-results                      make a page of the results\n"
        "format: %d\n"
        "output: bench-results     # an earlier run is kept: the next goes to bench-results.2\n\n",
        ICCL_CAMPAIGN_FORMAT);
    write_place(out, site, nodes, ranks);
    fprintf(out,
            "\n# Each backend runs each collective. Usable on this machine: %s\n"
            "backends: [%s]\n"
            "collectives: [all_reduce, all_gather%s]   # iccl-bench --help lists them\n"
            "sizes: {from: 64, to: 4M, factor: 16}   # or a list: [8, 64K, 1G]\n"
            "# Codecs take turns in one run, and apply between nodes.\n"
            "%scodecs: [none, \"rel:1e-3\"]\n",
            words_join(&site->backends), has_gpus ? "auto" : "native", nodes > 1 ? ", pairs" : "",
            nodes > 1 ? "" : "# ");
    fprintf(out,
            "type: float\nop: sum\niterations: 10\nwarmups: 2\nbatches: 3\n"
            "memory: auto              # host or device\n"
            "overlap: no               # also measure computing beside the calls\n"
            "cpu_load: 0               # busy threads beside each rank\n"
            "# min_bandwidth: 10Gbit   # pairs fails below this\n\n"
            "# pattern: smooth         # exact, smooth, noise, bits or zeros; or else:\n"
            "# data: field.npy         # a raw or .npy file, or a folder with one for each rank\n"
            "# data_header: 0          # of a raw file, in bytes\n"
            "# data_order: little\n"
            "# data_offsets: 0         # bytes from rank to rank, or a list\n"
            "# metrics: [./my_metric.so]\n\n"
            "# For the ranks:\n"
            "# env: {UCX_TLS: \"rc,sm\"}\n"
            "# iccl: {timeout: 5m}\n"
            "# preload: [./my_wrapper.so]\n\n"
            "# After the clean timing, everything runs again with traces and these monitors.\n"
            "profile: yes\n"
            "monitors: [cpu, mem, net%s]\n",
            has_gpus ? ", gpu, pcie" : "");
}

void iccl_campaign_init(const char *path)
{
    struct campaign_site site = {0};
    ask_slurm(&site);
    ask_machine(&site);
    FILE *out = fopen(path, "wxe");
    if (!out && errno == EEXIST)
        errx(EXIT_FAILURE, "%s exists, and is left as it is; name another with --config", path);
    if (!out)
        err(EXIT_FAILURE, "cannot write %s", path);
    write_file(out, &site);
    if (ferror(out) | fclose(out)) {
        warn("cannot write %s", path);
        unlink(path);
        exit(EXIT_FAILURE);
    }
    printf("Wrote %s, for %s. Run it with:\n  ", path,
           site.slurm ? lasting_text("Slurm's partition %s", site.partition) : "this machine");
    words_print(stdout, (char *[]){"iccl-bench", "--config", (char *)path, NULL});
}
