/*
 * Runs one case as a rank of a job, through the released API and the vendor's runtime alone.
 * Usage: cases NAME
 */
#include "tests/gpu/job.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct job job;
static union {
    int32_t whole;
    float real;
} host[LARGE];

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "rank %d, %s:%d: %s (%s)\n", job.rank, file, line, what,
            infinicclGetLastError(NULL));
    _exit(1);
}

void copy(void *to, const void *from, size_t count)
{
    if (!job.has_gpu) {
        memcpy(to, from, count * sizeof *host);
        return;
    }
    MUST(gpu.MemcpyAsync(to, from, count * sizeof *host, GPU_ANY_DIRECTION, job.stream));
    MUST(gpu.StreamSynchronize(job.stream));
}

/* The inputs of all cases range from 0 to less than their sum. */
float tolerance(float largest)
{
    const char *codec = getenv("ICCL_COMPRESS");
    if (codec && strncmp(codec, "rel:", 4) == 0)
        return strtof(codec + 4, NULL) * largest;
    return codec && strcmp(codec, "int8") == 0 ? 0.03F * largest : 0;
}

void fill(int32_t *buffer, size_t count, int factor)
{
    for (size_t i = 0; i < count; i++) {
        host[i].whole = factor * (int32_t)(i % 1000 + 1);
        if (job.type == infinicclFloat32)
            host[i].real = (float)host[i].whole;
    }
    copy(buffer, host, count);
}

bool holds(const int32_t *buffer, size_t count, int factor)
{
    copy(host, buffer, count);
    const float most = tolerance(1000.0F * (float)factor);
    for (size_t i = 0; i < count; i++) {
        const int32_t expected = factor * (int32_t)(i % 1000 + 1);
        if (job.type == infinicclFloat32 ? !(fabsf(host[i].real - (float)expected) <= most)
                                         : host[i].whole != expected)
            return false;
    }
    return true;
}

int total(void)
{
    return job.size * (job.size + 1) / 2;
}

infinicclResult_t sum(infinicclComm_t comm, size_t count)
{
    return infinicclAllReduce(job.in, job.out, count, job.type, infinicclSum, comm, job.stream);
}

infinicclResult_t large_sum(void)
{
    return sum(job.comm, LARGE);
}

void check_sum(infinicclComm_t comm, size_t count)
{
    MUST(sum(comm, count));
    CHECK(holds(job.out, count, total()));
}

infinicclResult_t shift(size_t count)
{
    MUST(infinicclGroupStart());
    MUST(infinicclRecv(job.out, count, infinicclInt32, job.before, job.comm, job.stream));
    MUST(infinicclSend(job.in, count, infinicclInt32, job.next, job.comm, job.stream));
    return infinicclGroupEnd();
}

void expect_error(infinicclResult_t expected, const char *text)
{
    infinicclResult_t error = infinicclSuccess;
    for (int naps = 0; error == infinicclSuccess && naps < 20000; naps++, usleep(1000))
        MUST(infinicclCommGetAsyncError(job.comm, &error));
    const char *message = infinicclGetLastError(job.comm);
    CHECK(error == expected && strstr(message, text));
}

static void start(void)
{
    MUST(infinicclInit(NULL, NULL));
    MUST(infinicclCommInitAll(&job.comm, 0, NULL));
    MUST(infinicclCommUserRank(job.comm, &job.rank));
    MUST(infinicclCommCount(job.comm, &job.size));
    MUST(infinicclCommDevice(job.comm, &job.device));
    job.type = getenv("ICCL_COMPRESS") ? infinicclFloat32 : infinicclInt32;
    job.next = (job.rank + 1) % job.size;
    job.before = (job.rank + job.size - 1) % job.size;
    static int32_t own[2][LARGE];
    job.in = own[0];
    job.out = own[1];
    if ((job.has_gpu = job.device >= 0)) {
        CHECK(gpu_bind());
        MUST(gpu.SetDevice(job.device));
        MUST(gpu.StreamCreateWithFlags(&job.stream, GPU_NON_BLOCKING));
        MUST(gpu.Malloc((void **)&job.in, sizeof host));
        MUST(gpu.Malloc((void **)&job.out, sizeof host));
    }
    fill(job.in, LARGE, job.rank + 1);
}

int main(int argc, char **argv)
{
    const struct test_case *const lists[] = {codec_cases, comm_cases,   failure_cases,
                                             graph_cases, stream_cases, thread_cases};
    for (size_t i = 0; i < sizeof lists / sizeof *lists && argc == 2; i++) {
        for (const struct test_case *it = lists[i]; it->name; it++) {
            if (strcmp(it->name, argv[1]) != 0)
                continue;
            start();
            it->run();
            /* Whatever has failed, the stream must be free again. */
            MUST(job.has_gpu && gpu.StreamSynchronize(job.stream));
            MUST(job.comm && infinicclCommDestroy(job.comm));
            MUST(infinicclFinalize());
            return 0;
        }
    }
    fprintf(stderr, "name one case\n");
    return 2;
}
