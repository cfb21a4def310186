/* Our modules, which lie in infiniccl/ beside libinfiniccl, or in its folder in a build tree. */
#ifndef ICCL_UTIL_MODULE_H
#define ICCL_UTIL_MODULE_H

#define ICCL_SONAME "libinfiniccl.so.0"

/*
 * Loads KIND_NAME.so and returns its `symbol`; after NULL, dlerror() says why.
 * The process must have loaded libinfiniccl.
 */
void *iccl_module_load(const char *kind, const char *name, const char *symbol);
void iccl_module_unload(const void *symbol);

#endif
