/* What is right and wrong with Slurm on this node. It asks Slurm's own commands. */
#ifndef ICCL_INFO_SITE_H
#define ICCL_INFO_SITE_H

#include "tools/info/output.h"

#define ICCL_RELEASE_MAX 32

struct iccl_site {
    char slurm[ICCL_RELEASE_MAX], pmix[ICCL_RELEASE_MAX]; /* "" if unknown */
    bool pmix_may_hang;
};

/* Adds a row to `checks` for each question. */
void iccl_site_examine(struct iccl_site *site, json_t *checks);

/* Takes over `detail`. */
void iccl_site_add_check(json_t *checks, const char *name, bool ok, json_t *detail);

#endif
