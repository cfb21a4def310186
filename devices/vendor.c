#include "devices/vendor.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "common/util/thread.h"
#include "devices/signals.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Written once, under the lock. */
static struct load_attempt {
    bool made;
    bool is_too_new; /* the one in `reason`, for the driver */
    char *path;
    struct iccl_device *device; /* NULL if the runtime does not load or work */
    char reason[ICCL_MESSAGE_MAX / 2];
} attempts[ICCL_DEVICES];

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static bool is_named(const struct iccl_vendor *vendor)
{
    for (const char *const *name = vendor->variables; *name; name++)
        if (variable(*name))
            return true;
    return false;
}

static bool exists(const char *pattern)
{
    glob_t found;
    if (!pattern || glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return false;
    globfree(&found);
    return true;
}

static const char *find_node(const struct iccl_vendor *vendor)
{
    for (const char *const *node = vendor->nodes; *node; node++)
        if (exists(*node))
            return exists(vendor->rival_node) ? NULL : *node;
    return NULL;
}

/* HIP's compiler stays, since LLVM aborts the process if that is loaded a second time. */
static void unload(void *library)
{
    Dl_info compiler;
    if (dladdr(dlsym(library, "amd_comgr_get_version"), &compiler))
        dlopen(compiler.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    dlclose(library);
}

static bool try_file(const struct iccl_vendor *vendor, const char *file, int flags,
                     struct load_attempt *attempt)
{
    struct link_map *map;
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL | flags);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        const char *error = dlerror();
        if (*file == '/' && !*attempt->reason)
            snprintf(attempt->reason, sizeof attempt->reason, "%s", error);
        return false;
    }
    if (vendor->recognise && !vendor->recognise(library, map->l_name)) {
        if (!*attempt->reason)
            snprintf(attempt->reason, sizeof attempt->reason, "%s is another vendor's",
                     map->l_name);
        unload(library); /* or it would later pass for the program's own copy */
        return false;
    }
    const infinicclResult_t result = vendor->open(vendor, library, &attempt->device);
    attempt->path = map->l_name;
    if (result == infinicclSuccess)
        return true;
    if (!attempt->is_too_new)
        snprintf(attempt->reason, sizeof attempt->reason, "%s: %s", map->l_name,
                 iccl_error_message());
    /* An older one may do, unless the program has this one. */
    if (result != infinicclNotSupported || flags & RTLD_NOLOAD)
        return true;
    attempt->is_too_new = true;
    unload(library);
    return false;
}

static bool try_names(const struct iccl_vendor *vendor, int flags, struct load_attempt *attempt)
{
    for (const char *const *name = vendor->libraries; *name; name++)
        if (try_file(vendor, *name, flags, attempt))
            return true;
    return false;
}

static bool try_root(const struct iccl_vendor *vendor, const char *root,
                     struct load_attempt *attempt)
{
    static const char *const folders[] = {"lib64", "lib", "hip/lib"};
    for (const char *const *name = vendor->libraries; root && *name; name++) {
        for (size_t i = 0; i < ICCL_LENGTH(folders); i++) {
            char file[PATH_MAX];
            snprintf(file, sizeof file, "%s/%s/%s", root, folders[i], *name);
            if (access(file, F_OK) == 0 && try_file(vendor, file, 0, attempt))
                return true;
        }
    }
    return false;
}

/* Vendors share variables, so one that is set is no reason to load what lies elsewhere. */
static bool looks_further(const struct iccl_vendor *vendor)
{
    return !is_named(vendor) || find_node(vendor);
}

/* The program's own copy comes first: its streams and pointers may mean nothing to another. */
static bool search(const struct iccl_vendor *vendor, struct load_attempt *attempt)
{
    if (try_names(vendor, RTLD_NOLOAD, attempt))
        return true;
    for (const char *const *name = vendor->variables; *name; name++)
        if (try_root(vendor, variable(*name), attempt))
            return true;
    return looks_further(vendor) &&
           (try_names(vendor, 0, attempt) || try_root(vendor, vendor->usual_root, attempt));
}

static void explain_search(const struct iccl_vendor *vendor, struct load_attempt *attempt)
{
    char text[sizeof attempt->reason] = "";
    for (const char *const *name = vendor->libraries; *name; name++)
        iccl_text_append(text, sizeof text, "%s%s", *text ? " or " : "no usable ", *name);
    for (const char *const *name = vendor->variables; *name; name++)
        if (variable(*name))
            iccl_text_append(text, sizeof text, ", in %s=%s", *name, variable(*name));
    if (looks_further(vendor))
        iccl_text_append(text, sizeof text, ", in the library path or in %s", vendor->usual_root);
    if (*attempt->reason)
        iccl_text_append(text, sizeof text, " (%s)", attempt->reason);
    iccl_text_append(text, sizeof text, "; set %s to the SDK's folder", vendor->variables[0]);
    memcpy(attempt->reason, text, sizeof text);
}

