#include "config.h"

#include "common/util/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

void *iccl_module_load(const char *kind, const char *name, const char *symbol)
{
    void *library = dlopen(ICCL_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    char folder[PATH_MAX] = "", path[PATH_MAX + NAME_MAX];
    if (library) {
        dlinfo(library, RTLD_DI_ORIGIN, folder);
        dlclose(library);
    }
    snprintf(path, sizeof path, "%s/%s_%s.so", folder, kind, name);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s/" PACKAGE "/%s_%s.so", folder, kind, name);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return module ? dlsym(module, symbol) : NULL;
}

void iccl_module_unload(const void *symbol)
{
    Dl_info info;
    void *module = dladdr(symbol, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* Once for this handle, and once for the load. */
    for (int i = 0; module && i < 2; i++)
        dlclose(module);
}
