#include "common/config/plan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/config/rules.h"
#include "common/settings/settings.h"

void iccl_plan_write_literal(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '$' || *at == '\\' || (*at == '~' && at == text))
            fputc('\\', out);
        fputc(*at, out);
    }
}

void iccl_plan_write_path(FILE *out, const char *path, const char *here)
{
    if (!strchr("/~$", *path)) {
        iccl_plan_write_literal(out, here);
        fputc('/', out);
    }
    fputs(path, out);
}

static void write_folders(FILE *out, const struct iccl_profile *profile, const char *here)
{
    const char *install = profile->install_dir ? profile->install_dir : profile->dir;
    if (install) {
        fputs("LD_LIBRARY_PATH+", out);
        iccl_plan_write_path(out, install, here);
        fprintf(out, "/install/%s/lib\n", profile->type);
    }
    if (profile->dir) {
        fputs(ICCL_BUILD_DIR "=", out);
        iccl_plan_write_path(out, profile->dir, here);
        fprintf(out, "/build/%s\n", profile->type);
    }
}

static void write_device(FILE *out, const struct iccl_profile *profile)
{
    const char *variable = iccl_setting_find("device")->variable;
    if (iccl_pairs_find(&profile->settings, variable))
        return;
    for (int i = ICCL_DEVICE_AUTO + 1; i < ICCL_DEVICES; i++)
        if (strcasecmp(profile->type, iccl_device_names[i]) == 0)
            fprintf(out, "%s?%s\n", variable, iccl_device_names[i]);
}

void iccl_plan_write_rules(FILE *out, const struct iccl_profile *profile, const char *here)
{
    if (profile->type) {
        write_folders(out, profile, here);
        write_device(out, profile);
    }
    for (size_t i = 0; i < profile->variables.count; i++) {
        const struct iccl_pair *pair = &profile->variables.items[i];
        fprintf(out, "%s%c%s\n", pair->name, iccl_config_prepends(pair->name) ? '+' : '=',
                pair->value);
    }
    for (size_t i = 0; i < profile->settings.count; i++)
        fprintf(out, "%s?%s\n", profile->settings.items[i].name, profile->settings.items[i].value);
}

/* NULL if there is no memory. */
static char *rules_of(const struct iccl_profile *profile, const char *here)
{
    char *rules = NULL;
    size_t bytes;
    FILE *out = open_memstream(&rules, &bytes);
    if (!out)
        return NULL;
    iccl_plan_write_rules(out, profile, here);
    if (fclose(out) == 0)
        return rules;
    free(rules);
    return NULL;
}

/* Neighbours with equal rules share them. */
static bool write_nodes(FILE *out, const struct iccl_config *config, const char *here)
{
    char *pending = NULL;
    for (size_t i = 0; i < config->node_count && ftell(out) <= (long)ICCL_PLAN_MAX; i++) {
        char *rules = rules_of(config->nodes[i].profile, here);
        bool same = rules && pending && strcmp(rules, pending) == 0;
        if (pending && !same)
            fprintf(out, "\n%s", pending);
        fprintf(out, "%c%s", same ? ',' : '@', config->nodes[i].host);
        free(pending);
        if (!(pending = rules))
            return false;
    }
    fprintf(out, "\n%s@\n", pending ? pending : "");
    free(pending);
    iccl_plan_write_rules(out, &config->common, here);
    return true;
}

infinicclResult_t iccl_plan_make(const struct iccl_config *config, const char *here, char **plan)
{
    size_t bytes;
    *plan = NULL;
    if (strchr(here, '\n'))
        return iccl_fail(infinicclInvalidArgument, "the current folder's name has a line break");
    FILE *out = open_memstream(plan, &bytes);
    if (!out)
        return iccl_fail_memory();
    bool whole = write_nodes(out, config, here);
    if (fclose(out) || !whole)
        return iccl_fail_memory();
    if (bytes > ICCL_PLAN_MAX)
        return iccl_fail(infinicclInvalidArgument,
                         "%s: the nodes' names and variables take more than %zu KiB; list nodes "
                         "with equal variables together",
                         config->source.path, ICCL_PLAN_MAX / ICCL_KIB);
    return infinicclSuccess;
}
