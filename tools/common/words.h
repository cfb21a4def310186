/* Commands as lists of words, which last until the exit. */
#ifndef ICCL_TOOLS_WORDS_H
#define ICCL_TOOLS_WORDS_H

#include <stdbool.h>

#include "tools/common/heap.h"

/* Starts zeroed. `items` ends in NULL. */
struct word_list {
    char **items;
    size_t count, capacity;
};
void words_add(struct word_list *words, const char *format, ...) ICCL_PRINTF(2);
void words_add_all(struct word_list *words, char *const *items);
/* --NAME=VALUE, or --NAME if the value is "". */
void words_add_option(struct word_list *words, const char *name, const char *value);

bool words_have(const struct word_list *words, const char *word);
/* With commas between. */
char *words_join(const struct word_list *words);

/* Quoted, so that a shell reads the same words. */
void words_print(FILE *out, char *const *items);
/* A line of a batch script, on standard output, for --NAME or --NAME=VALUE. */
void words_print_directive(const char *option);

#endif
