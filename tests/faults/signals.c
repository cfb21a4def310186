/*
 * A rank that waits for SIGUSR1 with sigwait, having blocked it only after start-up. It prints the
 * name of each other thread that would take a signal, and "done" if it is still alive at the end.
 */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"
#include "infiniccl/infiniccl.h"

static void require(infinicclResult_t result)
{
    if (result == infinicclSuccess)
        return;
    puts(infinicclGetLastError(NULL));
    exit(1);
}

static void check_thread(const char *path)
{
    /* Signals 1 to 31, but for the two that cannot be blocked. */
    const unsigned long long all = 0x7fffffff & ~(1u << (SIGKILL - 1) | 1u << (SIGSTOP - 1));
    char line[256], name[sizeof line] = "";
    long thread = 0;
    FILE *status = fopen(path, "r");
    while (status && fgets(line, sizeof line, status)) {
        sscanf(line, "Name: %s", name);
        if (strncmp(line, "Pid:", 4) == 0)
            thread = strtol(line + 4, NULL, 10);
        if (strncmp(line, "SigBlk:", 7) == 0 && thread != getpid() &&
            (strtoull(line + 7, NULL, 16) & all) != all)
            printf("thread %s takes signals\n", name);
    }
    if (status)
        fclose(status);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    infinicclComm_t comm = NULL;
    void *buffer;
    require(infinicclInit(NULL, NULL));
    require(infinicclCommInitAll(&comm, 0, NULL));
    require(infinicclMemAlloc(&buffer, ICCL_MIB));
    require(infinicclAllReduce(buffer, buffer, ICCL_MIB, infinicclUInt8, infinicclMax, comm, NULL));
    require(infinicclStreamSynchronize(NULL));

    glob_t threads;
    if (glob("/proc/self/task/*/status", 0, NULL, &threads) != 0)
        return 1;
    for (size_t i = 0; i < threads.gl_pathc; i++)
        check_thread(threads.gl_pathv[i]);
    globfree(&threads);

    sigset_t wanted, before;
    int taken;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, &before);
    if (sigismember(&before, SIGUSR1))
        puts("the program's own thread has lost its mask");
    kill(getpid(), SIGUSR1);
    iccl_sleep(50 * ICCL_MILLISECOND);
    sigwait(&wanted, &taken);

    require(infinicclMemFree(buffer));
    require(infinicclCommDestroy(comm));
    require(infinicclFinalize());
    puts("done");
    return 0;
}
