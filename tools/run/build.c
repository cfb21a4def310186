/* --build: a CMake or autotools project goes from <dir> to <dir>/build/<type>. */
#include <ctype.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include "common/config/plan.h"
#include "tools/common/process.h"
#include "tools/run/job.h"

/* These carry two paths through the expansion on the node. */
#define SOURCE "ICCL_SOURCE_DIR"
#define PREFIX "ICCL_INSTALL_DIR"

static const char *flags_of(const struct iccl_profile *profile)
{
    return profile->cmake_flags ? profile->cmake_flags : "";
}

bool build_is_due(const struct job *job, size_t node)
{
    const struct iccl_config_node *nodes = job->config.nodes;
    const struct iccl_profile *profile = nodes[node].profile;
    if (!profile->dir)
        must(iccl_source_fail(&job->config.source, nodes[node].line,
                              "--build needs the project's folder in common_dir or dir"));
    for (size_t i = 0; i < node; i++) {
        const struct iccl_profile *earlier = nodes[i].profile;
        if (strcmp(earlier->type, profile->type) != 0 || strcmp(earlier->dir, profile->dir) != 0)
            continue;
        if (strcmp(flags_of(earlier), flags_of(profile)) != 0)
            must(iccl_source_fail(&job->config.source, nodes[node].line,
                                  "this node shares build/%.60s with line %d but has other "
                                  "cmake_flags; give it a type of its own",
                                  profile->type, nodes[i].line));
        return false;
    }
    return true;
}

static char *path_rule(const struct job *job, const char *path)
{
    struct draft draft;
    iccl_plan_write_path(draft_open(&draft), path, job->here);
    return draft_close(&draft);
}

void build_add_command(struct word_list *words, const struct job *job, size_t node)
{
    const struct iccl_profile *profile = job->config.nodes[node].profile;
    words_add(words, "%s", job->self);
    words_add(words, "--build-task");
    task_add_rules(words, job, profile);
    words_add(words, SOURCE "=%s", path_rule(job, profile->dir));
    words_add(words, PREFIX "=%s/install/%s",
              path_rule(job, profile->install_dir ? profile->install_dir : profile->dir),
              profile->type);
    words_add(words, "--");
    words_add(words, " %s", flags_of(profile)); /* mpirun drops an empty word */
}

struct project {
    const char *source, *build, *prefix;
    struct word_list flags;
    char *jobs; /* -jN */
};

static bool has(const char *folder, const char *file)
{
    return access(lasting_text("%s/%s", folder, file), F_OK) == 0;
}

static void run(char *const *command)
{
    words_print(stdout, command);
    int status = process_run(command, NULL);
    if (status)
        errx(status, "%s failed", command[0]);
}

static struct word_list split_flags(const char *text)
{
    wordexp_t split;
    struct word_list flags = {0};
    if (wordexp(text, &split, WRDE_NOCMD) != 0)
        errx(EXIT_FAILURE,
             "cmake_flags has a command, an open quote, or one of |&;<>(){} outside quotes:%s",
             text);
    words_add_all(&flags, split.we_wordv);
    wordfree(&split);
    return flags;
}

static void build_with_cmake(const struct project *project)
{
    struct word_list command = {0};
    words_add_all(&command, (char *[]){"cmake", "-S", (char *)project->source, "-B", ".", NULL});
    words_add(&command, "-DCMAKE_INSTALL_PREFIX=%s", project->prefix);
    words_add_all(&command, project->flags.items);
    run(command.items);
    run((char *[]){"cmake", "--build", ".", project->jobs, NULL});
}

/* -DWITH_X=ON becomes --with-x. What is not CMake's goes to configure as it is. */
static void add_configure_flag(struct word_list *command, const char *flag)
{
    static const char *const on[] = {"ON", "1", "YES", "TRUE", "Y"};
    const char *value = strchr(flag, '=');
    if (strncmp(flag, "-D", 2) != 0) {
        words_add(command, "%s", flag);
    } else if (strncmp(flag, "-DWITH_", strlen("-DWITH_")) != 0 || !value) {
        warnx("%s of cmake_flags is ignored, since the project uses configure", flag);
    } else {
        bool with = false;
        for (size_t i = 0; i < ICCL_LENGTH(on); i++)
            with |= strcasecmp(value + 1, on[i]) == 0;
        flag += strlen("-DWITH_");
        char *name = lasting_text("%.*s", (int)strcspn(flag, ":="), flag);
        for (char *at = name; *at; at++)
            *at = *at == '_' ? '-' : (char)tolower((unsigned char)*at);
        words_add(command, "--%s-%s", with ? "with" : "without", name);
    }
}

static void build_with_autotools(const struct project *project)
{
    struct word_list command = {0};
    if (!has(project->source, "configure"))
        run((char *[]){"autoreconf", "-i", (char *)project->source, NULL});
    /* From build/<type> by a relative path if we can, since automake refuses one with a space. */
    struct stat source, above;
    bool near = stat(project->source, &source) == 0 && stat("../..", &above) == 0 &&
                source.st_dev == above.st_dev && source.st_ino == above.st_ino;
    words_add(&command, "%s/configure", near ? "../.." : project->source);
    words_add(&command, "--prefix=%s", project->prefix);
    for (size_t i = 0; i < project->flags.count; i++)
        add_configure_flag(&command, project->flags.items[i]);
    run(command.items);
    run((char *[]){"make", project->jobs, NULL});
    if (has(project->source, "lib/libinfiniccl.map")) /* our own tree */
        run((char *[]){"make", "install", NULL});
}

/* The project finds the library that was built for this type, or else the one beside icclrun. */
static void offer_library(const char *prefix)
{
    const char *library = has(prefix, "lib/pkgconfig/infiniccl.pc")
                              ? prefix
                              : dirname(dirname(process_own_program()));
    setenv("INFINICCL_INSTALL", library, 0);
    task_apply_rules((char *[]){"CMAKE_PREFIX_PATH+$INFINICCL_INSTALL",
                                "PKG_CONFIG_PATH+$INFINICCL_INSTALL/lib/pkgconfig", "--", "",
                                NULL});
}

int build_here(char **arguments)
{
    const char *flags = *task_apply_rules(arguments);
    struct project project = {getenv(SOURCE), getenv(ICCL_BUILD_DIR), getenv(PREFIX),
                              split_flags(flags), NULL};
    if (!project.source || !project.build || !project.prefix)
        errx(EXIT_USAGE, "--build-task is for icclrun alone");
    bool cmake = has(project.source, "CMakeLists.txt");
    if (!cmake && !has(project.source, "configure") && !has(project.source, "configure.ac"))
        errx(EXIT_FAILURE, "%s has no CMakeLists.txt, configure or configure.ac", project.source);
    project.jobs = lasting_text("-j%d", process_cpu_count());
    offer_library(project.prefix);
    run((char *[]){"mkdir", "-p", "--", (char *)project.build, NULL});
    if (chdir(project.build) != 0)
        err(EXIT_FAILURE, "cannot enter %s", project.build);
    (cmake ? build_with_cmake : build_with_autotools)(&project);
    return EXIT_SUCCESS;
}
