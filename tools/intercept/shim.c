#include "tools/intercept/shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/module.h"

static infinicclResult_t begin_nothing(const char *name, size_t bytes)
{
    (void)name, (void)bytes;
    return infinicclSuccess;
}

static infinicclResult_t end_nothing(void)
{
    return infinicclSuccess;
}

infinicclResult_t (*iccl_shim_begin)(const char *name, size_t bytes) = begin_nothing;
infinicclResult_t (*iccl_shim_end)(void) = end_nothing;

static Dl_info describe_self(void)
{
    Dl_info self = {.dli_fname = ""};
    dladdr(end_nothing, &self);
    return self;
}

/* Beside us in a build tree, and one folder up when installed. */
static void *open_installed(void)
{
    char folder[PATH_MAX], path[PATH_MAX + NAME_MAX];
    if (!realpath(describe_self().dli_fname, folder))
        return dlopen(ICCL_SONAME, RTLD_NOW);
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/" ICCL_SONAME, folder);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s/../" ICCL_SONAME, folder);
    return dlopen(path, RTLD_NOW);
}

void *iccl_shim_load(void)
{
    void *library = dlopen(ICCL_SONAME, RTLD_NOW | RTLD_NOLOAD);
    if (!library && !(library = open_installed()))
        return NULL;
    void *begin = dlsym(library, "infinicclRangeBegin");
    void *end = begin ? dlsym(library, "infinicclRangeEnd") : NULL;
    if (!end)
        return NULL;
    iccl_shim_begin = begin;
    iccl_shim_end = end;
    return library;
}

struct search {
    int skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (search->skip--)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

void *iccl_shim_locate(const char *symbol, int flags)
{
    /* One at a time, as dlopen must not be called inside the iteration. The program is 0. */
    for (int index = 1;; index++) {
        struct search search = {.skip = index};
        if (!dl_iterate_phdr(copy_path, &search))
            return NULL;
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        Dl_info owner;
        bool found =
            dladdr(dlsym(object, symbol), &owner) && owner.dli_fbase != describe_self().dli_fbase;
        void *library = found ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD | flags) : NULL;
        dlclose(object);
        if (library)
            return library;
    }
}

void *iccl_shim_next(void *library, const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next || !library ? next : dlsym(library, name);
}

/* From one address in the span to all of the segment that holds it. */
static int widen(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct iccl_shim_span *span = argument;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && span->start - start < segment->p_memsz) {
            *span = (struct iccl_shim_span){start, segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

struct iccl_shim_span iccl_shim_span_of(const void *address)
{
    struct iccl_shim_span span = {(uintptr_t)address, 0};
    dl_iterate_phdr(widen, &span);
    return span;
}
