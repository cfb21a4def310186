/* Lists of hosts as Slurm writes them: n[1-4,7],gpu[01-02]. */
#ifndef ICCL_CONFIG_HOSTS_H
#define ICCL_CONFIG_HOSTS_H

#include "common/util/error.h"

#define ICCL_HOST_MAX 256 /* a name, with its NUL */

typedef infinicclResult_t iccl_host_visitor(void *context, const char *host);

/* Visits each host in the written order, until a visit fails. The visitor bounds their number. */
infinicclResult_t iccl_hosts_visit(const char *list, iccl_host_visitor *visit, void *context);

#endif
