#include "tools/common/heap.h"

#include <string.h>

#include "common/config/pool.h"
#include "tools/common/exit.h"

static struct iccl_config_pool *pool;

static void *present(void *block)
{
    if (!block)
        errx(EXIT_FAILURE, "out of memory");
    return block;
}

void *zeroed(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

char *copy_of(const char *text)
{
    return present(strdup(text));
}

void *grow(void *array, size_t count, size_t size)
{
    if (!(count & (count - 1)))
        array = present(reallocarray(array, count ? 2 * count : 1, size));
    memset((char *)array + count * size, 0, size);
    return array;
}

void *lasting_block(size_t bytes)
{
    return present(iccl_pool_take(&pool, bytes));
}

FILE *draft_open(struct draft *draft)
{
    return draft->out = present(open_memstream(&draft->text, &draft->bytes));
}

char *draft_close(struct draft *draft)
{
    char *text = present(fclose(draft->out) ? NULL : draft->text);
    char *kept = memcpy(lasting_block(draft->bytes + 1), text, draft->bytes);
    free(text);
    return kept;
}

char *lasting_vtext(const char *format, va_list arguments)
{
    struct draft draft;
    vfprintf(draft_open(&draft), format, arguments);
    return draft_close(&draft);
}

char *lasting_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lasting_vtext(format, arguments);
    va_end(arguments);
    return text;
}
