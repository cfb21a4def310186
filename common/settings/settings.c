#include "common/settings/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/settings/compress.h"
#include "common/settings/task.h"
#include "common/util/clock.h"
#include "common/util/text.h"

struct iccl_setting_type {
    bool (*parse)(const struct iccl_setting *setting, const char *text, void *field);
    void (*format)(const struct iccl_setting *setting, const void *field, char *text);
    const char *valid; /* what to type instead; NULL lists the choices */
};

static bool parse_choice(const struct iccl_setting *setting, const char *text, void *field)
{
    for (int i = 0; setting->choices[i]; i++) {
        if (strcasecmp(text, setting->choices[i]) == 0) {
            *(int *)field = i;
            return true;
        }
    }
    return false;
}

static void format_choice(const struct iccl_setting *setting, const void *field, char *text)
{
    snprintf(text, ICCL_SETTING_VALUE_MAX, "%s", setting->choices[*(const int *)field]);
}

/* The union of choices whose places are sets of bits. The first, which is none, stands alone. */
static bool parse_set(const struct iccl_setting *setting, const char *text, void *field)
{
    char copy[ICCL_SETTING_VALUE_MAX];
    int set = 0;
    snprintf(copy, sizeof copy, "%s", text);
    for (char *rest = copy; rest;) {
        int bits;
        if (!parse_choice(setting, iccl_text_trim(strsep(&rest, ",")), &bits) ||
            (!bits && strchr(text, ',')))
            return false;
        set |= bits;
    }
    *(int *)field = set;
    return true;
}

/* One word where a choice says it all. */
static void format_set(const struct iccl_setting *setting, const void *field, char *text)
{
    int set = *(const int *)field, count = 0;
    while (setting->choices[count])
        count++;
    if (set < count) {
        format_choice(setting, field, text);
        return;
    }
    *text = '\0';
    for (int bit = 1; bit < count; bit *= 2)
        if (set & bit)
            iccl_text_append(text, ICCL_SETTING_VALUE_MAX, "%s%s", *text ? "," : "",
                             setting->choices[bit]);
}

/* Whole numbers only: strtod would follow the program's locale. */
static bool parse_duration(const struct iccl_setting *setting, const char *text, void *field)
{
    static const struct {
        const char *suffix;
        uint64_t unit;
    } units[] = {{"", ICCL_SECOND},
                 {"ms", ICCL_MILLISECOND},
                 {"s", ICCL_SECOND},
                 {"m", 60 * ICCL_SECOND},
                 {"h", 3600 * ICCL_SECOND}};
    const uint64_t longest = ICCL_SECOND * 3600 * 24 * 365;
    (void)setting;
    if (!isdigit((unsigned char)*text))
        return false;
    char *suffix;
    uint64_t number = strtoull(text, &suffix, 10);
    for (size_t i = 0; i < ICCL_LENGTH(units); i++) {
        if (strcasecmp(suffix, units[i].suffix) == 0 && number <= longest / units[i].unit) {
            *(uint64_t *)field = number * units[i].unit;
            return true;
        }
    }
    return false;
}

static void format_duration(const struct iccl_setting *setting, const void *field, char *text)
{
    (void)setting;
    uint64_t duration = *(const uint64_t *)field;
    if (duration % ICCL_SECOND)
        snprintf(text, ICCL_SETTING_VALUE_MAX, "%" PRIu64 "ms", duration / ICCL_MILLISECOND);
    else
        snprintf(text, ICCL_SETTING_VALUE_MAX, "%" PRIu64 "s", duration / ICCL_SECOND);
}

static bool parse_devices(const struct iccl_setting *setting, const char *text, void *field)
{
    (void)setting;
    const char *name = text + (*text == '^');
    for (const char *at = name;; at++) {
        if (*at && *at != ',') {
            if (!isalnum((unsigned char)*at) && !strchr("_-.:", *at))
                return false;
        } else if (at == name) {
            return false;
        } else if (*at) {
            name = at + 1;
        } else {
            break;
        }
    }
    snprintf(field, ICCL_SETTING_VALUE_MAX, "%s", strcasecmp(text, "auto") ? text : "auto");
    return true;
}

static bool parse_path(const struct iccl_setting *setting, const char *text, void *field)
{
    (void)setting;
    if (*text)
        snprintf(field, ICCL_SETTING_VALUE_MAX, "%s", text);
    return *text;
}

