#include "config.h"

#include <string.h>

#include "lib/registry.h"
#include "tools/info/info.h"

static void add_part(json_t *table, const char *name, const char *version)
{
    json_array_append_new(table, json_pack("{ss sb ss?}", "part", name, "built", version != NULL,
                                           "version", version));
}

/* ICCL_BUILT is configure's summary: NAME=VERSION or NAME=no, with spaces between. */
static void list_parts(json_t *table)
{
    char built[] = ICCL_BUILT;
    add_part(table, PACKAGE_TARNAME, PACKAGE_VERSION);
    for (char *rest = built; rest;) {
        char *version = strsep(&rest, " ");
        const char *name = strsep(&version, "=");
        if (version && strcmp(name, "cmocka") != 0)
            add_part(table, name, strcmp(version, "no") ? version : NULL);
    }
}

static json_t *describe_device(const struct iccl_device *device)
{
    if (!device->count)
        return json_string("host memory");
    return iccl_info_text("%d visible; runtime %d in %s", device->count, device->version,
                          device->root);
}

static void list_devices(json_t *table)
{
    for (int id = ICCL_DEVICE_CPU; id < ICCL_DEVICES; id++) {
        const struct iccl_device *device;
        bool usable = iccl_registry_open_device(id, &device) == infinicclSuccess;
        json_t *detail =
            usable ? describe_device(device) : iccl_info_text("%s", iccl_error_message());
        json_array_append_new(table, json_pack("{ss sb so}", "device", iccl_device_names[id],
                                               "usable", usable, "detail", detail));
    }
}

static void list_backends(json_t *table, const struct iccl_settings *settings)
{
    for (int id = ICCL_BACKEND_NATIVE; id < ICCL_BACKENDS; id++) {
        char detail[ICCL_MESSAGE_MAX] = "";
        bool usable = iccl_registry_probe_backend(id, settings, detail) == infinicclSuccess;
        json_array_append_new(
            table,
            json_pack("{ss sb so}", "backend", iccl_backend_names[id], "usable", usable, "detail",
                      iccl_info_text("%s", usable ? detail : iccl_error_message())));
    }
}

void iccl_info_inventory(json_t *report, const struct iccl_settings *settings)
{
    list_parts(array_at(report, "parts"));
    list_devices(array_at(report, "devices"));
    list_backends(array_at(report, "backends"), settings);
}

void iccl_info_settings(json_t *report, const struct iccl_settings *settings)
{
    json_t *table = array_at(report, "settings");
    struct iccl_settings defaults;
    iccl_settings_default(&defaults);
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const struct iccl_setting *setting = &iccl_setting_table[i];
        char value[ICCL_SETTING_VALUE_MAX], fallback[ICCL_SETTING_VALUE_MAX];
        iccl_setting_format(setting, settings, value);
        iccl_setting_format(setting, &defaults, fallback);
        json_array_append_new(table,
                              json_pack("{ss ss so ss ss}", "setting", setting->name, "variable",
                                        setting->variable, "value", iccl_info_text("%s", value),
                                        "default", fallback, "meaning", setting->help));
    }
}
