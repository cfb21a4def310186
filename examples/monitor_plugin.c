/*
 * A monitor plugin: how full a file system is, and how fast the node's processes start.
 *
 *   cc -shared -fPIC $(pkg-config --cflags infiniccl) monitor_plugin.c -o disk.so
 *   srun --iccl-profile=prof --iccl-monitor=cpu,plugin:$PWD/disk.so:/scratch ./app
 */
#include <infiniccl/monitor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

static const char *open_disk(const char *argument, void **state)
{
    const char *folder = *argument ? argument : ".";
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return "this node has no such folder";
    *state = (void *)folder;
    return NULL;
}

static void sample_disk(void *folder, infinicclMonitorSink *sink)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) == 0)
        sink->level(sink, "Disk: free", "B", (double)disk.f_bavail * (double)disk.f_frsize);

    FILE *file = fopen("/proc/stat", "r");
    if (!file)
        return;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, "processes ", 10) == 0)
            sink->total(sink, "Processes: started", "", (double)strtoull(line + 10, NULL, 10));
    fclose(file);
}

const infinicclMonitor infinicclMonitorPlugin = {INFINICCL_MONITOR_VERSION, open_disk, sample_disk,
                                                 NULL};
