#include "common/config/reader.h"

#include <string.h>
#include <strings.h>

#include "common/config/blocks.h"
#include "common/config/hosts.h"
#include "common/util/text.h"

/* In the order of reading: a later block overrides an earlier one. */
enum key {
    BACKEND_ARGS,
    BACKEND_ENV,
    ICCL,
    SLURM,
    DIR,
    USER,
    CMAKE_FLAGS,
    INSTALL_DIR,
    LAUNCHER_SCRIPT,
    NODES,
    IP,
    TYPE,
    SLOTS,
    KEYS
};
enum level { TOP, NODE };

static const struct {
    const char *name[2]; /* by level; NULL where the key is not valid */
    iccl_block_reader *read;
} keys[KEYS] = {
    [BACKEND_ARGS] = {{"backend_args", NULL}, iccl_block_backend_args},
    [BACKEND_ENV] = {{"backend_env", "backend_env"}, iccl_block_backend_env},
    [ICCL] = {{"iccl", "iccl"}, iccl_block_iccl},
    [SLURM] = {{"slurm", "slurm"}, iccl_block_slurm},
    [DIR] = {{"common_dir", "dir"}, NULL},
    [USER] = {{"common_user", "user"}, NULL},
    [CMAKE_FLAGS] = {{"cmake_flags", "cmake_flags"}, NULL},
    [INSTALL_DIR] = {{"install_dir", NULL}, NULL},
    [LAUNCHER_SCRIPT] = {{"launcher_script", NULL}, NULL},
    [NODES] = {{"nodes", NULL}, NULL},
    [IP] = {{NULL, "ip"}, NULL},
    [TYPE] = {{NULL, "type"}, NULL},
    [SLOTS] = {{NULL, "slots"}, NULL},
};

struct fields {
    const struct iccl_tree_item *item[KEYS];
};

static void warn_unknown(const struct iccl_source *source, const struct iccl_tree_item *item,
                         enum level level)
{
    if (item->value->anchored) /* a place to keep shared values */
        return;
    struct iccl_nearest nearest = {.word = item->key};
    for (int key = 0; key < KEYS; key++)
        if (keys[key].name[level])
            iccl_nearest_offer(&nearest, keys[key].name[level]);
    iccl_source_warn(source, item->line, "'%.60s' is ignored; the nearest key %s is '%s'",
                     item->key, level == TOP ? "at the top" : "of a node", nearest.best);
}

static infinicclResult_t sort_fields(const struct iccl_source *source,
                                     const struct iccl_yaml_tree *mapping, enum level level,
                                     struct fields *fields)
{
    *fields = (struct fields){0};
    for (const struct iccl_tree_item *item = mapping->first; item; item = item->next) {
        int key = 0;
        while (key < KEYS &&
               !(keys[key].name[level] && strcasecmp(item->key, keys[key].name[level]) == 0))
            key++;
        if (key == KEYS)
            warn_unknown(source, item, level);
        else if (fields->item[key])
            return iccl_source_fail(source, item->line, "'%s' is already on line %d", item->key,
                                    fields->item[key]->line);
        else
            fields->item[key] = item;
    }
    return infinicclSuccess;
}

/* Leaves `*text` as it is if the field is absent or empty. */
static infinicclResult_t read_text(const struct iccl_source *source,
                                   const struct iccl_tree_item *item, const char **text)
{
    const char *found = "";
    if (item)
        ICCL_TRY(iccl_block_text(source, item, &found));
    if (*found)
        *text = found;
    return infinicclSuccess;
}

static infinicclResult_t read_pair(const struct iccl_source *source,
                                   const struct iccl_tree_item *item, struct iccl_pair *pair)
{
    if (item)
        *pair = (struct iccl_pair){.name = item->key, .line = item->line};
    return read_text(source, item, &pair->value);
}

static infinicclResult_t read_profile(struct iccl_config *config, const struct fields *fields,
                                      struct iccl_profile *profile)
{
    const struct iccl_source *source = &config->source;
    for (int key = 0; key < KEYS; key++)
        if (fields->item[key] && keys[key].read)
            ICCL_TRY(keys[key].read(config, fields->item[key], profile));
    if (fields->item[CMAKE_FLAGS])
        ICCL_TRY(iccl_block_text(source, fields->item[CMAKE_FLAGS], &profile->cmake_flags));
    ICCL_TRY(read_text(source, fields->item[TYPE], &profile->type));
    ICCL_TRY(read_text(source, fields->item[DIR], &profile->dir));
    ICCL_TRY(read_text(source, fields->item[INSTALL_DIR], &profile->install_dir));
    return read_pair(source, fields->item[USER], &profile->user);
}

struct node_entry {
    struct iccl_config *config;
    struct iccl_config_node node;
};

