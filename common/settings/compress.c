#include "common/settings/compress.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const iccl_codec_names[] = {"none", "lossless", "abs", "rel",    "int8",
                                        "int4", "zfp",      "sz3", "plugin", "exponent"};

/* Numbers have a decimal point, whatever the program's locale. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before)
{
    locale_t ours = uselocale(before);
    if (ours != before)
        freelocale(ours);
}

static bool parse_bound(const char *text, double limit, double *bound)
{
    char *end;
    locale_t before = enter_c_locale();
    *bound = strtod(text, &end);
    leave_c_locale(before);
    return !*end && strspn(text, "0123456789.eE+-") == strlen(text) && *bound > 0 && *bound < limit;
}

enum iccl_codec_id iccl_compress_id(const char *text)
{
    const size_t length = strcspn(text, ":");
    enum iccl_codec_id id = 0;
    while (id < ICCL_CODECS && (strlen(iccl_codec_names[id]) != length ||
                                strncasecmp(text, iccl_codec_names[id], length) != 0))
        id++;
    return id;
}

bool iccl_compress_parse(const char *text, struct iccl_compress *compress)
{
    const char *colon = strchr(text, ':'), *argument = colon ? colon + 1 : NULL;
    *compress = (struct iccl_compress){.id = iccl_compress_id(text)};
    switch (compress->id) {
    case ICCL_CODECS:
        return false;
    case ICCL_CODEC_ABS:
    case ICCL_CODEC_ZFP:
    case ICCL_CODEC_SZ3:
        return argument && parse_bound(argument, 1e300, &compress->bound);
    case ICCL_CODEC_REL:
        return argument && parse_bound(argument, 1, &compress->bound);
    case ICCL_CODEC_PLUGIN:
        compress->plugin = argument;
        return argument && *argument && *argument != ':';
    default:
        return !argument;
    }
}

void iccl_compress_format(const struct iccl_compress *compress, char *text, size_t capacity)
{
    const char *name = iccl_codec_names[compress->id];
    locale_t before = enter_c_locale();
    if (compress->plugin)
        snprintf(text, capacity, "%s:%s", name, compress->plugin);
    else if (compress->bound)
        snprintf(text, capacity, "%s:%.15g", name, compress->bound);
    else
        snprintf(text, capacity, "%s", name);
    leave_c_locale(before);
}
