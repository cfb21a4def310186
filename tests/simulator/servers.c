#include "tests/simulator/servers.h"

#include <stdlib.h>
#include <string.h>

/* Linux numbers the first threads of all cores, and then the second. */
#define THREADS(cores) " pu:2(indexes=2*" #cores ":1*2)"

const struct server servers[] = {
    {"epyc-9654", 192, "pack:2 [numa] l3:12 core:8" THREADS(192)},
    {"epyc-9654-nps4", 192, "pack:2 group:4 [numa] l3:3 core:8" THREADS(192)},
    {"epyc-7742-nps4", 128, "pack:2 group:4 [numa] l3:4 core:4" THREADS(128)},
    {"xeon-8480", 112, "pack:2 [numa] l3:1 core:56" THREADS(112)},
    {"xeon-8480-snc4", 112, "pack:2 l3:1 group:4 [numa] core:14" THREADS(112)},
    {"xeon-6972p-snc3", 192, "pack:2 l3:1 group:3 [numa] core:32" THREADS(192)},
    {NULL, 0, NULL}};

const struct server *server_find(const char *name)
{
    const struct server *server = servers;
    while (server->name && strcmp(server->name, name) != 0)
        server++;
    return server->name ? server : NULL;
}

void server_locate(const struct server *server, int ranks,
                   struct iccl_locality localities[SERVER_CORES_MAX])
{
    static cpu_set_t sets[SERVER_CORES_MAX];
    const cpu_set_t *cpus[SERVER_CORES_MAX];
    for (int rank = 0; rank < ranks; rank++) {
        const int core = rank % 2 * server->cores / 2 + rank / 2;
        cpus[rank] = &sets[rank];
        CPU_ZERO(&sets[rank]);
        CPU_SET(core, &sets[rank]);
        CPU_SET(core + server->cores, &sets[rank]);
        localities[rank] = (struct iccl_locality){0};
    }
    setenv("HWLOC_SYNTHETIC", server->topology, 1);
    iccl_localities_find(cpus, ranks, localities);
}
