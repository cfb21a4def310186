/*
 * A rule is one line of text that changes one variable on a node. The file becomes rules on the
 * client, so that a node needs neither the file nor libyaml. This part needs only libc.
 *
 *   NAME=VALUE   sets the variable
 *   NAME+VALUE   puts folders at the front of a list with colons
 *   NAME?VALUE   gives a default, which a variable that is already set overrides
 *
 * In VALUE, $VAR, ${VAR}, ${VAR:-TEXT} and a leading ~ expand; \$, \~ and \\ do not.
 *
 * A plan holds the rules of all nodes. The line "@a,b" starts those of nodes a and b, and a last
 * "@" those of any other node.
 */
#ifndef ICCL_CONFIG_RULES_H
#define ICCL_CONFIG_RULES_H

#include "common/util/error.h"

/* Linux limits one variable to 128 KiB. */
#define ICCL_PLAN_MAX (120 * ICCL_KIB)

struct iccl_variables {
    void *context;
    const char *(*get)(void *context, const char *name);
    infinicclResult_t (*set)(void *context, const char *name, const char *value);
    infinicclResult_t (*set_default)(void *context, const char *name, const char *value);
    const char *home; /* for ~ where HOME is not set, as after --export=NONE; may be NULL */
};

/* A copy of `home`, or if that is NULL or empty, of the effective user's folder. May be NULL. */
char *iccl_rule_find_home(const char *home);

/* The length of the variable's name that starts `text`. */
size_t iccl_rule_name_length(const char *text);

/* Both take any text; what is malformed is InvalidArgument. */
infinicclResult_t iccl_rule_apply(const char *rule, const struct iccl_variables *variables);
infinicclResult_t iccl_plan_apply(const char *plan, const char *node,
                                  const struct iccl_variables *variables);

#endif
