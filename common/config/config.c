#include "common/config/config.h"

#include <string.h>

bool iccl_config_prepends(const char *variable)
{
    return strcmp(variable, "PATH") == 0 || strcmp(variable, "LD_LIBRARY_PATH") == 0 ||
           strcmp(variable, "CPATH") == 0 || strcmp(variable, "LIBRARY_PATH") == 0;
}

bool iccl_config_is_mca(const char *flag)
{
    return strcmp(flag, "--mca") == 0 || strcmp(flag, "-mca") == 0;
}

bool iccl_config_is_export(const char *flag)
{
    return strcmp(flag, "-x") == 0;
}

struct iccl_pair *iccl_pairs_find(const struct iccl_pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    return NULL;
}
