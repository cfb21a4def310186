#include "common/settings/preload.h"

#include <argz.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/settings.h"

#define FOR_MPI "intercept_mpi.so"
#define FOR_NCCL "intercept_nccl.so"
#define SEPARATORS " :" /* ld.so has no way to quote them */

/* In the form of argz(3). */
struct preload_list {
    char *data;
    size_t bytes;
};

static infinicclResult_t locate(const char *const *folders, const char *file, char path[PATH_MAX])
{
    do
        snprintf(path, PATH_MAX, "%s/%s", *folders, file);
    while (*++folders && access(path, R_OK) != 0);
    if (access(path, R_OK) != 0)
        return iccl_fail(infinicclNotSupported,
                         "--iccl-intercept needs %s: %m; install InfiniCCL on this node, or in the "
                         "task's container",
                         path);
    if (strpbrk(path, SEPARATORS))
        return iccl_fail(
            infinicclNotSupported,
            "--iccl-intercept cannot preload '%s'; install InfiniCCL in a path without "
            "spaces and colons",
            path);
    return infinicclSuccess;
}

static char *find_entry(struct preload_list list, const char *file)
{
    for (char *entry = NULL; (entry = argz_next(list.data, list.bytes, entry));)
        if (strcmp(basename(entry), file) == 0)
            return entry;
    return NULL;
}

/* Ours goes first, and hands calls on to the user's tools. One that is there keeps its place. */
static infinicclResult_t settle(struct preload_list *list, const char *const *folders,
                                const char *file, bool wanted)
{
    char *entry = find_entry(*list, file), path[PATH_MAX];
    size_t place = entry ? (size_t)(entry - list->data) : 0;
    if (entry)
        argz_delete(&list->data, &list->bytes, entry);
    if (!wanted)
        return infinicclSuccess;
    ICCL_TRY(locate(folders, file, path));
    char *before = place < list->bytes ? list->data + place : NULL;
    return argz_insert(&list->data, &list->bytes, before, path) ? iccl_fail_memory()
                                                                : infinicclSuccess;
}

static infinicclResult_t split(const char *text, struct preload_list *list)
{
    char *copy = strdup(text), *rest;
    bool failed = !copy;
    for (char *from = copy, *entry; !failed && (entry = strtok_r(from, SEPARATORS, &rest));
         from = NULL)
        failed = argz_add(&list->data, &list->bytes, entry);
    free(copy);
    return failed ? iccl_fail_memory() : infinicclSuccess;
}

bool iccl_preload_is_ours(const char *entry)
{
    return strcmp(basename(entry), FOR_MPI) == 0 || strcmp(basename(entry), FOR_NCCL) == 0;
}

infinicclResult_t iccl_preload_compose(int intercept, const char *own, const char *const *folders,
                                       char **preload)
{
    struct preload_list list = {0};
    infinicclResult_t result = split(own ? own : "", &list);
    if (result == infinicclSuccess)
        result = settle(&list, folders, FOR_NCCL, intercept & ICCL_INTERCEPT_NCCL);
    if (result == infinicclSuccess)
        result = settle(&list, folders, FOR_MPI, intercept & ICCL_INTERCEPT_MPI);
    argz_stringify(list.data, list.bytes, ':');
    *preload = result == infinicclSuccess && list.bytes ? list.data : NULL;
    if (!*preload)
        free(list.data);
    return result;
}
