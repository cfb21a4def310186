#include "common/settings/task.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#define MARK ((rlim_t)0x4943434c << 32)

void iccl_task_mark(int tasks)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_LOCKS, &limit) == 0)
        setrlimit(RLIMIT_LOCKS, &(struct rlimit){MARK | (rlim_t)tasks, limit.rlim_max});
}

int iccl_task_count(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_LOCKS, &limit);
    return limit.rlim_cur >> 31 == MARK >> 31 ? (int)(limit.rlim_cur - MARK) : 0;
}

void iccl_task_node_name(char *name, size_t capacity)
{
    const char *slurm = getenv("SLURMD_NODENAME");
    struct utsname host;
    uname(&host);
    snprintf(name, capacity, "%s", slurm && *slurm ? slurm : host.nodename);
}

/* NAME=HEX, with commas between. */
void iccl_task_pack(FILE *packed, const char *name, const char *value)
{
    fprintf(packed, "%s=", name);
    for (; *value; value++)
        fprintf(packed, "%02x", (unsigned char)*value);
    fputc(',', packed);
}

static void unpack(void)
{
    const char *packed = getenv(ICCL_TASK_VARIABLES);
    char *copy = packed && !getenv("SLURMD_NODENAME") ? strdup(packed) : NULL;
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        size_t length = 0;
        for (; value && value[2 * length] && value[2 * length + 1]; length++)
            value[length] =
                (char)strtol((char[]){value[2 * length], value[2 * length + 1], 0}, NULL, 16);
        if (value) {
            value[length] = '\0';
            setenv(name, value, 0);
        }
    }
    free(copy);
}

void iccl_task_restore(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, unpack);
}
