#include "common/config/blocks.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/config/rules.h"
#include "common/config/slurm.h"
#include "common/settings/settings.h"

#define FAIL(config, item, ...) iccl_source_fail(&(config)->source, (item)->line, __VA_ARGS__)

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

static bool says_yes(const char *text)
{
    return is_one_of(text, (const char *const[]){"true", "yes", "on", NULL});
}

static bool says_no(const char *text)
{
    return is_one_of(text, (const char *const[]){"false", "no", "off", NULL});
}

/* Moves the pairs to an array of their own, with room for more. */
static infinicclResult_t reserve(struct iccl_config *config, struct iccl_pairs *pairs, size_t more)
{
    struct iccl_pair *items =
        iccl_pool_take(&config->source.pool, (pairs->count + more) * sizeof *items);
    if (!items)
        return iccl_fail_memory();
    for (size_t i = 0; i < pairs->count; i++)
        items[i] = pairs->items[i];
    pairs->items = items;
    return infinicclSuccess;
}

static void put(struct iccl_pairs *pairs, struct iccl_pair pair)
{
    struct iccl_pair *earlier = iccl_pairs_find(pairs, pair.name);
    *(earlier ? earlier : &pairs->items[pairs->count++]) = pair;
}

static infinicclResult_t check_line(const struct iccl_source *source, int line, const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return iccl_source_fail(source, line,
                                    "a tab, line break or other control character (0x%02x) is "
                                    "inside the text; remove it",
                                    *text);
    return infinicclSuccess;
}

infinicclResult_t iccl_block_text(const struct iccl_source *source,
                                  const struct iccl_tree_item *item, const char **text)
{
    const struct iccl_yaml_tree *value = item->value;
    if (value->kind == ICCL_TREE_LIST || value->kind == ICCL_TREE_MAPPING)
        return iccl_source_fail(source, item->line,
                                "%.60s takes one value, not a %s; quote it if it is text",
                                item->key, value->kind == ICCL_TREE_LIST ? "list" : "mapping");
    *text = value->kind == ICCL_TREE_NULL ? "" : value->text;
    return check_line(source, item->line, *text);
}

static infinicclResult_t check_mapping(struct iccl_config *config,
                                       const struct iccl_tree_item *block)
{
    if (block->value->kind != ICCL_TREE_MAPPING && block->value->kind != ICCL_TREE_NULL)
        return FAIL(config, block, "%s takes indented lines of the form 'NAME: value'", block->key);
    return infinicclSuccess;
}

static infinicclResult_t check_setting(struct iccl_config *config,
                                       const struct iccl_setting *setting, struct iccl_pair *pair)
{
    struct iccl_settings scratch;
    if (setting->offset == offsetof(struct iccl_settings, config))
        return FAIL(config, pair, "one file cannot name another");
    if (setting->choices && is_one_of("yes", setting->choices))
        pair->value = says_yes(pair->value) ? "yes" : says_no(pair->value) ? "no" : pair->value;
    /* Only the node knows what a variable holds, and the library checks it there. */
    if (strchr(pair->value, '$') ||
        iccl_setting_parse(setting, pair->value, &scratch) == infinicclSuccess)
        return infinicclSuccess;
    if (!setting->choices)
        return FAIL(config, pair, "%s", iccl_error_message());
    struct iccl_nearest nearest = {.word = pair->value};
    for (size_t i = 0; setting->choices[i]; i++)
        iccl_nearest_offer(&nearest, setting->choices[i]);
    return FAIL(config, pair, "%s; the nearest is '%s'", iccl_error_message(), nearest.best);
}

static infinicclResult_t put_setting(struct iccl_config *config, struct iccl_profile *profile,
                                     const struct iccl_setting *setting, struct iccl_pair pair)
{
    if (!*pair.value)
        return infinicclSuccess;
    pair.name = setting->variable;
    ICCL_TRY(check_setting(config, setting, &pair));
    ICCL_TRY(reserve(config, &profile->settings, 1));
    put(&profile->settings, pair);
    return infinicclSuccess;
}

static infinicclResult_t put_variable(struct iccl_config *config, struct iccl_profile *profile,
                                      struct iccl_pair pair)
{
    if (!*pair.name || pair.name[iccl_rule_name_length(pair.name)])
        return FAIL(config, &pair, "'%.60s' is not a variable's name; use letters, digits and _",
                    pair.name);
    for (size_t i = 0; i < iccl_setting_count; i++)
        if (strcmp(pair.name, iccl_setting_table[i].variable) == 0)
            return put_setting(config, profile, &iccl_setting_table[i], pair);
    if (strstr(pair.value, "$(") || strchr(pair.value, '`'))
        iccl_source_warn(&config->source, pair.line,
                         "%s keeps its command as text, since no value is executed", pair.name);
    const struct iccl_pair *earlier = iccl_pairs_find(&profile->variables, pair.name);
    if (earlier && iccl_config_prepends(pair.name))
        pair.value = iccl_pool_print(&config->source.pool, "%s:%s", pair.value, earlier->value);
    if (!pair.value)
        return iccl_fail_memory();
    put(&profile->variables, pair);
    return infinicclSuccess;
}

infinicclResult_t iccl_block_backend_env(struct iccl_config *config,
                                         const struct iccl_tree_item *block,
                                         struct iccl_profile *profile)
{
    ICCL_TRY(check_mapping(config, block));
    ICCL_TRY(reserve(config, &profile->variables, block->value->count));
    for (const struct iccl_tree_item *item = block->value->first; item; item = item->next) {
        struct iccl_pair pair = {.name = item->key, .line = item->line};
        ICCL_TRY(iccl_block_text(&config->source, item, &pair.value));
        ICCL_TRY(put_variable(config, profile, pair));
    }
    return infinicclSuccess;
}

