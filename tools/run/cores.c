#include "tools/run/cores.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>

#include "tools/common/heap.h"

/* A core goes by the number of its first hardware thread. */
static int core_of(int cpu)
{
    char line[32];
    FILE *file = fopen(
        lasting_text("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu), "re");
    if (!file)
        return cpu;
    int core = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 10) : cpu;
    fclose(file);
    return core >= 0 && core < cpu ? core : cpu;
}

void cores_bind(int rank, int ranks)
{
    cpu_set_t allowed, share;
    int core[CPU_SETSIZE], place[CPU_SETSIZE] = {0}, cores = 0; /* a place counts from 1 */
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        core[cpu] = CPU_ISSET(cpu, &allowed) ? core_of(cpu) : -1;
        if (core[cpu] >= 0 && !place[core[cpu]])
            place[core[cpu]] = ++cores;
    }
    if (cores < ranks)
        return;
    CPU_ZERO(&share);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (core[cpu] >= 0 && (place[core[cpu]] - 1) * ranks / cores == rank)
            CPU_SET(cpu, &share);
    if (sched_setaffinity(0, sizeof share, &share) != 0)
        warn("rank %d is not bound to its cores", rank);
}
