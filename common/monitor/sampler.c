#include "common/monitor/sampler.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/monitor/sources.h"
#include "common/settings/settings.h"
#include "common/trace/trace.h"
#include "common/util/log.h"
#include "common/util/text.h"

#define PLUGIN "plugin:"
#define SOURCES_MAX (ICCL_SETTING_VALUE_MAX / 8) /* more than a setting can list */
#define TOTALS_MAX 1024

struct total {
    uint64_t name, time;
    double value;
};

struct iccl_sampler {
    infinicclMonitorSink sink;
    char list[ICCL_SETTING_VALUE_MAX]; /* cut up; the plugins' arguments lie here */
    struct {
        const infinicclMonitor *monitor;
        void *state;
    } sources[SOURCES_MAX];
    struct total totals[TOTALS_MAX];
    size_t source_count, total_count;
};

static const struct {
    const char *word;
    const infinicclMonitor *monitors[2];
} built_in[] = {{"cpu", {&iccl_source_cpu}},
                {"mem", {&iccl_source_mem}},
                {"net", {&iccl_source_net}},
                {"ib", {&iccl_source_ib}},
                {"gpu", {&iccl_source_nvidia_gpu, &iccl_source_amd_gpu}},
                {"pcie", {&iccl_source_nvidia_pcie}}};

static void take_level(infinicclMonitorSink *sink, const char *name, const char *unit, double value)
{
    (void)sink;
    if (name && isfinite((float)value))
        iccl_trace_sample(iccl_ticks(), name, unit ? unit : "", value);
}

/* A count that has fallen has wrapped or been reset, and gives no rate this time. */
static void take_total(infinicclMonitorSink *sink, const char *name, const char *unit, double value)
{
    struct iccl_sampler *sampler = (struct iccl_sampler *)sink;
    if (!name)
        return;
    struct total now = {iccl_hash(ICCL_HASH_SEED, name, strlen(name)), iccl_now(), value};
    size_t i = 0;
    while (i < sampler->total_count && sampler->totals[i].name != now.name)
        i++;
    if (i == TOTALS_MAX)
        return;
    struct total before = sampler->totals[i];
    sampler->totals[i] = now;
    if (i == sampler->total_count) {
        sampler->total_count++;
    } else if (value >= before.value) {
        char rate[16];
        snprintf(rate, sizeof rate, "%.13s/s", unit ? unit : "");
        take_level(sink, name, rate,
                   (value - before.value) * ICCL_SECOND / (double)(now.time - before.time));
    }
}

/* NULL, or why the source is absent. */
static const char *add(struct iccl_sampler *sampler, const infinicclMonitor *monitor,
                       const char *argument)
{
    void *state = NULL;
    const char *absence = monitor->open ? monitor->open(argument, &state) : NULL;
    if (!absence) {
        sampler->sources[sampler->source_count].monitor = monitor;
        sampler->sources[sampler->source_count++].state = state;
    }
    return absence;
}

static void note(enum iccl_log_level level, const char *source, const char *cause)
{
    iccl_log(level, "the monitor has no samples of %s: %s", source, cause);
    iccl_trace_note("No samples of %s: %s.", source, cause);
}

static void add_built_in(struct iccl_sampler *sampler, size_t index)
{
    char causes[256] = "";
    size_t before = sampler->source_count;
    for (int i = 0; i < 2 && built_in[index].monitors[i]; i++) {
        const char *absence = add(sampler, built_in[index].monitors[i], "");
        if (absence)
            iccl_text_append(causes, sizeof causes, "%s%s", *causes ? ", and " : "", absence);
    }
    if (sampler->source_count == before)
        note(ICCL_LOG_INFO, built_in[index].word, causes);
}

/* A plugin stays loaded: it may have left a thread or an exit handler. */
static void add_plugin(struct iccl_sampler *sampler, char *argument)
{
    const char *file = strsep(&argument, ":");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", !strchr(file, '/') && !access(file, F_OK) ? "./" : "",
             file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const infinicclMonitor *monitor = library ? dlsym(library, "infinicclMonitorPlugin") : NULL;
    const char *absence;
    if (!monitor)
        note(ICCL_LOG_WARN, file, dlerror());
    else if (monitor->version != INFINICCL_MONITOR_VERSION || !monitor->sample)
        note(ICCL_LOG_WARN, file, "it is not a monitor of version 1 with a `sample` function");
    else if ((absence = add(sampler, monitor, argument ? argument : "")))
        note(ICCL_LOG_INFO, file, absence);
}

struct iccl_sampler *iccl_sampler_open(const char *list)
{
    struct iccl_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->sink = (infinicclMonitorSink){take_level, take_total};
    snprintf(sampler->list, sizeof sampler->list, "%s", list);
    bool wanted[ICCL_LENGTH(built_in)] = {false};
    for (char *rest = sampler->list; rest;) {
        char *item = strsep(&rest, ",");
        if (strncmp(item, PLUGIN, strlen(PLUGIN)) == 0)
            add_plugin(sampler, item + strlen(PLUGIN));
        for (size_t i = 0; i < ICCL_LENGTH(built_in); i++)
            wanted[i] |= strcmp(item, "all") == 0 || strcmp(item, built_in[i].word) == 0;
    }
    for (size_t i = 0; i < ICCL_LENGTH(built_in); i++)
        if (wanted[i])
            add_built_in(sampler, i);
    return sampler;
}

void iccl_sampler_sample(struct iccl_sampler *sampler)
{
    for (size_t i = 0; i < sampler->source_count; i++)
        sampler->sources[i].monitor->sample(sampler->sources[i].state, &sampler->sink);
}

void iccl_sampler_close(struct iccl_sampler *sampler)
{
    for (size_t i = 0; i < sampler->source_count; i++)
        if (sampler->sources[i].monitor->close)
            sampler->sources[i].monitor->close(sampler->sources[i].state);
    free(sampler);
}
