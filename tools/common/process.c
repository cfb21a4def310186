#include "tools/common/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/common/exit.h"
#include "tools/common/heap.h"

static char *resolve(const char *path, const char *what)
{
    char *found = lasting_block(PATH_MAX);
    if (!realpath(path, found))
        err(EXIT_FAILURE, "cannot find %s", what);
    return found;
}

char *process_own_program(void)
{
    return resolve("/proc/self/exe", "its own program");
}

char *process_current_folder(void)
{
    return resolve(".", "the current folder");
}

int process_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static bool starts_with(const char *text, const char *start)
{
    return start && strncmp(text, start, strlen(start)) == 0;
}

void process_forget_variables(const char *const *starts, const char *kept)
{
    for (char **entry = environ; *entry;) {
        const char *const *start = starts;
        while (*start && !starts_with(*entry, *start))
            start++;
        char *name = *start && !starts_with(*entry, kept) && strchr(*entry, '=')
                         ? strndup(*entry, strcspn(*entry, "="))
                         : NULL;
        /* unsetenv moves the entries. */
        entry = name && unsetenv(name) == 0 ? environ : entry + 1;
        free(name);
    }
}

const char *process_find_in_path(const char *const *names)
{
    const char *path = getenv("PATH");
    for (char *rest = lasting_text("%s", path ? path : ""); rest;) {
        const char *folder = strsep(&rest, ":");
        for (const char *const *name = names; *name; name++)
            if (access(lasting_text("%s/%s", folder, *name), X_OK) == 0)
                return *name;
    }
    return NULL;
}

void process_drop_input(void)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
}

void process_exec(char *const *items)
{
    fflush(stdout);
    execvp(items[0], items);
    err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s", items[0]);
}

int process_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

static char *read_all(int descriptor)
{
    struct draft draft;
    char block[BUFSIZ];
    draft_open(&draft);
    for (ssize_t bytes; (bytes = read(descriptor, block, sizeof block)) > 0;)
        fwrite(block, 1, (size_t)bytes, draft.out);
    return draft_close(&draft);
}

/* As if the child stood in our place: it gets our signals, and decides whether they end it. */
static int wait_for(pid_t child, const sigset_t *signals, const char *name)
{
    int status;
    for (pid_t ended; (ended = waitpid(child, &status, WNOHANG)) != child;) {
        siginfo_t sent;
        if (ended < 0)
            err(EXIT_FAILURE, "cannot wait for %s", name);
        /* A terminal signals the child by itself. */
        if (sigwaitinfo(signals, &sent) > 0 && sent.si_signo != SIGCHLD &&
            sent.si_code != SI_KERNEL)
            kill(child, sent.si_signo);
    }
    return process_exit_status(status);
}

int process_run(char *const *items, char **output)
{
    static const int relayed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    int ends[2];
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; !output && i < ICCL_LENGTH(relayed); i++)
        sigaddset(&signals, relayed[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    fflush(stdout);
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start %s", items[0]);
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        process_drop_input();
        if (output) {
            dup2(ends[1], STDOUT_FILENO);
            dup2(ends[1], STDERR_FILENO);
        }
        process_exec(items);
    }
    close(ends[1]);
    if (output)
        *output = read_all(ends[0]);
    close(ends[0]);
    int status = wait_for(child, &signals, items[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
