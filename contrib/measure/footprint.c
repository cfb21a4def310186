/*
 * What a rank holds beside its buffer, after start-up, small calls of every collective, and an
 * AllReduce of MIB mebibytes. Rank 0 prints the largest of each figure as a Markdown row.
 */
#include "contrib/measure/process.h"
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

static double bytes_received(void)
{
    return read_figure("/sys/class/net/eth0/statistics/rx_bytes", "");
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
