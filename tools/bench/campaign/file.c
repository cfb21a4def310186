#include "tools/bench/campaign/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/blocks.h"
#include "common/settings/settings.h"
#include "common/util/text.h"
#include "tools/bench/options.h"
#include "tools/common/exit.h"

#define REFUSE(...) iccl_fail(infinicclInvalidArgument, __VA_ARGS__)

struct key;
/* Takes one value of a key. The caller adds the place to a refusal. */
typedef infinicclResult_t value_reader(struct iccl_campaign *campaign, const struct key *key,
                                       const char *text);

struct key {
    const char *name;
    value_reader *read;
    int most;         /* values; above 1 it is a list */
    const char *flag; /* of iccl-bench, if the value becomes one */
    int detail;       /* the least number, or the kind of name */
};

static void add_flag(struct iccl_campaign *campaign, const struct key *key, const char *text)
{
    words_add(&campaign->sweep_flags, "--%s=%s", key->flag, text);
}

static infinicclResult_t add_once(struct word_list *list, const char *text)
{
    if (words_have(list, text))
        return REFUSE("%s is listed twice", text);
    words_add(list, "%s", text);
    return infinicclSuccess;
}

static infinicclResult_t read_format(struct iccl_campaign *campaign, const struct key *key,
                                     const char *text)
{
    (void)campaign, (void)key;
    int format;
    if (iccl_value_int(text, ICCL_CAMPAIGN_FORMAT, ICCL_CAMPAIGN_FORMAT, &format) !=
        infinicclSuccess)
        return REFUSE("this version of iccl-bench reads format %d, not '%s'", ICCL_CAMPAIGN_FORMAT,
                      text);
    return infinicclSuccess;
}

static infinicclResult_t read_number(struct iccl_campaign *campaign, const struct key *key,
                                     const char *text)
{
    int number;
    bool is_nodes = strcmp(key->name, "nodes") == 0;
    ICCL_TRY(
        iccl_value_int(text, key->detail, key->flag ? INT_MAX : ICCL_CONFIG_NODES_MAX, &number));
    if (key->flag)
        add_flag(campaign, key, text);
    else
        *(is_nodes ? &campaign->nodes : &campaign->ranks_per_node) = number;
    return infinicclSuccess;
}

static infinicclResult_t read_size(struct iccl_campaign *campaign, const struct key *key,
                                   const char *text)
{
    size_t size;
    ICCL_TRY(iccl_value_size(text, &size));
    add_flag(campaign, key, text);
    return infinicclSuccess;
}

static infinicclResult_t read_name(struct iccl_campaign *campaign, const struct key *key,
                                   const char *text)
{
    int index;
    ICCL_TRY(iccl_value_name(key->detail, text, &index));
    if (key->detail == ICCL_NAMES_LAUNCHER)
        campaign->launcher = index;
    else
        add_flag(campaign, key, text);
    if (key->detail == ICCL_NAMES_MEMORY)
        words_add(&campaign->pairs_flags, "--%s=%s", key->flag, text);
    return infinicclSuccess;
}

static infinicclResult_t read_switch(struct iccl_campaign *campaign, const struct key *key,
                                     const char *text)
{
    int index;
    ICCL_TRY(iccl_value_name(ICCL_NAMES_SWITCH, text, &index));
    if (!key->flag)
        campaign->profile = index % 2;
    else if (index % 2)
        words_add(&campaign->sweep_flags, "--%s", key->flag);
    return infinicclSuccess;
}

static const char *at_home(const char *path)
{
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? lasting_text("%s%s", home, path + 1) : path;
}

/* A path that the ranks open. They may see files that this machine does not. */
static infinicclResult_t read_path(struct iccl_campaign *campaign, const struct key *key,
                                   const char *text)
{
    if (key->flag)
        add_flag(campaign, key, at_home(text));
    else
        campaign->output = at_home(text);
    return infinicclSuccess;
}

/* The loader goes on without a library that it cannot find, so it is looked for here. */
static infinicclResult_t read_preload(struct iccl_campaign *campaign, const struct key *key,
                                      const char *text)
{
    (void)key;
    char path[PATH_MAX];
    if (!realpath(at_home(text), path))
        return REFUSE("cannot find %s: %m", text);
    if (strpbrk(path, " :"))
        return REFUSE("LD_PRELOAD cannot hold %s, which has a space or a colon; move the library",
                      path);
    return add_once(&campaign->preloads, path);
}

static infinicclResult_t read_collective(struct iccl_campaign *campaign, const struct key *key,
                                         const char *text)
{
    (void)key;
    int id;
    if (strcasecmp(text, ICCL_CAMPAIGN_PAIRS) == 0)
        return add_once(&campaign->collectives, ICCL_CAMPAIGN_PAIRS);
    if (iccl_value_name(ICCL_NAMES_COLLECTIVE, text, &id) != infinicclSuccess)
        return REFUSE("%s, " ICCL_CAMPAIGN_PAIRS, iccl_error_message());
    return add_once(&campaign->collectives, iccl_collectives[id].name);
}

