#include "tools/info/site.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define RELEASE(major, minor, micro) (((major)*1000L + (minor)) * 1000 + (micro))
#define NO_CRLF "save plugstack.conf without CRLF, which Slurm takes for part of a path"
#define REBUILD "configure --with-slurm=PREFIX against this Slurm, then make install"

void iccl_site_add_check(json_t *checks, const char *name, bool ok, json_t *detail)
{
    json_array_append_new(checks,
                          json_pack("{ss sb so}", "check", name, "ok", ok, "detail", detail));
}

#define CHECK(name, ok, ...) iccl_site_add_check(checks, name, ok, iccl_info_text(__VA_ARGS__))

/* What a fixed command printed, until the next call. */
static const char *ask(const char *command, bool *succeeded)
{
    static char answer[1 << 16];
    FILE *pipe = popen(command, "re");
    answer[pipe ? fread(answer, 1, sizeof answer - 1, pipe) : 0] = '\0';
    *succeeded = pipe && pclose(pipe) == 0;
    return answer;
}

/* The arguments for "%.*s" of the line in which `at` lies, from there on. */
#define LINE(at) (int)strcspn(at, "\n"), (at)

/* Copies the first number with dots in `text`. */
static void find_release(const char *text, char release[ICCL_RELEASE_MAX])
{
    text += strcspn(text, "0123456789");
    snprintf(release, ICCL_RELEASE_MAX, "%.*s", (int)strspn(text, "0123456789."), text);
}

static long release_number(const char *release)
{
    long number = 0;
    for (int i = 0; i < 3; i++) {
        char *end;
        number = number * 1000 + strtol(release, &end, 10) % 1000;
        release = end + (*end == '.');
    }
    return number;
}

/* Not srun, which a plugin for another release stops. */
static bool check_slurm(struct iccl_site *site, json_t *checks)
{
    bool works;
    const char *answer = ask("sinfo --version 2>&1", &works);
    const char *line = strncmp(answer, "slurm", 5) ? strstr(answer, "\nslurm") : answer;
    if (!works || !line) {
        CHECK("slurm", false,
              "`sinfo --version` says \"%.*s\"; put Slurm's commands in PATH, and set SLURM_CONF "
              "if slurm.conf is not in its usual place",
              LINE(answer));
        return false;
    }
    find_release(line, site->slurm);
    CHECK("slurm", true, "%s", site->slurm);
    return true;
}

/* Slurm's words are "Incompatible Slurm plugin FILE version (21.08.5)". */
static bool find_other_release(const char *answer, char release[ICCL_RELEASE_MAX])
{
    static const char mark[] = "spank_iccl.so version (";
    const char *at = strstr(answer, mark);
    if (at)
        find_release(at + strlen(mark), release);
    return at;
}

/* Returns whether srun works. */
static bool check_plugin(const struct iccl_site *site, json_t *checks)
{
    bool works;
    char other[ICCL_RELEASE_MAX];
    const char *answer = ask("srun --help 2>&1", &works);
    if (find_other_release(answer, other))
        CHECK("plugin", false, "spank_iccl.so was built for Slurm %s, but this is %s; " REBUILD,
              other, site->slurm);
    else if (!works && strstr(answer, "\r"))
        CHECK("plugin", false, "srun does not start; " NO_CRLF);
    else if (!works)
        CHECK("plugin", false, "srun does not start: \"%.*s\"; correct plugstack.conf",
              LINE(answer));
    else if (!strstr(answer, "--iccl-backend"))
        CHECK("plugin", false,
              "srun does not load spank_iccl.so; add 'include " ICCL_PLUGSTACK
              "' to plugstack.conf%s. If it is there, " NO_CRLF,
              strstr(ICCL_BUILT, "slurm=no") ? ", but first " REBUILD : "");
    else if (getenv("SLURM_ICCL_PLUGIN_EXPECTED")) /* the plugin on a node takes this away */
        CHECK("plugin", false,
              "slurmd does not load spank_iccl.so; add 'include " ICCL_PLUGSTACK
              "' to the node's plugstack.conf");
    else
        CHECK("plugin", true, "srun has the --iccl options");
    return works;
}

/* Returns the major release of PMIx that the plugin is for: 0 if unknown, -1 with no plugin. */
static long check_pmix_plugin(json_t *checks)
{
    bool works;
    const char *answer = ask("srun --mpi=list 2>&1", &works), *versioned = NULL;
    for (const char *at = answer; (at = strstr(at, "pmix_v")); at++)
        versioned = versioned ? "" : at + strlen("pmix_v");
    if (!works || !strstr(answer, "pmix")) {
        CHECK("pmix plugin", false,
              "`srun --mpi=list` has no pmix; install Slurm's pmix plugin, or build Slurm "
              "--with-pmix. Until then, jobs need --mpi=pmi2");
        return -1;
    }
    CHECK("pmix plugin", true, "`srun --mpi=list` has pmix");
    return versioned ? strtol(versioned, NULL, 10) : 0;
}

static const char *remedy_for_pair(long slurm, long pmix)
{
    if (pmix >= RELEASE(6, 0, 0) && slurm < RELEASE(25, 5, 2))
        return "do not work together; use Slurm 25.05.2 or later, or an older PMIx";
    if (pmix >= RELEASE(5, 0, 8) && pmix <= RELEASE(5, 0, 9) && slurm < RELEASE(25, 11, 2))
        return "hang when a task connects; use Slurm 25.11.2 or later, or PMIx 5.0.7";
    return NULL;
}

/* A server tells its tasks its release. Elsewhere our own libpmix is most likely Slurm's too. */
static void check_pair(struct iccl_site *site, long major, json_t *checks)
{
    const char *served = getenv("PMIX_VERSION"), *(*ours)(void);
    *(void **)&ours = dlsym(RTLD_DEFAULT, "PMIx_Get_version");
    find_release(served ? served : ours ? ours() : "", site->pmix);
    if (!ours)
        CHECK("pmix", false,
              "libinfiniccl was built without PMIx; install its headers and configure --with-pmix");
    if (!*site->pmix || (!served && major && strtol(site->pmix, NULL, 10) != major)) {
        CHECK("pair", true, "not known: run this under `srun --iccl` to see Slurm's own PMIx");
        return;
    }
    const char *remedy = remedy_for_pair(release_number(site->slurm), release_number(site->pmix));
    site->pmix_may_hang = remedy;
    CHECK("pair", !remedy, "Slurm %s and PMIx %s %s", site->slurm, site->pmix,
          remedy ? remedy : "are not a known bad pair");
}

void iccl_site_examine(struct iccl_site *site, json_t *checks)
{
    *site = (struct iccl_site){0};
    if (!check_slurm(site, checks) || !check_plugin(site, checks))
        return;
    long major = check_pmix_plugin(checks);
    if (major >= 0)
        check_pair(site, major, checks);
}