static bool parse_codec(const struct iccl_setting *setting, const char *text, void *field)
{
    (void)setting;
    struct iccl_compress compress;
    if (!iccl_compress_parse(text, &compress))
        return false;
    iccl_compress_format(&compress, field, ICCL_SETTING_VALUE_MAX);
    return true;
}

static bool parse_folder(const struct iccl_setting *setting, const char *text, void *field)
{
    return parse_path(setting, strcasecmp(text, "none") ? text : "none", field);
}

static bool parse_sources(const struct iccl_setting *setting, const char *text, void *field)
{
    static const char *const words[] = {"all", "cpu", "mem", "net", "ib", "gpu", "pcie"};
    static const char plugin[] = "plugin:";
    if (strcasecmp(text, "none") == 0)
        return parse_path(setting, "none", field);
    char copy[ICCL_SETTING_VALUE_MAX], clean[ICCL_SETTING_VALUE_MAX] = "";
    snprintf(copy, sizeof copy, "%s", text);
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ","), *word = NULL;
        item += strspn(item, " ");
        if (strncasecmp(item, plugin, strlen(plugin)) == 0 && !strchr(":", item[strlen(plugin)]))
            word = plugin;
        for (size_t i = 0; i < ICCL_LENGTH(words); i++)
            if (strcasecmp(item, words[i]) == 0)
                word = words[i];
        if (!word)
            return false;
        iccl_text_append(clean, sizeof clean, "%s%s%s", word, item + strlen(word), rest ? "," : "");
    }
    return parse_path(setting, clean, field);
}

static bool parse_interval(const struct iccl_setting *setting, const char *text, void *field)
{
    return strtoull(text, NULL, 10) && parse_duration(setting, text, field);
}

static void format_text(const struct iccl_setting *setting, const void *field, char *text)
{
    (void)setting;
    snprintf(text, ICCL_SETTING_VALUE_MAX, "%s", (const char *)field);
}

static const struct iccl_setting_type choice = {parse_choice, format_choice, NULL};
static const struct iccl_setting_type apis = {
    parse_set, format_set,
    "none, or any of mpi, nccl, both (those two) and torch with commas between (mpi,torch)"};
static const struct iccl_setting_type duration = {
    parse_duration, format_duration,
    "whole seconds, or a whole number with ms, s, m or h, up to a year (90s, 10m); 0 for never"};
static const struct iccl_setting_type devices = {
    parse_devices, format_text,
    "auto, interfaces and adapters with commas between (eth0,mlx5_0), or ^ before those to avoid"};

static const struct iccl_setting_type path = {parse_path, format_text, "a path"};

static const struct iccl_setting_type codec = {
    parse_codec, format_text,
    "none, lossless, abs:E, rel:E, int8, int4, zfp:E, sz3:E or plugin:FILE[:ARG], where E is an "
    "error bound above 0, and for rel below 1 (abs:1e-3)"};

static const struct iccl_setting_type folder = {parse_folder, format_text, "a folder, or none"};
static const struct iccl_setting_type sources = {
    parse_sources, format_text,
    "none, all, or any of cpu, mem, net, ib, gpu, pcie and plugin:FILE[:ARG] with commas between"};
static const struct iccl_setting_type interval = {
    parse_interval, format_duration, "a whole number above 0 with ms, s, m or h (100ms, 5s)"};

const char *const iccl_backend_names[] = {"auto", "native", "ompi", "mpich",  "nccl",
                                          "mccl", "rccl",   "cncl", "hybrid", NULL};
const char *const iccl_device_names[] = {"auto",  "cpu",       "nvidia", "iluvatar", "metax",
                                         "moore", "cambricon", "hygon",  "amd",      NULL};
static const char *const bindings[] = {"none", "auto", NULL};
static const char *const transports[] = {"auto", "tcp", "ucx", NULL};
static const char *const no_yes[] = {"no", "yes", NULL};
static const char *const occasions[] = {"auto", "always", "everywhere", NULL};
static const char *const scopes[] = {"sums", "all", NULL};
static const char *const mismatch_checks[] = {"wait", "defer", NULL};
static const char *const interfaces[] = {"none", "mpi", "nccl", "both", "torch", NULL};
static const char *const levels[] = {"error", "warn", "info", "debug", NULL};

