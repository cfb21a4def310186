/* Two-socket servers as hwloc would see them, from their makers' data sheets. */
#ifndef ICCL_TESTS_SERVERS_H
#define ICCL_TESTS_SERVERS_H

#include "devices/topology/locality.h"

#define SERVER_CORES_MAX 192

struct server {
    const char *name;
    int cores;
    const char *topology; /* for HWLOC_SYNTHETIC */
};

/* The last has no name. */
extern const struct server servers[];

/* NULL if there is none of that name. */
const struct server *server_find(const char *name);

/*
 * Asks the library where so many ranks are. Each is bound to a core with its threads, and they go
 * to the sockets in turn, as under Slurm's default distribution.
 */
void server_locate(const struct server *server, int ranks,
                   struct iccl_locality localities[SERVER_CORES_MAX]);

#endif
