/*
 * --check. Each node examines itself and rank 0 compares them. They speak over the bootstrap, since
 * the faults that we look for would keep a communicator from forming.
 */
#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "lib/registry.h"
#include "tools/info/info.h"
#include "tools/info/paths.h"
#include "tools/info/site.h"

#define NODES_SHOWN 8
#define PATIENCE (60 * ICCL_SECOND) /* for a node that reports by itself, and so never comes */

/* What all nodes should have in common. Devices are not among it: a cluster may mix them. */
static json_t *list_facts(const struct iccl_site *site, const struct iccl_settings *settings)
{
    json_t *facts = json_pack("{ss ss ss ss}", "libinfiniccl", PACKAGE_VERSION, "the build",
                              ICCL_BUILT, "Slurm", site->slurm, "PMIx", site->pmix);
    for (size_t i = 0; i < iccl_setting_count; i++) {
        char value[ICCL_SETTING_VALUE_MAX];
        iccl_setting_format(&iccl_setting_table[i], settings, value);
        if (iccl_setting_table[i].flags & ICCL_SETTING_AGREED)
            json_object_set_new(facts, iccl_setting_table[i].variable, iccl_info_text("%s", value));
    }
    return facts;
}

/* `groups` maps a text to the nodes of which it is true. */
static void join_group(json_t *groups, const char *text, json_t *node)
{
    json_array_append(array_at(groups, text), json_object_get(node, "name"));
}

static json_t *name_nodes(const json_t *names)
{
    json_t *text = json_string("");
    size_t count = json_array_size(names);
    for (size_t i = 0; i < count && i <= NODES_SHOWN; i++) {
        const char *before = json_string_value(text);
        json_t *longer = i == NODES_SHOWN
                             ? iccl_info_text("%s and %zu more", before, count - i)
                             : iccl_info_text("%s%s%s", before, i ? "," : "",
                                              json_string_value(json_array_get(names, i)));
        json_decref(text);
        text = longer;
    }
    return text;
}

/* One row for each distinct verdict, however many nodes gave it. */
static void merge_checks(json_t *table, json_t *nodes)
{
    json_t *groups = json_object(), *node, *check, *names;
    size_t i, j;
    json_array_foreach (nodes, i, node) {
        json_array_foreach (json_object_get(node, "checks"), j, check) {
            char *key = json_dumps(check, 0);
            join_group(groups, key, node);
            free(key);
        }
    }
    const char *key;
    json_object_foreach (groups, key, names) {
        json_t *row = json_pack("{so}", "nodes", name_nodes(names)),
               *rest = json_loads(key, 0, NULL);
        json_object_update(row, rest);
        json_decref(rest);
        json_array_append_new(table, row);
    }
    json_decref(groups);
}

static void add_row(json_t *table, const json_t *names, bool ok, json_t *detail)
{
    json_array_append_new(table, json_pack("{so ss sb so}", "nodes", name_nodes(names), "check",
                                           "nodes", "ok", ok, "detail", detail));
}

/* The commonest value counts as the right one. Returns whether it is the only one. */
static bool compare_fact(json_t *table, json_t *nodes, const char *fact)
{
    json_t *groups = json_object(), *node, *names;
    size_t index, most = 0;
    json_array_foreach (nodes, index, node) {
        const char *value = text_of(json_object_get(node, "facts"), fact);
        join_group(groups, *value ? value : "unknown", node);
    }
    const char *value, *usual = "";
    json_object_foreach (groups, value, names) {
        if (json_array_size(names) > most) {
            most = json_array_size(names);
            usual = value;
        }
    }
    json_object_foreach (groups, value, names) {
        if (value != usual)
            add_row(table, names, false,
                    iccl_info_text("%s is %s here, but %s on %zu other node%s; install and "
                                   "configure all nodes alike",
                                   fact, value, usual, most, most == 1 ? "" : "s"));
    }
    json_decref(groups);
    return most == json_array_size(nodes);
}

static bool judge(json_t *report, json_t *nodes)
{
    json_t *table = array_at(report, "checks"), *item;
    merge_checks(table, nodes);
    bool alike = true, ok = true;
    const char *fact;
    json_object_foreach (json_object_get(json_array_get(nodes, 0), "facts"), fact, item)
        alike &= compare_fact(table, nodes, fact);
    size_t index;
    if (alike && json_array_size(nodes) > 1) {
        json_t *names = json_array();
        json_array_foreach (nodes, index, item)
            json_array_append(names, json_object_get(item, "name"));
        add_row(table, names, true, json_string("the same releases and settings"));
        json_decref(names);
    }
    json_array_foreach (table, index, item)
        ok &= flag_of(item, "ok");
    return ok;
}

/* On rank 0, `nodes` gains each other node's first report after our own, and `paths` its rows. */
static infinicclResult_t gather(json_t *nodes, struct iccl_settings settings, json_t *paths,
                                int *rank)
{
    static struct iccl_boot *boot; /* a process keeps its job until it exits */
    if (!settings.timeout || settings.timeout > PATIENCE)
        settings.timeout = PATIENCE;
    ICCL_TRY(iccl_registry_open_job(&settings, &boot));
    *rank = boot->rank;
    char *text = boot->local_rank ? NULL : json_dumps(json_array_get(nodes, 0), JSON_COMPACT);
    struct iccl_blob mine = {text, text ? strlen(text) : 0}, *all;
    infinicclResult_t result =
        iccl_boot_exchange(boot, infinicclSuccess, mine, settings.timeout, &all);
    free(text);
    for (int i = 1; all && !boot->rank && i < boot->size; i++)
        if (all[i].bytes)
            json_array_append_new(nodes, json_loadb(all[i].data, all[i].bytes, 0, NULL));
    free(all);
    if (result == infinicclSuccess)
        result = iccl_info_try_paths(boot, &settings, paths);
    iccl_boot_release(boot);
    return result;
}

bool iccl_info_check(json_t *report, const struct iccl_settings *settings)
{
    struct iccl_site site;
    char name[ICCL_NODE_MAX];
    json_t *checks = json_array();
    iccl_site_examine(&site, checks);
    iccl_boot_node_name(name);
    json_t *nodes = json_pack("[{so so so}]", "name", iccl_info_text("%s", name), "checks", checks,
                              "facts", list_facts(&site, settings));
    /* A node that cannot reach the others reports by itself. */
    int rank = 0;
    json_t *paths = json_array(), *path;
    if (!site.pmix_may_hang && gather(nodes, *settings, paths, &rank) != infinicclSuccess) {
        iccl_site_add_check(checks, "start-up", false, iccl_info_text("%s", iccl_error_message()));
        rank = 0;
    }
    bool ok = rank || judge(report, nodes);
    size_t index;
    json_array_foreach (paths, index, path)
        ok &= flag_of(path, "ok");
    if (json_array_size(paths))
        json_object_set(report, "paths", paths);
    json_decref(paths);
    json_decref(nodes);
    return ok;
}