/* Whether the variables that hide devices name one. An empty list, or -1, hides all on purpose. */
static bool is_granted(const struct iccl_vendor *vendor)
{
    bool any = false;
    for (const char *const *name = vendor->visible; *name; name++) {
        const char *list = getenv(*name);
        if (list && (!*list || *list == '-' || strcmp(list, "NoDevFiles") == 0))
            return false;
        any |= list != NULL;
    }
    return any;
}

static void explain_no_device(const struct iccl_vendor *vendor, struct load_attempt *attempt)
{
    char *text = attempt->reason;
    int lists = 0;
    snprintf(text, sizeof attempt->reason, "%s sees no device", attempt->path);
    for (const char *const *name = vendor->visible; is_granted(vendor) && *name; name++)
        if (getenv(*name))
            iccl_text_append(text, sizeof attempt->reason, "%s %s=%.40s",
                             lists++ ? " and" : ", though it was granted one by", *name,
                             getenv(*name));
    iccl_text_append(text, sizeof attempt->reason, "; %s",
                     lists > 1 ? "one list may count within the other, so unset all but the first"
                     : lists   ? "check that list against the GPUs that the task may use"
                               : "under Slurm, ask for one with --gpus-per-node");
}

static void load(const struct iccl_vendor *vendor, struct load_attempt *attempt)
{
    static char roots[ICCL_DEVICES][PATH_MAX];
    if (!search(vendor, attempt) && !attempt->is_too_new)
        explain_search(vendor, attempt);
    if (attempt->device) {
        const char *slash = strrchr(attempt->path, '/');
        snprintf(roots[vendor->id], PATH_MAX, "%.*s", slash ? (int)(slash - attempt->path) : 0,
                 attempt->path);
        attempt->device->id = vendor->id;
        attempt->device->root = roots[vendor->id];
        iccl_device_guard_signals(attempt->device);
        explain_no_device(vendor, attempt);
    }
}

static const struct load_attempt *attempt_once(const struct iccl_vendor *vendor)
{
    struct load_attempt *attempt = &attempts[vendor->id];
    pthread_mutex_lock(&lock);
    if (!attempt->made) {
        struct iccl_signal_guard guard;
        iccl_signals_block(&guard);
        load(vendor, attempt);
        iccl_signals_restore(&guard);
    }
    attempt->made = true;
    pthread_mutex_unlock(&lock);
    return attempt;
}

infinicclResult_t iccl_vendor_open(const struct iccl_vendor *vendor,
                                   const struct iccl_device **device)
{
    const struct load_attempt *attempt = attempt_once(vendor);
    if (attempt->device && attempt->device->count) {
        *device = attempt->device;
        return infinicclSuccess;
    }
    const char *name = iccl_device_names[vendor->id];
    if (attempt->device || find_node(vendor))
        return iccl_fail(infinicclSystemError, "no %s device: %s", name, attempt->reason);
    return iccl_fail(infinicclSystemError, "no %s device: its driver's %s is missing, and %s", name,
                     vendor->nodes[0], attempt->reason);
}

const struct iccl_device *iccl_vendor_detect(const struct iccl_vendor *const *vendors, size_t count)
{
    const struct load_attempt *broken = NULL;
    const char *evidence = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *node = find_node(vendors[i]);
        if (!node && !is_named(vendors[i]))
            continue;
        const struct load_attempt *attempt = attempt_once(vendors[i]);
        if (attempt->device && attempt->device->count)
            return attempt->device;
        if (attempt->device ? is_granted(vendors[i]) : node != NULL) {
            broken = attempt;
            evidence = node ? node : "a GPU runtime";
        }
    }
    if (broken)
        iccl_log(ICCL_LOG_WARN,
                 "this node has %s, but only host memory will work: %s. If that is meant, use "
                 "--iccl-device=cpu",
                 evidence, broken->reason);
    return &iccl_cpu;
}

infinicclResult_t iccl_vendor_bind(void *library, const char *prefix, const char *name,
                                   void *function)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    void *address = dlsym(library, symbol);
    memcpy(function, &address, sizeof address);
    return address ? infinicclSuccess : iccl_fail(infinicclSystemError, "it lacks %s", symbol);
}

infinicclResult_t iccl_vendor_bus_id(const char *text, char id[ICCL_BUS_ID_MAX])
{
    unsigned domain, bus, slot, function;
    if (sscanf(text, "%x:%x:%x.%x", &domain, &bus, &slot, &function) != 4)
        return iccl_fail(infinicclUnhandledError, "the runtime gives '%s' as a PCI address", text);
    snprintf(id, ICCL_BUS_ID_MAX, "%04x:%02x:%02x.%x", domain & 0xfffffff, bus & 0xff, slot & 0xff,
             function & 0xf);
    return infinicclSuccess;
}
