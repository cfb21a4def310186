#include "config.h"

#include "tools/bench/peer.h"

#include <dlfcn.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/module.h"
#include "common/util/text.h"
#include "tools/bench/options.h"
#include "tools/bench/trial.h"

#define LAUNCHER_WORDS_MAX 16

struct iccl_mpi_kind {
    const char *name;
    const char *prefix, *libdir; /* from configure */
    const char *libraries[4];    /* file names to try */
    const char *launchers[3];
    /* Appends the launcher's flags. `oversubscribed` means more ranks than CPUs. */
    const char **(*flags)(const char **word, const char *host, bool oversubscribed);
};

__attribute__((unused)) static const char **ompi_flags(const char **word, const char *host,
                                                       bool oversubscribed)
{
    if (geteuid() == 0)
        *word++ = "--allow-run-as-root";
    *word++ = "--host";
    *word++ = host;
    *word++ = "--map-by";
    *word++ = oversubscribed ? "slot" : "core";
    *word++ = "--bind-to";
    *word++ = oversubscribed ? "none" : "core:overload-allowed";
    if (oversubscribed)
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    return word;
}

__attribute__((unused)) static const char **mpich_flags(const char **word, const char *host,
                                                        bool oversubscribed)
{
    (void)host;
    *word++ = "-launcher";
    *word++ = "fork";
    *word++ = "-hosts";
    *word++ = "localhost"; /* Intel's launcher takes no count here */
    *word++ = "-bind-to";
    *word++ = oversubscribed ? "none" : "core";
    return word;
}

/* Debian adds a suffix to each launcher, and gives MPICH's library a name of its own. */
static const struct iccl_mpi_kind kinds[] = {
#ifdef HAVE_OMPI
    {"ompi",
     OMPI_PREFIX,
     OMPI_LIBDIR,
     {"libmpi.so.40", "libmpi.so"},
     {"mpiexec.openmpi", "mpiexec"},
     ompi_flags},
#endif
#ifdef HAVE_MPICH
    {"mpich",
     MPICH_PREFIX,
     MPICH_LIBDIR,
     {"libmpich.so.12", "libmpi.so.12", "libmpich.so"},
     {"mpiexec.mpich", "mpiexec"},
     mpich_flags},
#endif
    {.name = NULL},
};

const char *iccl_peer_kind(int index)
{
    return kinds[index].name;
}

/* The first of `names` that exists in a folder. */
static void find_file(char path[PATH_MAX], const char *folder, const char *subfolder,
                      const char *const *names)
{
    for (const char *const *name = names; *name; name++) {
        path[0] = '\0';
        iccl_text_append(path, PATH_MAX, "%s%s/%s", folder, subfolder, *name);
        if (access(path, F_OK) == 0)
            return;
    }
    errx(EXIT_FAILURE, "%s%s has neither %s nor %s; check the prefix given to --mpi or configure",
         folder, subfolder, names[0], names[1]);
}

struct iccl_bench_peer iccl_peer_find(const char *spec)
{
    size_t length = strcspn(spec, ":");
    struct iccl_bench_peer peer = {kinds, spec, spec[length] ? spec + length + 1 : NULL, ""};
    char known[64] = "";
    for (; peer.kind->name; peer.kind++) {
        if (strlen(peer.kind->name) == length && strncasecmp(spec, peer.kind->name, length) == 0)
            break;
        iccl_text_append(known, sizeof known, "%s%s", *known ? ", " : "", peer.kind->name);
    }
    if (!peer.kind->name)
        errx(EXIT_USAGE,
             "--mpi: this build has no '%.*s' (it has: %s); configure adds ompi and mpich when it "
             "finds their headers",
             (int)length, spec, *known ? known : "none");
    find_file(peer.library, peer.prefix ? peer.prefix : peer.kind->libdir,
              peer.prefix ? "/lib" : "", peer.kind->libraries);
    return peer;
}

void iccl_peer_open(const struct iccl_bench_peer *peer, struct iccl_side *side,
                    struct iccl_side *plain)
{
    void *library = dlopen(peer->library, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
    iccl_adapter_entry *entry = iccl_module_load("bench", peer->kind->name, ICCL_ADAPTER_OPEN);
    if (!entry)
        errx(EXIT_FAILURE, "%s", dlerror());
    entry(library, side, plain);
}

static void prepend_path(const char *variable, const char *prefix, const char *subfolder)
{
    const char *old = getenv(variable);
    bool keep = old && *old;
    char *value;
    if (asprintf(&value, "%s/%s%s%s", prefix, subfolder, keep ? ":" : "", keep ? old : "") < 0)
        errx(EXIT_FAILURE, "out of memory");
    setenv(variable, value, 1);
    free(value);
}

void iccl_peer_exec(const struct iccl_bench_peer *peer, int ranks, char *const *command)
{
    char launcher[PATH_MAX], count[16], host[32];
    find_file(launcher, peer->prefix ? peer->prefix : peer->kind->prefix, "/bin",
              peer->kind->launchers);
    if (peer->prefix) {
        /* A process has one PMIx and one UCX, and they must be those that this MPI came with. */
        prepend_path("LD_LIBRARY_PATH", peer->prefix, "lib");
        prepend_path("PATH", peer->prefix, "bin");
    }
    cpu_set_t cpus;
    bool oversubscribed = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && ranks > CPU_COUNT(&cpus);
    snprintf(count, sizeof count, "%d", ranks);
    snprintf(host, sizeof host, "localhost:%d", ranks);

    size_t length = 0;
    while (command[length])
        length++;
    const char **words = zeroed(LAUNCHER_WORDS_MAX + length, sizeof *words);
    words[0] = launcher;
    const char **word = peer->kind->flags(words + 1, host, oversubscribed);
    *word++ = "-n";
    *word++ = count;
    memcpy(word, command, length * sizeof *word);
    execv(launcher, (char *const *)words);
    err(EXIT_FAILURE, "cannot run %s", launcher);
}
