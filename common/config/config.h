/* A checked cluster.yaml. docs/man/cluster.yaml.5 describes the fields. Nothing here asks Slurm. */
#ifndef ICCL_CONFIG_CONFIG_H
#define ICCL_CONFIG_CONFIG_H

#include <stdbool.h>

#include "common/config/source.h"

#define ICCL_CONFIG_NODES_MAX 4096
#define ICCL_CONFIG_SLOTS_MAX 4096
#define ICCL_CONFIG_DEFAULT_SLOTS 8

/* No text in a configuration has a control character. */
struct iccl_pair {
    const char *name, *value;
    int line;
};

struct iccl_pairs {
    struct iccl_pair *items;
    size_t count;
};

/* What holds for a node: the top of the file, overridden by the node's entry. */
struct iccl_profile {
    const char *type, *dir, *install_dir, *cmake_flags; /* NULL if not given */
    struct iccl_pair user;
    struct iccl_pairs variables; /* backend_env, and --mca and -x of backend_args */
    struct iccl_pairs settings;  /* by variable, such as ICCL_LOG */
    struct iccl_pairs slurm;     /* a switch is "" if on and NULL if off */
};

struct iccl_config_node {
    const char *host;
    int slots, line;
    const struct iccl_profile *profile;
};

struct iccl_config {
    struct iccl_source source;
    struct iccl_profile common;
    struct iccl_pair launcher_script;
    struct iccl_pairs backend_args; /* a flag comes once for each of its values */
    struct iccl_config_node *nodes; /* at least one, in rank order */
    size_t node_count;
};

/* NULL if there is no such pair. */
struct iccl_pair *iccl_pairs_find(const struct iccl_pairs *pairs, const char *name);

/* Whether a variable is a list of folders that grows at the front, as PATH does. */
bool iccl_config_prepends(const char *variable);

/* Whether a flag of backend_args became variables. */
bool iccl_config_is_mca(const char *flag);
bool iccl_config_is_export(const char *flag);

#endif
