#include "tools/run/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void words_add(struct word_list *words, const char *format, ...)
{
    if (words->count + 1 >= words->capacity) {
        words->capacity = 2 * words->capacity + 16;
        char **items = lasting_block(words->capacity * sizeof *items);
        for (size_t i = 0; i < words->count; i++)
            items[i] = words->items[i];
        words->items = items;
    }
    va_list arguments;
    va_start(arguments, format);
    words->items[words->count++] = lasting_vtext(format, arguments);
    va_end(arguments);
}

void words_add_all(struct word_list *words, char *const *items)
{
    for (; items && *items; items++)
        words_add(words, "%s", *items);
}

static void print_word(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else if (*word == '\r') /* sbatch refuses a script in which one ends a line */
            fputs("\r''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

void words_print(FILE *out, char *const *items)
{
    for (; *items; items++) {
        print_word(out, *items);
        fputc(items[1] ? ' ' : '\n', out);
    }
}

/* sbatch has quoting of its own, in which a backslash works everywhere. */
void words_print_directive(const char *option)
{
    fputs("#SBATCH ", stdout);
    bool quoted = strpbrk(option, " \"'#\\");
    const char *value = quoted ? strchr(option, '=') + 1 : strchr(option, '\0');
    printf("%.*s%s", (int)(value - option), option, quoted ? "\"" : "");
    for (; *value; value++)
        printf("%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    puts(quoted ? "\"" : "");
}

void words_exec(char *const *items)
{
    fflush(stdout);
    execvp(items[0], items);
    err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s", items[0]);
}

int exit_status(int wait_status)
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
    return exit_status(status);
}

int words_run(char *const *items, char **output)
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
        /* The input is the program's, and srun would drain it. */
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        if (output) {
            dup2(ends[1], STDOUT_FILENO);
            dup2(ends[1], STDERR_FILENO);
        }
        words_exec(items);
    }
    close(ends[1]);
    if (output)
        *output = read_all(ends[0]);
    close(ends[0]);
    int status = wait_for(child, &signals, items[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
