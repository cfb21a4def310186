/* Sources that read what Linux publishes in /proc and /sys. */
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/monitor/sources.h"

#define LINE_BYTES 512
#define NAME_BYTES 96

struct files {
    glob_t found;
    unsigned long long before[3]; /* the CPUs' time: all, busy, and taken by a hypervisor */
};

static void close_files(void *state)
{
    globfree(&((struct files *)state)->found);
    free(state);
}

static bool find_files(const char *root, const char *pattern, void **state)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, pattern);
    struct files *files = calloc(1, sizeof *files);
    if (files && glob(path, 0, NULL, &files->found) == 0)
        return (*state = files);
    free(files);
    return false;
}

static FILE *open_only(const struct files *files)
{
    return fopen(files->found.gl_pathv[0], "re");
}

/* Reads up to `count` numbers in a row, and returns how many there were. */
static int read_numbers(const char *text, unsigned long long *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(text, &end, 10);
        if (end == text)
            return i;
        text = end;
    }
    return count;
}

/* The number in the file `name` of the folder that holds `sibling`. */
static bool read_beside(const char *sibling, const char *name, double *value)
{
    char path[PATH_MAX], line[LINE_BYTES];
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(sibling, '/') - sibling), sibling, name);
    FILE *file = fopen(path, "re");
    unsigned long long number = 0;
    bool got = file && fgets(line, sizeof line, file) && read_numbers(line, &number, 1);
    if (file)
        fclose(file);
    *value = (double)number;
    return got;
}

/* The name that is `up` folders above the last one of `path`. */
static void name_above(const char *path, int up, char name[NAME_BYTES / 3])
{
    const char *start = path + strlen(path);
    for (int i = 0; i <= up; i++)
        start = memrchr(path, '/', (size_t)(start - path));
    snprintf(name, NAME_BYTES / 3, "%.*s", (int)strcspn(start + 1, "/"), start + 1);
}

static const char *open_cpu(const char *root, void **state)
{
    return find_files(root, "/proc/stat", state) ? NULL : "there is no /proc/stat";
}

static void sample_cpu(void *state, infinicclMonitorSink *sink)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, FIELDS };
    struct files *files = state;
    FILE *file = open_only(files);
    if (!file)
        return;
    char line[LINE_BYTES] = "";
    unsigned long long time[FIELDS];
    bool got = fgets(line, sizeof line, file) && read_numbers(line + 3, time, FIELDS) == FIELDS;
    fclose(file);
    if (!got)
        return;
    unsigned long long busy = time[USER] + time[NICE] + time[SYSTEM] + time[IRQ] + time[SOFTIRQ];
    unsigned long long now[3] = {busy + time[IDLE] + time[IOWAIT] + time[STEAL], busy, time[STEAL]};
    const unsigned long long *before = files->before;
    if (now[0] <= before[0])
        return;
    if (before[0]) {
        double percent = 100.0 / (double)(now[0] - before[0]);
        sink->level(sink, "CPU: busy", "%", percent * (double)(now[1] - before[1]));
        sink->level(sink, "CPU: stolen", "%", percent * (double)(now[2] - before[2]));
    }
    memcpy(files->before, now, sizeof now);
}

static const char *open_mem(const char *root, void **state)
{
    return find_files(root, "/proc/meminfo", state) ? NULL : "there is no /proc/meminfo";
}

static void sample_mem(void *state, infinicclMonitorSink *sink)
{
    FILE *file = open_only(state);
    if (!file)
        return;
    unsigned long long total = 0, available = 0;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);) {
        char *rest = line;
        const char *key = strsep(&rest, ":");
        if (rest && strcmp(key, "MemTotal") == 0)
            read_numbers(rest, &total, 1);
        else if (rest && strcmp(key, "MemAvailable") == 0)
            read_numbers(rest, &available, 1);
    }
    fclose(file);
    if (total)
        sink->level(sink, "Memory: used", "B", 1024.0 * (double)(total - available));
}

/* Unlike /sys/class/net, this file follows the process's network namespace. */
static const char *open_net(const char *root, void **state)
{
    return find_files(root, "/proc/net/dev", state) ? NULL : "there is no /proc/net/dev";
}

static void sample_net(void *state, infinicclMonitorSink *sink)
{
    enum { RECEIVED = 0, SENT = 8, FIELDS };
    FILE *file = open_only(state);
    if (!file)
        return;
    for (char line[LINE_BYTES], name[NAME_BYTES]; fgets(line, sizeof line, file);) {
        char *rest = line + strspn(line, " ");
        const char *interface = strsep(&rest, ":");
        unsigned long long counts[FIELDS];
        if (!rest || read_numbers(rest, counts, FIELDS) < FIELDS ||
            !(counts[RECEIVED] | counts[SENT]))
            continue;
        snprintf(name, sizeof name, "Network received: %.32s", interface);
        sink->total(sink, name, "B", (double)counts[RECEIVED]);
        snprintf(name, sizeof name, "Network sent: %.32s", interface);
        sink->total(sink, name, "B", (double)counts[SENT]);
    }
    fclose(file);
}

static const char *open_ib(const char *root, void **state)
{
    return find_files(root, "/sys/class/infiniband/*/ports/*/counters/port_xmit_data", state)
               ? NULL
               : "there is no InfiniBand or RoCE port with counters";
}

/* Ports count data in words of four bytes. */
static void sample_ib(void *state, infinicclMonitorSink *sink)
{
    static const struct {
        const char *file, *chart, *unit;
        double scale;
    } counters[] = {{"port_rcv_data", "InfiniBand received", "B", 4},
                    {"port_xmit_data", "InfiniBand sent", "B", 4},
                    {"port_xmit_wait", "InfiniBand held back", "ticks", 1}};
    for (char **path = ((struct files *)state)->found.gl_pathv; *path; path++) {
        char adapter[NAME_BYTES / 3], port[NAME_BYTES / 3], name[NAME_BYTES];
        name_above(*path, 4, adapter);
        name_above(*path, 2, port);
        for (size_t i = 0; i < sizeof counters / sizeof *counters; i++) {
            double count;
            snprintf(name, sizeof name, "%.24s: %s:%s", counters[i].chart, adapter, port);
            if (read_beside(*path, counters[i].file, &count))
                sink->total(sink, name, counters[i].unit, count * counters[i].scale);
        }
    }
}

static const char *open_amd(const char *root, void **state)
{
    return find_files(root, "/sys/class/drm/renderD*/device/gpu_busy_percent", state)
               ? NULL
               : "the amdgpu driver has no device";
}

static void sample_amd(void *state, infinicclMonitorSink *sink)
{
    for (char **path = ((struct files *)state)->found.gl_pathv; *path; path++) {
        char device[NAME_BYTES / 3], name[NAME_BYTES];
        double value;
        name_above(*path, 2, device);
        snprintf(name, sizeof name, "GPU busy: %s", device);
        if (read_beside(*path, "gpu_busy_percent", &value))
            sink->level(sink, name, "%", value);
        snprintf(name, sizeof name, "GPU memory: %s", device);
        if (read_beside(*path, "mem_info_vram_used", &value))
            sink->level(sink, name, "B", value);
    }
}

const infinicclMonitor iccl_source_cpu = {1, open_cpu, sample_cpu, close_files};
const infinicclMonitor iccl_source_mem = {1, open_mem, sample_mem, close_files};
const infinicclMonitor iccl_source_net = {1, open_net, sample_net, close_files};
const infinicclMonitor iccl_source_ib = {1, open_ib, sample_ib, close_files};
const infinicclMonitor iccl_source_amd_gpu = {1, open_amd, sample_amd, close_files};
