#include "tools/common/words.h"

#include <string.h>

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

void words_add_option(struct word_list *words, const char *name, const char *value)
{
    words_add(words, "--%s%s%s", name, *value ? "=" : "", value);
}

bool words_have(const struct word_list *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return true;
    return false;
}

char *words_join(const struct word_list *words)
{
    struct draft draft;
    draft_open(&draft);
    for (size_t i = 0; i < words->count; i++)
        fprintf(draft.out, "%s%s", i ? "," : "", words->items[i]);
    return draft_close(&draft);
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
