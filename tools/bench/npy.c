#include "tools/bench/npy.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define REFUSE(...) iccl_fail(infinicclInvalidArgument, __VA_ARGS__)
#define DAMAGED(file) \
    REFUSE("%s has a damaged .npy header; save it again with numpy.save", (file)->path)

bool iccl_npy_has_magic(const char *start, size_t bytes)
{
    return bytes >= strlen(MAGIC) && memcmp(start, MAGIC, strlen(MAGIC)) == 0;
}

/* The header is a Python dictionary. Returns where the value of `key` starts, or "". */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key), *colon = at ? strchr(at, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static infinicclResult_t parse_type(const char *value, struct iccl_data_file *file)
{
    static const char *const codes[infinicclNumTypes] = {"i1", "i2", "i4", "i8", "u1", "u2",
                                                         "u4", "u8", "f2", NULL, "f4", "f8"};
    if (!*value)
        return DAMAGED(file);
    bool plain = strnlen(value, 5) == 5 && strchr("<>|=", value[1]) && value[4] == value[0];
    for (int type = 0; plain && type < infinicclNumTypes; type++) {
        if (codes[type] && strncmp(value + 2, codes[type], 2) == 0) {
            file->type = type;
            file->big_endian = value[1] == '>';
            return infinicclSuccess;
        }
    }
    return REFUSE("%s holds NumPy's type %.*s, which no collective takes; convert it to an integer "
                  "or a float with astype",
                  file->path, (int)iccl_min(strcspn(value, ",\n"), 40), value);
}

static infinicclResult_t parse_shape(const char *value, struct iccl_data_file *file)
{
    if (*value++ != '(')
        return DAMAGED(file);
    file->count = 1;
    while (isdigit((unsigned char)*value)) {
        char *end;
        if (__builtin_mul_overflow(file->count, strtoull(value, &end, 10), &file->count))
            return DAMAGED(file);
        value = end + strspn(end, "L, ");
    }
    return *value == ')' ? infinicclSuccess : DAMAGED(file);
}

infinicclResult_t iccl_npy_parse(const char *start, size_t bytes, struct iccl_data_file *file)
{
    enum { MAJOR = 6, LENGTH = 8 };
    const unsigned char *lead = (const unsigned char *)start;
    if (bytes < LENGTH + sizeof(uint32_t))
        return DAMAGED(file);
    if (lead[MAJOR] < 1 || lead[MAJOR] > 3)
        return REFUSE("%s is in version %d of the .npy format; versions 1 to 3 can be read",
                      file->path, lead[MAJOR]);
    size_t text = LENGTH + (lead[MAJOR] == 1 ? sizeof(uint16_t) : sizeof(uint32_t)), length = 0;
    for (size_t i = text; i-- > LENGTH;)
        length = length << 8 | lead[i];
    file->header = text + length;
    ICCL_TRY(parse_type(value_of(start + text, "descr"), file));
    if (file->header > bytes)
        return DAMAGED(file);
    return parse_shape(value_of(start + text, "shape"), file);
}
