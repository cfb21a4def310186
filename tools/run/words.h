/* Commands as lists of words. Memory lasts until the exit, and every failure ends the program. */
#ifndef ICCL_RUN_WORDS_H
#define ICCL_RUN_WORDS_H

#include <stdbool.h>
#include <stdio.h>

#include "tools/common/exit.h"
#include "tools/common/heap.h"

/* Starts zeroed. `items` ends in NULL. */
struct word_list {
    char **items;
    size_t count, capacity;
};
void words_add(struct word_list *words, const char *format, ...) ICCL_PRINTF(2);
void words_add_all(struct word_list *words, char *const *items);

/* Quoted, so that a shell reads the same words. */
void words_print(FILE *out, char *const *items);
/* A line of a batch script, on standard output, for --NAME or --NAME=VALUE. */
void words_print_directive(const char *option);

_Noreturn void words_exec(char *const *items);
/* Returns the exit status. If `output` is not NULL, it gets both of the command's streams. */
int words_run(char *const *items, char **output);

/* As a shell reports it. */
int exit_status(int wait_status);

#endif
