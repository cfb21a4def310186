/*
 * What a rank holds beside its buffer, after start-up, small calls of every collective, and an
 * AllReduce of MIB mebibytes. Rank 0 prints the largest of each figure as a Markdown row.
 */
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "examples/example.h"

enum {
    START_BYTES,
    SMALL_SOCKETS,
    SMALL_DESCRIPTORS,
    SMALL_MEMORY,
    SOCKETS,
    DESCRIPTORS,
    MEMORY,
    PEAK_MEMORY,
    FIGURES
};

/* The number after `label` on a line of the file. */
static double read_figure(const char *path, const char *label)
{
    char line[256];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) == 0) {
            fclose(file);
            return strtod(line + strlen(label), NULL);
        }
    }
    fprintf(stderr, "footprint: no '%s' in %s; run this on a minicluster, as root\n", label, path);
    exit(EXIT_FAILURE);
}

static double bytes_received(void)
{
    return read_figure("/sys/class/net/eth0/statistics/rx_bytes", "");
}

/* In MiB. Shared pages count in equal parts for those that map them. */
static double memory(void)
{
    const char *path = "/proc/self/smaps_rollup";
    return (read_figure(path, "Pss_Anon:") + read_figure(path, "Pss_Shmem:")) / 1024;
}

static void count_descriptors(double *all, double *sockets)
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

static void call_each(const struct job *job, float *send, float *recv)
{
    const infinicclDataType_t type = infinicclFloat32;
    const size_t count = 4;
    CHECK(infinicclAllReduce(send, recv, count, type, infinicclSum, job->comm, NULL));
    CHECK(infinicclReduceScatter(send, recv, count, type, infinicclSum, job->comm, NULL));
    CHECK(infinicclAllGather(send, recv, count, type, job->comm, NULL));
    CHECK(infinicclAllToAll(send, recv, count, type, job->comm, NULL));
    CHECK(infinicclReduce(send, recv, count, type, infinicclSum, 0, job->comm, NULL));
    CHECK(infinicclBroadcast(send, recv, count, type, 0, job->comm, NULL));
    CHECK(infinicclGather(send, recv, count, type, 0, job->comm, NULL));
    CHECK(infinicclScatter(send, recv, count, type, 0, job->comm, NULL));
}

int main(int argc, char **argv)
{
    const size_t mebibytes = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    const size_t count = mebibytes * (1 << 20) / sizeof(float);
    if (!count) {
        fprintf(stderr, "Usage: footprint MIB\n");
        return 2;
    }
    double figures[FIGURES] = {-bytes_received()};
    struct job job = start(&argc, &argv);
    figures[START_BYTES] = (figures[START_BYTES] + bytes_received()) / 1024;

    float *buffer = calloc(count, sizeof *buffer);
    check(buffer ? infinicclSuccess : infinicclSystemError, "calloc");
    call_each(&job, buffer, buffer + (size_t)4 * job.size);
    count_descriptors(&figures[SMALL_DESCRIPTORS], &figures[SMALL_SOCKETS]);
    figures[SMALL_MEMORY] = memory();

    for (size_t i = 0; i < count; i++)
        buffer[i] = (float)(i % 251);
    CHECK(
        infinicclAllReduce(buffer, buffer, count, infinicclFloat32, infinicclSum, job.comm, NULL));
    for (size_t i = 0; i < count; i++)
        job.wrong += buffer[i] != (float)(i % 251 * job.size);
    CHECK(infinicclBarrier(job.comm, NULL));
    count_descriptors(&figures[DESCRIPTORS], &figures[SOCKETS]);
    figures[MEMORY] = memory() - (double)mebibytes;
    figures[PEAK_MEMORY] = read_figure("/proc/self/status", "VmHWM:") / 1024 - (double)mebibytes;
    free(buffer);

    CHECK(infinicclAllReduce(figures, figures, FIGURES, infinicclFloat64, infinicclMax, job.comm,
                             NULL));
    for (int i = 0; job.rank == 0 && i < FIGURES; i++)
        printf("%s%.*f |%s", i ? " " : "| ", i == SMALL_MEMORY || i >= MEMORY, figures[i],
               i == FIGURES - 1 ? "\n" : "");
    return finish(&job, "footprint", NULL, NULL);
}