#define FIELD(name) offsetof(struct iccl_settings, name)

const struct iccl_setting iccl_setting_table[] = {
    {"backend", "ICCL_BACKEND", "NAME", "auto", "What runs the collectives", &choice,
     iccl_backend_names, FIELD(backend), ICCL_SETTING_AGREED},
    {"device", "ICCL_DEVICE", "NAME", "auto", "Whose accelerator a rank uses", &choice,
     iccl_device_names, FIELD(device), 0},
    {"ccl-library", "ICCL_CCL_LIBRARY", "PATH", "auto",
     "The vendor's collective library: a file or a prefix", &path, NULL, FIELD(ccl_library), 0},
    {"kernels", "ICCL_KERNELS", "no|yes", "yes",
     "Compress and reduce with our own kernels on NVIDIA's GPUs", &choice, no_yes, FIELD(kernels),
     0},
    {"config", "ICCL_CONFIG", "FILE", "none", "The cluster.yaml that lays the job out", &path, NULL,
     FIELD(config), 0},
    {"bind", "ICCL_BIND", "auto|none", "auto", "Keep each rank on the CPUs near its device",
     &choice, bindings, FIELD(bind), 0},
    {"net", "ICCL_NET", "LIST", "auto", "Interfaces and adapters to use between nodes", &devices,
     NULL, FIELD(net), 0},
    {"transport", "ICCL_TRANSPORT", "NAME", "auto", "What carries data between nodes", &choice,
     transports, FIELD(transport), 0},
    {"timeout", "ICCL_TIMEOUT", "TIME", "1800", "How long a rank waits for another", &duration,
     NULL, FIELD(timeout), ICCL_SETTING_PER_COMM},
    {"survive", "ICCL_SURVIVE", "no|yes", "no", "Let the step go on when a rank dies", &choice,
     no_yes, FIELD(survive), 0},
    {"deterministic", "ICCL_DETERMINISTIC", "no|yes", "no",
     "Reduce in rank order, whatever the size or layout", &choice, no_yes, FIELD(deterministic),
     ICCL_SETTING_AGREED | ICCL_SETTING_PER_COMM},
    {"mismatch", "ICCL_MISMATCH", "wait|defer", "wait",
     "Whether a rank that only sends waits to hear that the calls match", &choice, mismatch_checks,
     FIELD(mismatch), ICCL_SETTING_AGREED | ICCL_SETTING_PER_COMM},
    {"compress", "ICCL_COMPRESS", "CODEC", "none",
     "Compress between nodes: lossless, exponent, abs:E, rel:E, int8, int4, zfp:E, sz3:E, "
     "plugin:FILE[:ARG]",
     &codec, NULL, FIELD(compress), ICCL_SETTING_AGREED | ICCL_SETTING_PER_COMM},
    {"compress-calls", "ICCL_COMPRESS_CALLS", "sums|all", "sums",
     "Which calls a lossy codec may approximate", &choice, scopes, FIELD(compress_calls),
     ICCL_SETTING_AGREED | ICCL_SETTING_PER_COMM},
    {"compress-when", "ICCL_COMPRESS_WHEN", "WHEN", "auto",
     "Compress where it pays, always between nodes, or inside a node too", &choice, occasions,
     FIELD(compress_when), ICCL_SETTING_AGREED},
    {"intercept", "ICCL_INTERCEPT", "LIST", "none",
     "Apply these options to a program that was written for another library", &apis, interfaces,
     FIELD(intercept), 0},
    {"profile", "ICCL_PROFILE", "DIR", "none", "Write a trace of each rank's calls to this folder",
     &folder, NULL, FIELD(profile), 0},
    {"monitor", "ICCL_MONITOR", "LIST", "none",
     "Sample each node: all, cpu, mem, net, ib, gpu, pcie, plugin:FILE", &sources, NULL,
     FIELD(monitor), 0},
    {"monitor-interval", "ICCL_MONITOR_INTERVAL", "TIME", "100ms", "The time between two samples",
     &interval, NULL, FIELD(monitor_interval), 0},
    {"tuning", "ICCL_TUNING", "FILE", "none", "Thresholds that iccl-bench --tune has measured",
     &path, NULL, FIELD(tuning), 0},
    {"log", "ICCL_LOG", "LEVEL", "warn", "How much the library prints", &choice, levels, FIELD(log),
     0},
};
const size_t iccl_setting_count = ICCL_LENGTH(iccl_setting_table);

