/* What this process holds. */
#ifndef MEASURE_PROCESS_H
#define MEASURE_PROCESS_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The number after `label` on a line of the file. */
static inline double read_figure(const char *path, const char *label)
{
    char line[256];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) == 0) {
            fclose(file);
            return strtod(line + strlen(label), NULL);
        }
    }
    fprintf(stderr, "no '%s' in %s; run this on a minicluster, as root\n", label, path);
    exit(EXIT_FAILURE);
}

/* In MiB. Shared pages count in equal parts for those that map them. */
static inline double memory(void)
{
    const char *path = "/proc/self/smaps_rollup";
    return (read_figure(path, "Pss_Anon:") + read_figure(path, "Pss_Shmem:")) / 1024;
}

static inline void count_descriptors(double *all, double *sockets)
{
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' || fstatat(dirfd(folder), entry->d_name, &status, 0) != 0)
            continue;
        *all += 1;
        *sockets += S_ISSOCK(status.st_mode);
    }
    if (folder)
        closedir(folder);
}

#endif
