#include "common/settings/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/util/text.h"

#define FILE_MAX (16 * ICCL_KIB)
#define SPACE " \t\r"

const struct iccl_tuning iccl_default_tuning = {
    .replicate = 16 * ICCL_KIB,
    .shallow = 16 * ICCL_KIB,
    .least_shard = 2 * ICCL_KIB,
    .shard = 256 * ICCL_KIB,
    .wave = 4 * ICCL_MIB,
    .direct_bcast = 32 * ICCL_KIB,
    .message = 4 * ICCL_KIB,
};

#define FIELD(name) offsetof(struct iccl_tuning, name)

const struct iccl_threshold iccl_thresholds[ICCL_THRESHOLDS] = {
    {"replicate", "On one node, each rank reduces everything if it reads no more than this",
     FIELD(replicate), 0, 16 * ICCL_MIB},
    {"shallow", "Up to here, a reduction takes the fewest rounds and not the fewest bytes",
     FIELD(shallow), 0, 256 * ICCL_KIB},
    {"least-shard", "Less than this is not worth another rank to reduce it", FIELD(least_shard),
     256, 64 * ICCL_KIB},
    {"shard", "What a rank reduces in one step of a pipeline", FIELD(shard), 16 * ICCL_KIB,
     256 * ICCL_KIB},
    {"wave", "The most that a rank holds for all peers together in one step", FIELD(wave),
     256 * ICCL_KIB, 4 * ICCL_MIB},
    {"direct-broadcast", "Up to here, the root of a Broadcast among few ranks sends to each",
     FIELD(direct_bcast), 0, 16 * ICCL_MIB},
    {"message", "One more message between nodes costs as much as this many bytes", FIELD(message),
     0, ICCL_MIB},
};

static infinicclResult_t set(const struct iccl_threshold *threshold, const char *text,
                             struct iccl_tuning *tuning)
{
    char *suffix;
    size_t number = strtoul(text, &suffix, 10);
    size_t unit = !*suffix                   ? 1
                  : !strcasecmp(suffix, "K") ? ICCL_KIB
                  : !strcasecmp(suffix, "M") ? ICCL_MIB
                                             : 0;
    /* Pipelines cut at these sizes, and must not cut an element. */
    if (suffix == text || !unit || number > threshold->most / unit ||
        number * unit < threshold->least || number * unit % 16)
        return iccl_fail(infinicclInvalidArgument,
                         "'%.40s' is not a valid %s; use bytes, K or M: a multiple of 16 from %zu "
                         "to %zuK",
                         text, threshold->name, threshold->least, threshold->most / ICCL_KIB);
    *iccl_threshold_in(threshold, tuning) = number * unit;
    return infinicclSuccess;
}

static infinicclResult_t read_line(char *line, struct iccl_tuning *tuning, unsigned *seen)
{
    char *rest, names[160] = "format";
    line[strcspn(line, "#")] = '\0';
    const char *name = strtok_r(line, SPACE ":=", &rest);
    if (!name || strcmp(name, "---") == 0)
        return infinicclSuccess;
    const char *value = strtok_r(NULL, SPACE ":=\"'", &rest);
    if (!value || strtok_r(NULL, SPACE "\"'", &rest))
        return iccl_fail(infinicclInvalidArgument,
                         "write one name and one value, as 'shard: 128K'");
    int format;
    if (strcasecmp(name, "format") == 0)
        return iccl_text_to_int(value, 1, ICCL_TUNING_FORMAT, &format)
                   ? infinicclSuccess
                   : iccl_fail(infinicclInvalidArgument,
                               "format '%.40s' is not one that this release reads; run "
                               "iccl-bench --tune again",
                               value);
    for (size_t i = 0; i < ICCL_THRESHOLDS; i++) {
        iccl_text_append(names, sizeof names, ", %s", iccl_thresholds[i].name);
        if (strcasecmp(name, iccl_thresholds[i].name) != 0)
            continue;
        if (*seen & 1u << i)
            return iccl_fail(infinicclInvalidArgument, "%s is given twice; keep one", name);
        *seen |= 1u << i;
        return set(&iccl_thresholds[i], value, tuning);
    }
    return iccl_fail(infinicclInvalidArgument, "'%.40s' is unknown; use one of: %s", name, names);
}

infinicclResult_t iccl_tuning_read(const char *path, struct iccl_tuning *tuning)
{
    static const char mark[] = "\xef\xbb\xbf";
    char text[FILE_MAX + 1];
    FILE *file = fopen(path, "re");
    size_t bytes = file ? fread(text, 1, sizeof text, file) : 0;
    infinicclResult_t result = infinicclSuccess;
    if (!file || ferror(file))
        result = iccl_fail(infinicclInvalidArgument, "cannot read the tuning file %s: %m", path);
    else if (bytes > FILE_MAX || memchr(text, '\0', bytes))
        result = iccl_fail(infinicclInvalidArgument,
                           "%s is not a tuning file, which is UTF-8 text of at most %zu KiB", path,
                           FILE_MAX / ICCL_KIB);
    if (file)
        fclose(file);
    ICCL_TRY(result);
    text[bytes] = '\0';

    unsigned seen = 0;
    char *rest = text + (strncmp(text, mark, strlen(mark)) ? 0 : strlen(mark));
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    for (int number = 1; rest; number++)
        if (read_line(strsep(&rest, line_end), tuning, &seen) != infinicclSuccess)
            return iccl_fail(infinicclInvalidArgument, "%s:%d: %s", path, number,
                             iccl_error_message());
    return infinicclSuccess;
}