static infinicclResult_t translate_argument(struct iccl_config *config,
                                            struct iccl_profile *profile, struct iccl_pair pair)
{
    bool mca = iccl_config_is_mca(pair.name);
    if (!mca && !iccl_config_is_export(pair.name))
        return infinicclSuccess;
    size_t length = strcspn(pair.value, mca ? " " : "=");
    const char *rest = pair.value + length;
    if (!*rest && mca)
        return FAIL(config, &pair, "%s takes a name and a value, such as 'pml ucx'", pair.name);
    if (!*rest) /* tasks inherit the variable anyway */
        return infinicclSuccess;
    pair.name = iccl_pool_print(&config->source.pool, "%s%.*s", mca ? "OMPI_MCA_" : "", (int)length,
                                pair.value);
    pair.value = rest + (mca ? strspn(rest, " ") : 1);
    return pair.name ? put_variable(config, profile, pair) : iccl_fail_memory();
}

static infinicclResult_t add_argument(struct iccl_config *config, struct iccl_profile *profile,
                                      struct iccl_tree_item item)
{
    struct iccl_pair pair = {.name = item.key, .line = item.line};
    if (config->backend_args.count == ICCL_TREE_KEYS_MAX)
        return FAIL(config, &item, "backend_args has more than %d values", ICCL_TREE_KEYS_MAX);
    ICCL_TRY(check_line(&config->source, item.line, item.key));
    ICCL_TRY(iccl_block_text(&config->source, &item, &pair.value));
    config->backend_args.items[config->backend_args.count++] = pair;
    return translate_argument(config, profile, pair);
}

infinicclResult_t iccl_block_backend_args(struct iccl_config *config,
                                          const struct iccl_tree_item *block,
                                          struct iccl_profile *profile)
{
    ICCL_TRY(check_mapping(config, block));
    ICCL_TRY(reserve(config, &config->backend_args, ICCL_TREE_KEYS_MAX));
    ICCL_TRY(reserve(config, &profile->variables, ICCL_TREE_KEYS_MAX));
    for (const struct iccl_tree_item *flag = block->value->first; flag; flag = flag->next) {
        if (flag->value->kind != ICCL_TREE_LIST) {
            ICCL_TRY(add_argument(config, profile, *flag));
            continue;
        }
        for (const struct iccl_tree_item *item = flag->value->first; item; item = item->next)
            ICCL_TRY(
                add_argument(config, profile,
                             (struct iccl_tree_item){flag->key, item->line, item->value, NULL}));
    }
    return infinicclSuccess;
}

/* The file's own keys have underscores, so people write them in options too. */
static const char *with_dashes(struct iccl_config *config, const char *key)
{
    char *name = iccl_pool_print(&config->source.pool, "%s", key + strspn(key, "-"));
    for (char *at = name; at && (at = strchr(at, '_'));)
        *at = '-';
    return name;
}

infinicclResult_t iccl_block_iccl(struct iccl_config *config, const struct iccl_tree_item *block,
                                  struct iccl_profile *profile)
{
    ICCL_TRY(check_mapping(config, block));
    for (const struct iccl_tree_item *item = block->value->first; item; item = item->next) {
        struct iccl_pair pair = {.name = with_dashes(config, item->key), .line = item->line};
        if (!pair.name)
            return iccl_fail_memory();
        const struct iccl_setting *setting = iccl_setting_find(pair.name);
        if (setting) {
            ICCL_TRY(iccl_block_text(&config->source, item, &pair.value));
            ICCL_TRY(put_setting(config, profile, setting, pair));
            continue;
        }
        struct iccl_nearest nearest = {.word = pair.name};
        for (size_t i = 0; i < iccl_setting_count; i++)
            iccl_nearest_offer(&nearest, iccl_setting_table[i].name);
        return FAIL(config, item, "'%.60s' is not a setting; the nearest is '%s'", item->key,
                    nearest.best);
    }
    return infinicclSuccess;
}

static infinicclResult_t refuse_option(struct iccl_config *config, const struct iccl_pair *pair)
{
    static const char *const layout[] = {"nodes",           "nodelist",     "nodefile", "ntasks",
                                         "ntasks-per-node", "distribution", "exclude",  NULL};
    if (is_one_of(pair->name, layout))
        return FAIL(config, pair, "the list of nodes and their slots decide '%s'; remove it",
                    pair->name);
    struct iccl_nearest nearest = {.word = pair->name};
    for (size_t i = 0; i < iccl_slurm_option_count; i++)
        iccl_nearest_offer(&nearest, iccl_slurm_options[i].name);
    return FAIL(config, pair, "'%.60s' is not an option that slurm: takes; the nearest is '%s'",
                pair->name, nearest.best);
}

infinicclResult_t iccl_block_slurm(struct iccl_config *config, const struct iccl_tree_item *block,
                                   struct iccl_profile *profile)
{
    ICCL_TRY(check_mapping(config, block));
    ICCL_TRY(reserve(config, &profile->slurm, block->value->count));
    for (const struct iccl_tree_item *item = block->value->first; item; item = item->next) {
        struct iccl_pair pair = {.name = with_dashes(config, item->key), .line = item->line};
        if (!pair.name)
            return iccl_fail_memory();
        const struct iccl_slurm_option *option = iccl_slurm_option_find(pair.name);
        if (!option)
            return refuse_option(config, &pair);
        pair.name = option->name;
        ICCL_TRY(iccl_block_text(&config->source, item, &pair.value));
        if (option->flags & ICCL_SLURM_SWITCH)
            pair.value = says_yes(pair.value) ? "" : says_no(pair.value) ? NULL : pair.value;
        else if (!*pair.value)
            pair.value = NULL;
        put(&profile->slurm, pair);
    }
    return infinicclSuccess;
}
