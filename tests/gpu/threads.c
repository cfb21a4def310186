/* Calls that have returned early, and the threads that made them. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/gpu/job.h"

static void *send_large(void *unused)
{
    MUST(gpu.SetDevice(job.device));
    MUST(infinicclSend(job.in, LARGE, infinicclInt32, 1, job.comm, job.stream));
    return unused;
}

static void exit_after(bool in_thread)
{
    pthread_t thread;
    if (job.rank == 0) {
        if (in_thread)
            MUST(pthread_create(&thread, NULL, send_large, NULL) || pthread_join(thread, NULL));
        else
            send_large(NULL);
        exit(0);
    }
    usleep(200000);
    MUST(job.rank == 1 && infinicclRecv(job.out, LARGE, infinicclInt32, 0, job.comm, job.stream));
    CHECK(job.rank != 1 || holds(job.out, LARGE, 1));
}

static void exit_after_send(void)
{
    exit_after(false);
}

static void exit_after_thread(void)
{
    exit_after(true);
}

static infinicclComm_t comms[2];

static void *sum_on_default_stream(void *argument)
{
    infinicclComm_t *comm = argument;
    const size_t half = (size_t)(comm - comms) * 1000;
    MUST(gpu.SetDevice(job.device));
    if ((comm - comms + job.rank) % 2)
        usleep(200000);
    MUST(infinicclAllReduce(job.in, job.out + half, 1000, infinicclInt32, infinicclSum, *comm,
                            NULL));
    MUST(infinicclStreamSynchronize(NULL));
    return NULL;
}

/* The two calls come in another order on each rank. */
static void shared_default_stream(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        MUST(infinicclCommSplit(job.comm, 0, job.rank, &comms[i]));
    for (int i = 0; i < 2; i++)
        MUST(pthread_create(&threads[i], NULL, sum_on_default_stream, &comms[i]));
    for (int i = 0; i < 2; i++)
        MUST(pthread_join(threads[i], NULL) || infinicclCommDestroy(comms[i]));
    CHECK(holds(job.out, 2000, total()));
}

const struct test_case thread_cases[] = {
    {"exit_after_send", exit_after_send},
    {"exit_after_thread", exit_after_thread},
    {"shared_default_stream", shared_default_stream},
    {NULL, NULL},
};
