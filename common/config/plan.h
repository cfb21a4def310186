/* From a configuration to the rules of rules.h. */
#ifndef ICCL_CONFIG_PLAN_H
#define ICCL_CONFIG_PLAN_H

#include "common/config/config.h"

/* On a node whose entry has a folder: <dir>/build/<type>. */
#define ICCL_BUILD_DIR "ICCL_BUILD_DIR"

/* Writes text so that a rule leaves it as it is. */
void iccl_plan_write_literal(FILE *out, const char *text);

/* Writes a path of the file as a rule's value. A relative one starts from `here`. */
void iccl_plan_write_path(FILE *out, const char *path, const char *here);

/* Writes one profile's rules, a line each. */
void iccl_plan_write_rules(FILE *out, const struct iccl_profile *profile, const char *here);

/* The plan for all nodes, by their `host`. The caller frees it. */
infinicclResult_t iccl_plan_make(const struct iccl_config *config, const char *here, char **plan);

#endif
