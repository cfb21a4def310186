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
#include "common/util/module.h"
#include "common/util/text.h"
#include "spank/variables.h"

#define INSIDE "APPTAINERENV_"
#define LIBRARIES "APPTAINER_CONTAINLIBS"
#define LIBRARY_FOLDER "/.singularity.d/libs/" /* where those appear */

/* Apptainer reads such a list as CSV. */
static infinicclResult_t add_to_list(spank_t spank, const char *name, const char *path)
{
    const char *list = iccl_variable_get(spank, name);
    char *longer;
    if (strpbrk(path, ",:\"") || (list && strstr(list, path)))
        return infinicclSuccess;
    if (asprintf(&longer, "%s%s%s", path, list && *list ? "," : "", list ? list : "") < 0)
        return iccl_fail_memory();
    infinicclResult_t result = iccl_variable_set(spank, name, longer);
    free(longer);
    return result;
}

/* Apptainer has a shell expand the value. */
static infinicclResult_t copy_inside(spank_t spank, const char *name)
{
    const char *value = iccl_variable_get(spank, name);
    char inside[128], escaped[2 * ICCL_SETTING_VALUE_MAX], *end = escaped;
    if (!value || strlen(value) >= ICCL_SETTING_VALUE_MAX)
        return infinicclSuccess;
    for (; *value; *end++ = *value++)
        if (strchr("$`\\", *value))
            *end++ = '\\';
    *end = '\0';
    snprintf(inside, sizeof inside, INSIDE "%s", name);
    return iccl_variable_lend(spank, inside, escaped);
}

/* For a user whose --env-file replaces ours. PMIx's would mislead the ranks of an mpirun. */
static infinicclResult_t copy_variables(spank_t spank)
{
    static const char *const names[] = {"RANK",        "WORLD_SIZE",       "LOCAL_RANK",
                                        "MASTER_ADDR", "LOCAL_WORLD_SIZE", "MASTER_PORT",
                                        "ICCL_SECRET", ICCL_NODE_ADDRESS,  "SLURMD_NODENAME"};
    for (size_t i = 0; i < ICCL_LENGTH(names); i++)
        ICCL_TRY(copy_inside(spank, names[i]));
    for (size_t i = 0; i < iccl_setting_count; i++)
        ICCL_TRY(copy_inside(spank, iccl_setting_table[i].variable));
    return infinicclSuccess;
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
            result = add_to_list(spank, LIBRARIES, found.gl_pathv[i]);
    globfree(&found);
    return result;
}

/* Ours are at another path inside. What the user preloads there, or else here, follows. */
static infinicclResult_t export_preload(spank_t spank)
{
    const char *outside = iccl_variable_get(spank, ICCL_PRELOAD);
    const char *own = iccl_variable_get(spank, INSIDE ICCL_PRELOAD);
    char *entries = NULL, *rest = NULL, *inside, ours[256] = "";
    size_t bytes = 0;
    if (outside && argz_create_sep(outside, ':', &entries, &bytes))
        return iccl_fail_memory();
    infinicclResult_t result = iccl_preload_compose("none", own ? own : outside, NULL, &rest);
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
        result = (own ? iccl_variable_set : iccl_variable_lend)(spank, INSIDE ICCL_PRELOAD, inside);
        free(inside);
    }
    free(rest);
    return result;
}

infinicclResult_t iccl_apptainer_export(spank_t spank, const char *const *folders, bool has_ranks)
{
    if (has_ranks)
        ICCL_TRY(copy_variables(spank));
    ICCL_TRY(export_preload(spank));
    for (; *folders; folders++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/apptainer.env", *folders);
        if (access(path, R_OK) == 0)
            return add_to_list(spank, "APPTAINER_ENV_FILE", path);
    }
    return infinicclSuccess;
}
