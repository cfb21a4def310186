#include "tools/bench/results.h"

#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/modes.h"
#include "tools/bench/places.h"
#include "tools/bench/table.h"
#include "tools/common/replacement.h"

const char *iccl_results_setting(const char *variable, const char *fallback)
{
    const char *value = getenv(variable);
    return value && *value ? value : fallback;
}

json_t *iccl_results_begin(const struct iccl_side *side, const char *kind)
{
    const char *profile = iccl_results_setting("ICCL_PROFILE", "none");
    return json_pack("{si ss ss so si so so}", "format", ICCL_BENCH_FORMAT, "kind", kind, "library",
                     side->name, "backend",
                     iccl_json_text(iccl_results_setting("ICCL_BACKEND", "auto")), "ranks",
                     side->ranks, "places", iccl_places_gather(side), "profile",
                     iccl_json_text(strcasecmp(profile, "none") ? profile : NULL));
}

static bool ends_in(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

infinicclResult_t iccl_results_check_name(const char *path, bool allow_csv)
{
    if (ends_in(path, ".json") || (allow_csv && ends_in(path, ".csv")))
        return infinicclSuccess;
    return iccl_fail(infinicclInvalidArgument, "'%s' must end in .json%s", path,
                     allow_csv ? " or .csv" : "");
}

infinicclResult_t iccl_results_check_folders(const struct iccl_bench_options *options)
{
    for (int i = 0; i < options->outputs.count; i++)
        if (access(dirname(lasting_text("%s", options->outputs.items[i])), W_OK) != 0)
            return iccl_fail(infinicclSystemError, "cannot write %s: %m",
                             options->outputs.items[i]);
    return infinicclSuccess;
}

static void print_csv(FILE *out, const void *document)
{
    iccl_table_csv(out, document);
}

static void print_json(FILE *out, const void *document)
{
    json_dumpf(document, out, JSON_REAL_PRECISION(9));
    fputc('\n', out);
}

infinicclResult_t iccl_results_save(const char *path, void (*print)(FILE *, const void *),
                                    const void *data)
{
    struct replacement file;
    if (replacement_begin(&file, path)) {
        print(file.stream, data);
        if (replacement_end(&file))
            return infinicclSuccess;
    }
    return iccl_fail(infinicclSystemError, "cannot write %s: %m", path);
}

infinicclResult_t iccl_results_write(const struct iccl_bench_options *options,
                                     const json_t *document)
{
    if (options->json || options->csv)
        (options->csv ? print_csv : print_json)(stdout, document);
    for (int i = 0; i < options->outputs.count; i++) {
        const char *path = options->outputs.items[i];
        ICCL_TRY(iccl_results_save(path, ends_in(path, ".csv") ? print_csv : print_json, document));
    }
    return infinicclSuccess;
}

static bool progress_is_shown;

void iccl_progress_show(size_t done, size_t total, const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    char text[56];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* The cursor goes back to the start, so that a message of the library overwrites the line. */
    dprintf(STDERR_FILENO, "\033[K[%zu/%zu] %s\r", done + 1, total, text);
    progress_is_shown = true;
}

void iccl_progress_clear(void)
{
    if (progress_is_shown)
        dprintf(STDERR_FILENO, "\033[K");
    progress_is_shown = false;
}
