#include "devices/topology/numa.h"

#include <glob.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool holds_all(const char *node, const cpu_set_t *cpus)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/cpu%d", node, cpu);
        if (access(path, F_OK) != 0)
            return false;
    }
    return true;
}

int iccl_numa_find(const char *folder, const cpu_set_t *cpus)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/node[0-9]*", folder);
    glob_t nodes = {0};
    glob(pattern, GLOB_NOSORT, NULL, &nodes);
    int found = -1;
    for (size_t i = 0; i < nodes.gl_pathc && found < 0; i++)
        if (holds_all(nodes.gl_pathv[i], cpus))
            found = (int)strtol(nodes.gl_pathv[i] + strlen(folder) + strlen("/node"), NULL, 10);
    globfree(&nodes);
    return found;
}

void iccl_numa_keep_local(void *memory, size_t bytes)
{
    enum { WORD = CHAR_BIT * sizeof(unsigned long), MOST_NODES = 1024 };
    unsigned long nodes[MOST_NODES / WORD] = {0};
    unsigned cpu, node;
    int policy;
    if (syscall(SYS_get_mempolicy, &policy, NULL, 0, NULL, 0) != 0 || policy != MPOL_DEFAULT ||
        syscall(SYS_getcpu, &cpu, &node, NULL) != 0 || node >= MOST_NODES)
        return;
    nodes[node / WORD] = 1UL << node % WORD;
    syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, nodes, MOST_NODES + 1, 0);
}
