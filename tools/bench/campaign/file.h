/* A checked bench.yaml. docs/benchmark.md describes the keys. Memory lasts until the exit. */
#ifndef ICCL_CAMPAIGN_FILE_H
#define ICCL_CAMPAIGN_FILE_H

#include "common/config/config.h"
#include "tools/common/words.h"

#define ICCL_CAMPAIGN_FORMAT 1
#define ICCL_CAMPAIGN_PAIRS "pairs" /* among the collectives */

enum iccl_campaign_launcher { ICCL_LAUNCH_AUTO, ICCL_LAUNCH_LOCAL, ICCL_LAUNCH_SLURM };

struct iccl_campaign {
    struct iccl_config blocks; /* only the source, and env:, iccl: and slurm: in `common` */
    const char *output;
    int launcher, nodes, ranks_per_node; /* nodes is 0 if not given */
    struct word_list backends, collectives, codecs, preloads, monitors;
    bool profile;
    struct word_list sweep_flags, pairs_flags; /* of iccl-bench */
};

/* Ends the program, with the line of the first mistake, unless the file is good. */
void iccl_campaign_read(const char *path, struct iccl_campaign *campaign);

#endif
