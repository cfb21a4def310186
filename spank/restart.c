#include "spank/restart.h"

#include <argz.h>
#include <envz.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spank/request.h"

/* In the form of argz(3). */
struct strings {
    char *data;
    size_t bytes;
};

static struct strings arguments, environment;
static int start_error; /* why those two are not whole; it matters only to a restart */

/* Returns an errno. */
static int read_strings(const char *path, struct strings *strings)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    char *one = NULL;
    size_t capacity = 0;
    int error = 0;
    while (!error && getdelim(&one, &capacity, '\0', file) > 0)
        error = argz_add(&strings->data, &strings->bytes, one);
    if (!error && !feof(file))
        error = errno;
    free(one);
    fclose(file);
    return error;
}

void iccl_restart_remember(void)
{
    start_error = read_strings("/proc/self/environ", &environment);
    if (!start_error)
        start_error = read_strings("/proc/self/cmdline", &arguments);
}

const char *iccl_restart_variable(const char *name)
{
    return envz_get(environment.data, environment.bytes, name);
}

void iccl_restart_set(const char *variable, const char *value)
{
    if (!start_error)
        start_error = envz_add(&environment.data, &environment.bytes, variable, value);
}

static char *argument_at(int index)
{
    char *word = arguments.data;
    while (word && index-- > 0)
        word = argz_next(arguments.data, arguments.bytes, word);
    return word;
}

void iccl_restart_add_option(const char *name, const char *value)
{
    char *option;
    if (start_error)
        return;
    if (asprintf(&option, "--%s%s%s", name, value ? "=" : "", value ? value : "") < 0) {
        start_error = ENOMEM;
        return;
    }
    start_error = argz_insert(&arguments.data, &arguments.bytes, argument_at(1), option);
    free(option);
}

bool iccl_restart_is_possible(void)
{
    if (strcmp(program_invocation_short_name, "sbatch") != 0 || iccl_request_is_set("wrap"))
        return true;
    /* sbatch's getopt has stopped at the script's name. */
    const char *script = argument_at(optind);
    struct stat status;
    return script && stat(script, &status) == 0 && S_ISREG(status.st_mode);
}

static char **to_vector(struct strings strings)
{
    char **vector = calloc(argz_count(strings.data, strings.bytes) + 1, sizeof *vector);
    if (vector)
        argz_extract(strings.data, strings.bytes, vector);
    return vector;
}

/* By the program's real path, since ps would otherwise show it as "exe". */
void iccl_restart(void)
{
    char program[PATH_MAX];
    errno = start_error;
    if (start_error || !realpath("/proc/self/exe", program))
        return;
    char **argv = to_vector(arguments), **envp = to_vector(environment);
    if (argv && envp)
        execve(program, argv, envp);
    int error = errno;
    free(argv);
    free(envp);
    errno = error;
}