static infinicclResult_t read_bandwidth(struct iccl_campaign *campaign, const struct key *key,
                                        const char *text)
{
    double bandwidth;
    ICCL_TRY(iccl_value_bandwidth(text, &bandwidth));
    words_add(&campaign->pairs_flags, "--%s=%s", key->flag, text);
    return infinicclSuccess;
}

enum { BACKENDS, CODECS, MONITORS };

/* One value of the setting that `flag` names. */
static infinicclResult_t read_setting(struct iccl_campaign *campaign, const struct key *key,
                                      const char *text)
{
    const struct iccl_setting *setting = iccl_setting_find(key->flag);
    struct iccl_settings scratch;
    struct word_list *lists[] = {&campaign->backends, &campaign->codecs, &campaign->monitors};
    ICCL_TRY(iccl_setting_parse(setting, text, &scratch));
    if (key->detail == MONITORS && strcasecmp(text, "none") == 0)
        return infinicclSuccess;
    return add_once(lists[key->detail],
                    key->detail == BACKENDS ? iccl_backend_names[scratch.backend] : text);
}

#define MANY 1024
static const struct key keys[] = {
    {"format", read_format, 1, NULL, 0},
    {"output", read_path, 1, NULL, 0},
    {"launcher", read_name, 1, NULL, ICCL_NAMES_LAUNCHER},
    {"nodes", read_number, 1, NULL, 1},
    {"ranks_per_node", read_number, 1, NULL, 1},
    {"backends", read_setting, MANY, "backend", BACKENDS},
    {"collectives", read_collective, MANY, NULL, 0},
    {"codecs", read_setting, ICCL_BENCH_LIST_MAX, "compress", CODECS},
    {"sizes", read_size, MANY, "sizes", 0},
    {"type", read_name, 1, "datatype", ICCL_NAMES_TYPES},
    {"op", read_name, 1, "op", ICCL_NAMES_OPS},
    {"memory", read_name, 1, "memory", ICCL_NAMES_MEMORY},
    {"iterations", read_number, 1, "iters", 1},
    {"warmups", read_number, 1, "warmup_iters", 0},
    {"batches", read_number, 1, "batches", 1},
    {"checks", read_number, 1, "check", 0},
    {"overlap", read_switch, 1, "overlap", 0},
    {"cpu_load", read_number, 1, "load", 0},
    {"pattern", read_name, 1, "pattern", ICCL_NAMES_SHAPE},
    {"data", read_path, 1, "data", 0},
    {"data_header", read_size, 1, "data-header", 0},
    {"data_order", read_name, 1, "data-order", ICCL_NAMES_ORDER},
    {"data_offsets", read_size, ICCL_CONFIG_NODES_MAX, "data-offsets", 0},
    {"metrics", read_path, ICCL_BENCH_LIST_MAX, "metric", 0},
    {"min_bandwidth", read_bandwidth, 1, "min-bandwidth", 0},
    {"preload", read_preload, MANY, NULL, 0},
    {"profile", read_switch, 1, NULL, 0},
    {"monitors", read_setting, MANY, "monitor", MONITORS},
    {"env", NULL, 0, NULL, 0},
    {"iccl", NULL, 0, NULL, 1},
    {"slurm", NULL, 0, NULL, 2},
    {NULL, NULL, 0, NULL, 0},
};

/* What `sizes` holds if it is a range. */
static const struct key range_keys[] = {
    {"from", read_size, 1, "minbytes", 0},
    {"to", read_size, 1, "maxbytes", 0},
    {"factor", read_number, 1, "stepfactor", 2},
    {"step", read_size, 1, "stepbytes", 0},
    {NULL, NULL, 0, NULL, 0},
};

/* A list may also be one value, or values with commas between. */
static infinicclResult_t read_text(struct iccl_campaign *campaign, const struct key *key,
                                   const struct iccl_tree_item *item, int *count)
{
    const struct iccl_source *source = &campaign->blocks.source;
    const char *text;
    ICCL_TRY(iccl_block_text(source, item, &text));
    bool splits = key->most > 1 && key->read != read_path && key->read != read_preload;
    /* 1,024 is not the sizes 1 and 24. */
    for (const char *comma = strchr(text, ','); key->read == read_size && comma;
         comma = strchr(comma + 1, ','))
        if (comma > text && strchr("0123456789", comma[-1]) && strspn(comma + 1, "0123456789") == 3)
            return iccl_source_fail(source, item->line,
                                    "%s: '%.60s' may be one number or several; leave the comma "
                                    "out, or put a space after it",
                                    key->name, text);
    for (char *rest = *text ? lasting_text("%s", text) : NULL; rest;) {
        const char *value = iccl_text_trim(strsep(&rest, splits ? "," : ""));
        if (++*count > key->most)
            return iccl_source_fail(source, item->line, "%s takes at most %d values", key->name,
                                    key->most);
        if (key->read(campaign, key, value) != infinicclSuccess)
            return iccl_source_fail(source, item->line, "%s: %s", key->name, iccl_error_message());
    }
    return infinicclSuccess;
}