static infinicclResult_t add_node(void *context, const char *host)
{
    const struct node_entry *entry = context;
    struct iccl_config *config = entry->config;
    if (config->node_count == ICCL_CONFIG_NODES_MAX)
        return iccl_fail(infinicclInvalidArgument, "the file has more than %d nodes",
                         ICCL_CONFIG_NODES_MAX);
    for (size_t i = 0; i < config->node_count; i++)
        if (strcasecmp(host, config->nodes[i].host) == 0)
            return iccl_fail(infinicclInvalidArgument,
                             "node '%s' is already on line %d; list it once, with all its slots",
                             host, config->nodes[i].line);
    struct iccl_config_node *node = &config->nodes[config->node_count++];
    *node = entry->node;
    node->host = iccl_pool_print(&config->source.pool, "%s", host);
    return node->host ? infinicclSuccess : iccl_fail_memory();
}

static infinicclResult_t read_slots(const struct iccl_source *source,
                                    const struct iccl_tree_item *item, int *slots)
{
    const char *text;
    *slots = ICCL_CONFIG_DEFAULT_SLOTS;
    if (!item)
        return infinicclSuccess;
    ICCL_TRY(iccl_block_text(source, item, &text));
    if (!iccl_text_to_int(text, 1, ICCL_CONFIG_SLOTS_MAX, slots))
        return iccl_source_fail(source, item->line,
                                "slots is '%.40s'; use a whole number from 1 to %d", text,
                                ICCL_CONFIG_SLOTS_MAX);
    return infinicclSuccess;
}

static infinicclResult_t read_entry(struct iccl_config *config, const struct iccl_tree_item *item)
{
    const struct iccl_source *source = &config->source;
    if (item->value->kind != ICCL_TREE_MAPPING)
        return iccl_source_fail(source, item->line, "a node starts with '- ip: NAME'");
    struct fields fields;
    ICCL_TRY(sort_fields(source, item->value, NODE, &fields));
    struct iccl_profile *profile = iccl_pool_take(&config->source.pool, sizeof *profile);
    if (!profile)
        return iccl_fail_memory();
    *profile = config->common;
    ICCL_TRY(read_profile(config, &fields, profile));

    const char *hosts = NULL;
    int line = fields.item[IP] ? fields.item[IP]->line : item->line;
    struct node_entry entry = {config, {.line = line, .profile = profile}};
    ICCL_TRY(read_text(source, fields.item[IP], &hosts));
    if (!hosts)
        return iccl_source_fail(source, line, "ip is %s; give the node's name or address",
                                fields.item[IP] ? "empty" : "missing");
    if (!profile->type && (profile->dir || profile->install_dir))
        return iccl_source_fail(source, line,
                                "type is missing; it names the node's folder under build/ and "
                                "install/, as in 'type: cpu'");
    ICCL_TRY(read_slots(source, fields.item[SLOTS], &entry.node.slots));
    if (iccl_hosts_visit(hosts, add_node, &entry) != infinicclSuccess)
        return iccl_source_fail(source, line, "%s", iccl_error_message());
    return infinicclSuccess;
}

static infinicclResult_t read_root(struct iccl_config *config, const struct iccl_yaml_tree *root)
{
    struct iccl_source *source = &config->source;
    struct fields fields = {0};
    if (root->kind == ICCL_TREE_MAPPING)
        ICCL_TRY(sort_fields(source, root, TOP, &fields));
    const struct iccl_tree_item *nodes = fields.item[NODES];
    if (!nodes || nodes->value->kind != ICCL_TREE_LIST || !nodes->value->first)
        return iccl_source_fail(source, nodes ? nodes->line : root->line,
                                "the file needs 'nodes:', followed by a '- ip: NAME' for each");
    ICCL_TRY(read_profile(config, &fields, &config->common));
    ICCL_TRY(read_pair(source, fields.item[LAUNCHER_SCRIPT], &config->launcher_script));
    config->nodes = iccl_pool_take(&source->pool, ICCL_CONFIG_NODES_MAX * sizeof *config->nodes);
    if (!config->nodes)
        return iccl_fail_memory();
    for (const struct iccl_tree_item *item = nodes->value->first; item; item = item->next)
        ICCL_TRY(read_entry(config, item));
    return infinicclSuccess;
}

infinicclResult_t iccl_config_parse(const char *path, const char *data, size_t bytes,
                                    FILE *warnings, struct iccl_config *config)
{
    const struct iccl_yaml_tree *root;
    *config = (struct iccl_config){.source = {.path = path, .warnings = warnings}};
    ICCL_TRY(iccl_tree_parse(&config->source, data, bytes, &root));
    return read_root(config, root);
}

infinicclResult_t iccl_config_read(const char *path, FILE *warnings, struct iccl_config *config)
{
    const struct iccl_yaml_tree *root;
    *config = (struct iccl_config){.source = {.path = path, .warnings = warnings}};
    ICCL_TRY(iccl_tree_read(&config->source, &root));
    return read_root(config, root);
}

void iccl_config_free(struct iccl_config *config)
{
    iccl_pool_free(&config->source.pool);
}
