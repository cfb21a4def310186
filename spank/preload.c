#include "spank/preload.h"

#include <argz.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/settings/settings.h"
#include "spank/variables.h"

#define PRELOAD "LD_PRELOAD"
#define SEPARATORS " :" /* ld.so has no way to quote them */

/* In the form of argz(3). */
struct list {
    char *data;
    size_t bytes;
};

/* Near the plugin first, so that a build tree and a moved installation work. */
static infinicclResult_t locate(const char *file, char path[PATH_MAX])
{
    Dl_info plugin = {.dli_fname = ""};
    dladdr(locate, &plugin);
    int folder = (int)(basename(plugin.dli_fname) - plugin.dli_fname);
    snprintf(path, PATH_MAX, "%.*s%s", folder, plugin.dli_fname, file);
    if (access(path, R_OK) != 0)
        snprintf(path, PATH_MAX, "%.*s../%s/%s", folder, plugin.dli_fname, basename(PKGLIBDIR),
                 file);
    if (access(path, R_OK) != 0)
        snprintf(path, PATH_MAX, PKGLIBDIR "/%s", file);
    if (access(path, R_OK) != 0)
        return iccl_fail(infinicclNotSupported,
                         "--iccl-intercept needs %s: %m; install InfiniCCL on this node", path);
    if (strpbrk(path, SEPARATORS))
        return iccl_fail(
            infinicclNotSupported,
            "--iccl-intercept cannot preload '%s'; install InfiniCCL in a path without "
            "spaces and colons",
            path);
    return infinicclSuccess;
}

static char *find_entry(struct list list, const char *file)
{
    for (char *entry = NULL; (entry = argz_next(list.data, list.bytes, entry));)
        if (strcmp(basename(entry), file) == 0)
            return entry;
    return NULL;
}

/* Ours goes first, and hands calls on to the user's tools. One that is there keeps its place. */
static infinicclResult_t settle(struct list *list, const char *file, bool wanted)
{
    char *entry = find_entry(*list, file), path[PATH_MAX];
    size_t place = entry ? (size_t)(entry - list->data) : 0;
    if (entry)
        argz_delete(&list->data, &list->bytes, entry);
    if (!wanted)
        return infinicclSuccess;
    ICCL_TRY(locate(file, path));
    char *before = place < list->bytes ? list->data + place : NULL;
    return argz_insert(&list->data, &list->bytes, before, path) ? iccl_fail_memory()
                                                                : infinicclSuccess;
}

static infinicclResult_t split(const char *text, struct list *list)
{
    char *copy = strdup(text), *rest;
    bool failed = !copy;
    for (char *from = copy, *entry; !failed && (entry = strtok_r(from, SEPARATORS, &rest));
         from = NULL)
        failed = argz_add(&list->data, &list->bytes, entry);
    free(copy);
    return failed ? iccl_fail_memory() : infinicclSuccess;
}

static infinicclResult_t rewrite(spank_t spank, int wanted, struct list *list)
{
    const char *own = iccl_variable_get(spank, PRELOAD);
    ICCL_TRY(split(own ? own : "", list));
    ICCL_TRY(settle(list, "intercept_nccl.so", wanted & ICCL_INTERCEPT_NCCL));
    ICCL_TRY(settle(list, "intercept_mpi.so", wanted & ICCL_INTERCEPT_MPI));
    if (!list->bytes) {
        spank_unsetenv(spank, PRELOAD);
        return infinicclSuccess;
    }
    argz_stringify(list->data, list->bytes, ':');
    return iccl_variable_set(spank, PRELOAD, list->data);
}

infinicclResult_t iccl_preload_export(spank_t spank)
{
    const struct iccl_setting *setting = iccl_setting_find("intercept");
    const char *value = iccl_variable_get(spank, setting->variable);
    struct iccl_settings settings;
    if (!value || !*value)
        return infinicclSuccess;
    ICCL_TRY(iccl_setting_parse(setting, value, &settings));
    struct list list = {0};
    infinicclResult_t result = rewrite(spank, settings.intercept, &list);
    free(list.data);
    return result;
}
