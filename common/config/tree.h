/* YAML as a tree of bounded size, with aliases and merge keys resolved. */
#ifndef ICCL_CONFIG_TREE_H
#define ICCL_CONFIG_TREE_H

#include <stdbool.h>

#include "common/config/source.h"

#define ICCL_TREE_FILE_MAX ICCL_MIB
#define ICCL_TREE_EXPANDED_MAX (4 * ICCL_MIB) /* bytes of text, each alias counted in full */
#define ICCL_TREE_DEPTH_MAX 16
#define ICCL_TREE_KEYS_MAX 256 /* in one mapping */
#define ICCL_TREE_ANCHORS_MAX 256
#define ICCL_TREE_TEXT_MAX 4096

enum iccl_tree_kind { ICCL_TREE_NULL, ICCL_TREE_TEXT, ICCL_TREE_LIST, ICCL_TREE_MAPPING };

struct iccl_tree_item {
    const char *key; /* NULL in a list */
    int line;
    const struct iccl_yaml_tree *value; /* shared, if it is an alias */
    struct iccl_tree_item *next;
};

struct iccl_yaml_tree {
    enum iccl_tree_kind kind;
    int line;
    bool anchored;
    const char *text; /* as written, so 010 and 1:30 are no numbers; "" for a list or mapping */
    struct iccl_tree_item *first;
    size_t count;
};

/* The tree lives in the source's pool. An empty file gives a null. */
infinicclResult_t iccl_tree_parse(struct iccl_source *source, const char *data, size_t bytes,
                                  const struct iccl_yaml_tree **root);
/* The same for the file at the source's path. SystemError means that it could not be read. */
infinicclResult_t iccl_tree_read(struct iccl_source *source, const struct iccl_yaml_tree **root);

#endif
