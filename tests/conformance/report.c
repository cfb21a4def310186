/* Failures, and the count of cases that ends the output. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/conformance/conformance.h"

enum { MESSAGES_PER_CASE = 8 };

/* Slot 0 stands for start-up and shutdown, and slot i + 1 for case i. */
static struct {
    atomic_int failures[MOST_CASES + 1];
    atomic_bool finished[MOST_CASES + 1];
    atomic_int running[MOST_RANKS];
} * board;

void report_open(void)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
}

static void print_failure(int job_rank, int slot, const char *text)
{
    printf("FAIL rank %d, case %s: %s\n", job_rank,
           slot ? tests[slot - 1].name : "(start-up or shutdown)", text);
}

void report_start(const struct rank *self)
{
    board->running[self->job_rank] = self->test + 1;
}

void report_finish(struct rank *self)
{
    int slot = self->test + 1;
    int32_t failed = board->failures[slot] > 0, failed_anywhere = 0;
    MUST(self, infinicclAllReduce(&failed, &failed_anywhere, 1, infinicclInt32, infinicclMax,
                                  self->comm, NULL));
    MUST(self, infinicclStreamSynchronize(NULL));
    if (failed_anywhere && board->failures[slot] == 0)
        board->failures[slot]++;
    board->finished[slot] = true;
}

void report_lost(int job_rank, int wait_status)
{
    char text[128];
    if (!WIFSIGNALED(wait_status))
        snprintf(text, sizeof text, "its process exited with status %d", WEXITSTATUS(wait_status));
    else if (WTERMSIG(wait_status) == SIGALRM)
        snprintf(text, sizeof text, "its process hung");
    else
        snprintf(text, sizeof text, "its process ended: %s", strsignal(WTERMSIG(wait_status)));
    int slot = board->running[job_rank];
    board->failures[slot]++;
    print_failure(job_rank, slot, text);
}

int report_close(bool print)
{
    int passed = 0, failed = 0;
    for (int slot = 0; slot <= test_count; slot++) {
        if (board->failures[slot])
            failed++;
        else if (board->finished[slot])
            passed++;
    }
    if (print)
        printf("%d passed, %d failed\n", passed, failed);
    return failed || !passed;
}

void fail(const struct rank *self, const char *format, ...)
{
    if (board->failures[self->test + 1]++ >= MESSAGES_PER_CASE)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_failure(self->job_rank, self->test + 1, text);
}

void give_up(const struct rank *self, const char *what, const char *why)
{
    char text[2048];
    snprintf(text, sizeof text, "%s: %s", what, why);
    board->failures[self->test + 1]++;
    print_failure(self->job_rank, self->test + 1, text);
    /* Under a launcher, no other process is sure to get as far as the count. */
    report_close(!options.threads && !options.processes);
    _exit(1);
}

void check_success(const struct rank *self, infinicclResult_t result, const char *what)
{
    if (result == infinicclSuccess)
        return;
    char why[1024];
    snprintf(why, sizeof why, "%s: %s", infinicclGetErrorString(result),
             infinicclGetLastError(self->comm));
    give_up(self, what, why);
}

void check_equal(const struct rank *self, long long got, long long expected, const char *what)
{
    if (got != expected)
        fail(self, "%s: got %lld, expected %lld", what, got, expected);
}

void *allocate(const struct rank *self, size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        give_up(self, "calloc", "out of memory");
    return memory;
}