const struct iccl_setting *iccl_setting_find(const char *name)
{
    for (size_t i = 0; i < iccl_setting_count; i++)
        if (strcasecmp(name, iccl_setting_table[i].name) == 0)
            return &iccl_setting_table[i];
    return NULL;
}

infinicclResult_t iccl_setting_parse(const struct iccl_setting *setting, const char *text,
                                     struct iccl_settings *settings)
{
    size_t length = strnlen(text, ICCL_SETTING_VALUE_MAX);
    if (length == ICCL_SETTING_VALUE_MAX)
        return iccl_fail(infinicclInvalidArgument, "the value is longer than %d characters",
                         ICCL_SETTING_VALUE_MAX - 1);
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return iccl_fail(infinicclInvalidArgument,
                             "the value has a control character (0x%02x) at position %zu", text[i],
                             i + 1);
    if (setting->type->parse(setting, text, (char *)settings + setting->offset))
        return infinicclSuccess;

    char list[256] = "";
    for (int i = 0; !setting->type->valid && setting->choices[i]; i++)
        iccl_text_append(list, sizeof list, "%s%s", i ? ", " : "", setting->choices[i]);
    return iccl_fail(infinicclInvalidArgument, "'%.100s' is not a valid %s; use %s%s", text,
                     setting->name, setting->type->valid ? setting->type->valid : "one of: ", list);
}

void iccl_setting_format(const struct iccl_setting *setting, const struct iccl_settings *settings,
                         char text[ICCL_SETTING_VALUE_MAX])
{
    setting->type->format(setting, (const char *)settings + setting->offset, text);
}

void iccl_settings_default(struct iccl_settings *settings)
{
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < iccl_setting_count; i++)
        iccl_setting_parse(&iccl_setting_table[i], iccl_setting_table[i].fallback, settings);
}

infinicclResult_t iccl_settings_load(struct iccl_settings *settings)
{
    iccl_task_restore();
    iccl_settings_default(settings);
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const struct iccl_setting *setting = &iccl_setting_table[i];
        const char *text = getenv(setting->variable);
        if (text && *text && iccl_setting_parse(setting, text, settings) != infinicclSuccess)
            return iccl_fail(infinicclInvalidArgument, "%s: %s", setting->variable,
                             iccl_error_message());
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_settings_check_lossy(const struct iccl_settings *settings)
{
    if (settings->deterministic)
        return iccl_fail(infinicclInvalidArgument,
                         "compress=%.100s is lossy, so results would depend on the layout and the "
                         "link, which deterministic=yes forbids; leave one out, or use "
                         "compress=lossless",
                         settings->compress);
    return infinicclSuccess;
}

infinicclResult_t iccl_settings_check(const struct iccl_settings *settings)
{
    const enum iccl_codec_id id = iccl_compress_id(settings->compress);
    const bool lossy = iccl_codec_may_be_lossy(id) && id != ICCL_CODEC_PLUGIN;
    return lossy ? iccl_settings_check_lossy(settings) : infinicclSuccess;
}

infinicclResult_t iccl_settings_parse_intercept(const char *text, int *intercept)
{
    struct iccl_settings settings = {0};
    infinicclResult_t result = iccl_setting_parse(iccl_setting_find("intercept"), text, &settings);
    *intercept = settings.intercept;
    return result;
}

bool iccl_settings_compress(const struct iccl_settings *settings)
{
    return strcmp(settings->compress, iccl_codec_names[ICCL_CODEC_NONE]) != 0;
}

bool iccl_settings_net_is_explicit(const struct iccl_settings *settings)
{
    return settings->net[0] != '^' && strcmp(settings->net, "auto") != 0;
}

bool iccl_settings_allow_net(const struct iccl_settings *settings, const char *device)
{
    bool exclude = settings->net[0] == '^';
    if (!exclude && !iccl_settings_net_is_explicit(settings))
        return true;
    for (const char *name = settings->net + exclude; *name;) {
        size_t length = strcspn(name, ",");
        /* An adapter's name stands for all its ports. */
        if (strncmp(name, device, length) == 0 && (!device[length] || device[length] == ':'))
            return !exclude;
        name += length + (name[length] == ',');
    }
    return exclude;
}
