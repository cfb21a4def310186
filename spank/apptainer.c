#include "spank/apptainer.h"

#include <argz.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/preload.h"
#include "common/settings/settings.h"
#include "common/settings/task.h"
#include "common/util/module.h"
#include "common/util/text.h"
#include "spank/variables.h"

#define LIBRARY_FOLDER "/.singularity.d/libs/" /* where CONTAINLIBS appear */

/* Apptainer reads Singularity's name for a variable too, unless its own is set. */
#define NAME(spank, rest) name_in_use(spank, "APPTAINER" rest, "SINGULARITY" rest)

static const char *name_in_use(spank_t spank, const char *name, const char *older)
{
    return !iccl_variable_get(spank, name) && iccl_variable_get(spank, older) ? older : name;
}

/* Apptainer reads a path as CSV, and a colon in it as the start of another. */
static bool is_plain(const char *path)
{
    return !strpbrk(path, ",:\"");
}

/* Two of one name would stop the container. */
static infinicclResult_t add_library(spank_t spank, const char *path)
{
    const char *name = NAME(spank, "_CONTAINLIBS"), *list = iccl_variable_get(spank, name);
    char *longer;
    if (!is_plain(path) || (list && strstr(list, strrchr(path, '/'))))
        return infinicclSuccess;
    if (asprintf(&longer, "%s%s%s", path, list && *list ? "," : "", list ? list : "") < 0)
        return iccl_fail_memory();
    infinicclResult_t result = iccl_variable_set(spank, name, longer);
    free(longer);
    return result;
}

static void pack(spank_t spank, FILE *packed, const char *name)
{
    const char *value = iccl_variable_get(spank, name);
    if (value)
        iccl_task_pack(packed, name, value);
}

/* For a user whose --env-file replaces ours. Under their own names they would hide later values. */
static infinicclResult_t export_packed(spank_t spank)
{
    static const char *const names[] = {"RANK",        "WORLD_SIZE",       "LOCAL_RANK",
                                        "MASTER_ADDR", "LOCAL_WORLD_SIZE", "MASTER_PORT",
                                        "ICCL_SECRET", ICCL_NODE_ADDRESS,  "SLURMD_NODENAME"};
    char *text = NULL;
    size_t bytes;
    FILE *packed = open_memstream(&text, &bytes);
    if (!packed)
        return iccl_fail_memory();
    for (size_t i = 0; i < ICCL_LENGTH(names); i++)
        pack(spank, packed, names[i]);
    for (size_t i = 0; i < iccl_setting_count; i++)
        pack(spank, packed, iccl_setting_table[i].variable);
    infinicclResult_t result = fclose(packed) ? iccl_fail_memory() : infinicclSuccess;
    if (result == infinicclSuccess)
        result = iccl_variable_set_default(spank, "APPTAINERENV_" ICCL_TASK_VARIABLES, text);
    if (result == infinicclSuccess)
        result = iccl_variable_set_default(spank, "SINGULARITYENV_" ICCL_TASK_VARIABLES, text);
    free(text);
    return result;
}

/* All that a preloaded library loads lies beside it, or once installed, one folder up. */
static infinicclResult_t add_libraries(spank_t spank, const char *preloaded)
{
    char folder[PATH_MAX], pattern[PATH_MAX + 128];
    glob_t found;
    if (!realpath(preloaded, folder))
        return infinicclSuccess;
    *strrchr(folder, '/') = '\0';
    snprintf(pattern, sizeof pattern, "%s/{{intercept,route,mpi}_*.so,{,../}" ICCL_SONAME "}",
             folder);
    infinicclResult_t result = infinicclSuccess;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && result == infinicclSuccess; i++)
            result = add_library(spank, found.gl_pathv[i]);
    globfree(&found);
    return result;
}

/* Ours are at another path inside. What the user preloads there, or else here, follows. */
static infinicclResult_t export_preload(spank_t spank)
{
    const char *outside = iccl_variable_get(spank, ICCL_PRELOAD);
    const char *name = NAME(spank, "ENV_" ICCL_PRELOAD), *own = iccl_variable_get(spank, name);
    char *entries = NULL, *rest = NULL, *inside, ours[256] = "";
    size_t bytes = 0;
    if (outside && argz_create_sep(outside, ':', &entries, &bytes))
        return iccl_fail_memory();
    infinicclResult_t result = iccl_preload_compose(0, own ? own : outside, NULL, &rest);
    for (char *entry = NULL;
         result == infinicclSuccess && (entry = argz_next(entries, bytes, entry));) {
        if (!iccl_preload_is_ours(entry))
            continue;
        iccl_text_append(ours, sizeof ours, "%s" LIBRARY_FOLDER "%s", *ours ? ":" : "",
                         basename(entry));
        result = add_libraries(spank, entry);
    }
    free(entries);
    if (result == infinicclSuccess && *ours) {
        if (asprintf(&inside, "%s%s%s", ours, rest ? ":" : "", rest ? rest : "") < 0) {
            free(rest);
            return iccl_fail_memory();
        }
        result = (own ? iccl_variable_set : iccl_variable_set_default)(spank, name, inside);
        free(inside);
    }
    free(rest);
    return result;
}

/*
 * Python reads it before the library can unpack anything. PYTHONPATH is never passed like this,
 * since it would replace the image's.
 */
static infinicclResult_t export_intercept(spank_t spank)
{
    const char *value = iccl_variable_get(spank, "ICCL_INTERCEPT");
    int intercept = 0;
    if (value && *value)
        ICCL_TRY(iccl_settings_parse_intercept(value, &intercept));
    if (!(intercept & ICCL_INTERCEPT_TORCH))
        return infinicclSuccess;
    return iccl_variable_set_default(spank, NAME(spank, "ENV_ICCL_INTERCEPT"), value);
}

infinicclResult_t iccl_apptainer_export(spank_t spank, const char *const *folders, bool has_ranks)
{
    if (has_ranks)
        ICCL_TRY(export_packed(spank));
    ICCL_TRY(export_preload(spank));
    ICCL_TRY(export_intercept(spank));
    for (; *folders; folders++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/apptainer.env", *folders);
        /* The user's own stays alone, since only Apptainer 1.4 takes several. */
        if (is_plain(path) && access(path, R_OK) == 0)
            return iccl_variable_set_default(spank, NAME(spank, "_ENV_FILE"), path);
    }
    return infinicclSuccess;
}
