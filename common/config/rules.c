#include "common/config/rules.h"

#include <ctype.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_BYTES 256

size_t iccl_rule_name_length(const char *text)
{
    size_t length = 0;
    if (!isdigit((unsigned char)*text))
        while (length < NAME_BYTES - 1 &&
               (isalnum((unsigned char)text[length]) || text[length] == '_'))
            length++;
    return length;
}

static const char *look_up(const struct iccl_variables *variables, const char *start, size_t length)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)length, start);
    const char *value = variables->get(variables->context, name);
    return value ? value : "";
}

/* Each expand_ function writes what the text at `at` stands for, and returns what follows it. */
static const char *expand_dollar(FILE *out, const char *at, const struct iccl_variables *variables)
{
    bool braces = at[1] == '{';
    const char *name = at + 1 + braces, *end = name + iccl_rule_name_length(name);
    const char *close = braces ? strchr(end, '}') : end;
    if (end == name || !close || (close != end && strncmp(end, ":-", 2) != 0)) {
        fputc('$', out);
        return at + 1;
    }
    const char *value = look_up(variables, name, (size_t)(end - name));
    if (*value || close == end)
        fputs(value, out);
    else
        fwrite(end + 2, 1, (size_t)(close - end - 2), out);
    return close + braces;
}

static const char *expand_home(FILE *out, const char *at, const struct iccl_variables *variables)
{
    const char *home = look_up(variables, "HOME", strlen("HOME"));
    fputs(*home || !variables->home ? home : variables->home, out);
    return at + 1;
}

char *iccl_rule_find_home(const char *home)
{
    if (home && *home)
        return strdup(home);
    const struct passwd *user = getpwuid(geteuid());
    return user ? strdup(user->pw_dir) : NULL;
}

static void expand(FILE *out, const char *text, bool list, const struct iccl_variables *variables)
{
    for (const char *at = text; *at && ftell(out) <= (long)ICCL_PLAN_MAX;) {
        bool leading = at == text || (list && at[-1] == ':');
        if (*at == '$') {
            at = expand_dollar(out, at, variables);
        } else if (*at == '~' && leading && (!at[1] || at[1] == '/' || (list && at[1] == ':'))) {
            at = expand_home(out, at, variables);
        } else {
            at += *at == '\\' && at[1] && strchr("$~\\", at[1]);
            fputc(*at++, out);
        }
    }
}

/* An empty member, as an unset variable leaves, would mean the current folder. */
static void drop_empty_members(char *list)
{
    char *to = list;
    for (const char *from = list; *from; from++)
        if (*from != ':' || (to != list && from[1] && from[1] != ':'))
            *to++ = *from;
    *to = '\0';
}

static infinicclResult_t store(const struct iccl_variables *variables, const char *name, char how,
                               char *value)
{
    if (strlen(value) > ICCL_PLAN_MAX)
        return iccl_fail(infinicclInvalidArgument, "%s expands to more than %zu KiB", name,
                         ICCL_PLAN_MAX / ICCL_KIB);
    if (how == '+')
        drop_empty_members(value);
    return (how == '?' ? variables->set_default : variables->set)(variables->context, name, value);
}

infinicclResult_t iccl_rule_apply(const char *rule, const struct iccl_variables *variables)
{
    size_t length = iccl_rule_name_length(rule), bytes;
    char name[NAME_BYTES], how = rule[length], *value = NULL;
    if (!length || !how || !strchr("=+?", how))
        return iccl_fail(infinicclInvalidArgument, "'%.60s' does not set a variable", rule);
    snprintf(name, sizeof name, "%.*s", (int)length, rule);
    FILE *out = open_memstream(&value, &bytes);
    if (!out)
        return iccl_fail_memory();
    expand(out, rule + length + 1, how == '+', variables);
    if (how == '+')
        fprintf(out, ":%s", look_up(variables, name, length));
    infinicclResult_t result =
        fclose(out) ? iccl_fail_memory() : store(variables, name, how, value);
    free(value);
    return result;
}

static bool heads_node(char *nodes, const char *node)
{
    if (!*nodes)
        return true;
    while (nodes)
        if (strcmp(strsep(&nodes, ","), node) == 0)
            return true;
    return false;
}

infinicclResult_t iccl_plan_apply(const char *plan, const char *node,
                                  const struct iccl_variables *variables)
{
    /* A copy also because the plan may itself be one of the variables. */
    char *copy = strdup(plan);
    if (!copy)
        return iccl_fail_memory();
    infinicclResult_t result = infinicclSuccess;
    bool ours = false;
    for (char *rest = copy; rest && result == infinicclSuccess;) {
        char *line = strsep(&rest, "\n");
        if (*line == '@' && ours)
            break;
        if (*line == '@')
            ours = heads_node(line + 1, node);
        else if (ours && *line)
            result = iccl_rule_apply(line, variables);
    }
    free(copy);
    return result;
}
