#include "backends/native/ucx/helper.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/clock.h"

#define SHORTEST_REST (100 * ICCL_MICROSECOND)
#define LONGEST_REST (25 * ICCL_MILLISECOND)

struct iccl_helper {
    struct iccl_helper *next;
    struct iccl_chores chores;
    pthread_t thread;
    sem_t stop;
    pid_t process; /* that runs the thread; 0 once it has ended */
};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct iccl_helper *helpers;
static pid_t exit_hook_process;

static void *run(void *argument)
{
    struct iccl_helper *helper = argument;
    for (uint64_t rest = LONGEST_REST;;) {
        uint64_t wake = iccl_now() + rest;
        struct timespec until = {(time_t)(wake / ICCL_SECOND), (long)(wake % ICCL_SECOND)};
        if (sem_clockwait(&helper->stop, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
        bool busy = helper->chores.tend(helper->chores.argument);
        rest = busy ? SHORTEST_REST : iccl_min(2 * rest, LONGEST_REST);
    }
}

/* False if it has ended already, or belongs to the parent of a fork. */
static bool end_thread(struct iccl_helper *helper)
{
    if (helper->process != getpid())
        return false;
    helper->process = 0;
    sem_post(&helper->stop);
    pthread_join(helper->thread, NULL);
    return true;
}

/* Registered after UCX was loaded, this runs before UCX's destructors pull the floor away. */
static void at_exit(void)
{
    if (exit_hook_process != getpid())
        return;
    pthread_mutex_lock(&list_lock);
    for (struct iccl_helper *helper = helpers; helper; helper = helper->next)
        if (end_thread(helper))
            helper->chores.at_exit(helper->chores.argument);
    pthread_mutex_unlock(&list_lock);
}

infinicclResult_t iccl_helper_start(const struct iccl_chores *chores, struct iccl_helper **out)
{
    struct iccl_helper *helper = malloc(sizeof *helper);
    if (!helper)
        return iccl_fail_memory();
    *helper = (struct iccl_helper){.chores = *chores, .process = getpid()};
    sem_init(&helper->stop, 0, 0);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper->thread, NULL, run, helper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        free(helper);
        errno = error;
        return iccl_fail(infinicclSystemError, "cannot start a thread: %m");
    }
    pthread_mutex_lock(&list_lock);
    if (!exit_hook_process)
        atexit(at_exit);
    exit_hook_process = helper->process;
    helper->next = helpers;
    helpers = *out = helper;
    pthread_mutex_unlock(&list_lock);
    return infinicclSuccess;
}

void iccl_helper_stop(struct iccl_helper *helper)
{
    if (!helper)
        return;
    pthread_mutex_lock(&list_lock);
    struct iccl_helper **place = &helpers;
    while (*place != helper)
        place = &(*place)->next;
    *place = helper->next;
    pthread_mutex_unlock(&list_lock);
    end_thread(helper);
    sem_destroy(&helper->stop);
    free(helper);
}