static infinicclResult_t read_values(struct iccl_campaign *campaign, const struct key *key,
                                     const struct iccl_tree_item *item)
{
    static iccl_block_reader *const blocks[] = {iccl_block_backend_env, iccl_block_iccl,
                                                iccl_block_slurm};
    int count = 0;
    if (!key->read)
        return blocks[key->detail](&campaign->blocks, item, &campaign->blocks.common);
    if (key->most == 1 || item->value->kind != ICCL_TREE_LIST)
        return read_text(campaign, key, item, &count);
    for (const struct iccl_tree_item *each = item->value->first; each; each = each->next)
        ICCL_TRY(read_text(campaign, key,
                           &(struct iccl_tree_item){item->key, each->line, each->value, NULL},
                           &count));
    return infinicclSuccess;
}

static const struct key *find_key(const struct key *table, const char *word)
{
    char *name = lasting_text("%s", word);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    while (table->name && strcasecmp(name, table->name) != 0)
        table++;
    return table->name ? table : NULL;
}

/* A misspelt key is refused: hours of a cluster would measure something else. */
static infinicclResult_t refuse_key(const struct iccl_source *source, const struct key *table,
                                    const struct iccl_tree_item *item)
{
    struct iccl_nearest nearest = {.word = item->key};
    for (; table->name; table++)
        iccl_nearest_offer(&nearest, table->name);
    return iccl_source_fail(source, item->line, "'%.60s' is not a key here; the nearest is '%s'",
                            item->key, nearest.best);
}

static bool has_step(const struct iccl_yaml_tree *range)
{
    const struct iccl_tree_item *item = range->first;
    while (item && strcasecmp(item->key, "step") != 0 && strcasecmp(item->key, "factor") != 0)
        item = item->next;
    return item;
}

static infinicclResult_t read_mapping(struct iccl_campaign *campaign, const struct key *table,
                                      const struct iccl_yaml_tree *mapping)
{
    const struct iccl_source *source = &campaign->blocks.source;
    int lines[ICCL_LENGTH(keys)] = {0};
    for (const struct iccl_tree_item *item = mapping->first; item; item = item->next) {
        const struct key *key = find_key(table, item->key);
        if (!key && item->value->anchored) /* a place to keep shared values */
            continue;
        if (!key)
            return refuse_key(source, table, item);
        if (lines[key - table])
            return iccl_source_fail(source, item->line, "'%s' is already on line %d", key->name,
                                    lines[key - table]);
        lines[key - table] = item->line;
        bool is_range = strcmp(key->name, "sizes") == 0 && item->value->kind == ICCL_TREE_MAPPING;
        /* Sizes double, unless the range says otherwise. */
        if (is_range && !has_step(item->value))
            words_add(&campaign->sweep_flags, "--stepfactor=2");
        ICCL_TRY(is_range ? read_mapping(campaign, range_keys, item->value)
                          : read_values(campaign, key, item));
    }
    return infinicclSuccess;
}

static infinicclResult_t check_settings(const struct iccl_campaign *campaign)
{
    static const char *const swept[][2] = {{"ICCL_BACKEND", "backends"},
                                           {"ICCL_COMPRESS", "codecs"},
                                           {"ICCL_PROFILE", "profile"},
                                           {"ICCL_MONITOR", "monitors"}};
    for (size_t i = 0; i < ICCL_LENGTH(swept); i++) {
        const struct iccl_pair *pair =
            iccl_pairs_find(&campaign->blocks.common.settings, swept[i][0]);
        if (pair)
            return iccl_source_fail(&campaign->blocks.source, pair->line,
                                    "the sweep sets %s; use the key '%s' at the top", swept[i][0],
                                    swept[i][1]);
    }
    return infinicclSuccess;
}

static infinicclResult_t read_file(struct iccl_campaign *campaign)
{
    const struct iccl_yaml_tree *root;
    ICCL_TRY(iccl_tree_read(&campaign->blocks.source, &root));
    if (root->kind != ICCL_TREE_MAPPING)
        return iccl_source_fail(
            &campaign->blocks.source, root->line,
            "the file needs lines of the form 'KEY: value'; iccl-bench --init writes one");
    ICCL_TRY(read_mapping(campaign, keys, root));
    return check_settings(campaign);
}

void iccl_campaign_read(const char *path, struct iccl_campaign *campaign)
{
    *campaign = (struct iccl_campaign){.blocks.source = {.path = path, .warnings = stderr},
                                       .output = "bench-results",
                                       .ranks_per_node = 2,
                                       .profile = true};
    infinicclResult_t result = read_file(campaign);
    if (result != infinicclSuccess)
        errx(EXIT_USAGE, "%s%s", iccl_error_message(),
             result == infinicclSystemError ? "; iccl-bench --init writes such a file" : "");
    if (!campaign->backends.count)
        words_add(&campaign->backends, "auto");
    if (!campaign->collectives.count)
        words_add(&campaign->collectives, "all_reduce");
}
