#include "common/settings/torch.h"

#include <argz.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "intercept_torch"

static bool locate(const char *const *folders, char path[PATH_MAX])
{
    for (; *folders; folders++) {
        snprintf(path, PATH_MAX, "%s/" FOLDER, *folders);
        if (!strchr(path, ':') && access(path, R_OK | X_OK) == 0)
            return true;
    }
    return false;
}

infinicclResult_t iccl_torch_compose_path(bool wanted, const char *own, const char *const *folders,
                                          char **path)
{
    char *copy = own ? strdup(own) : NULL, *list = NULL, ours[PATH_MAX];
    size_t bytes = 0;
    bool failed = own && !copy;
    wanted = wanted && locate(folders, ours);
    /* To Python an empty entry is the current folder, but an empty variable has no entry. */
    for (char *rest = wanted && copy && !*copy ? NULL : copy; rest && !failed;) {
        const char *entry = strsep(&rest, ":");
        if (strcmp(basename(entry), FOLDER) != 0)
            failed = argz_add(&list, &bytes, entry);
    }
    free(copy);
    if (failed || (wanted && argz_add(&list, &bytes, ours))) {
        free(list);
        return iccl_fail_memory();
    }
    argz_stringify(list, bytes, ':');
    *path = list;
    return infinicclSuccess;
}

/* It is not overridden, since people set it to keep a broken extension from failing the import. */
const char *iccl_torch_autoload_warning(const char *value)
{
    if (!value || strcmp(value, "1") == 0)
        return NULL;
    return "--iccl-intercept=torch: " ICCL_TORCH_AUTOLOAD " keeps PyTorch from loading infiniccl, "
           "so the job runs on PyTorch's own backends; unset it";
}
