/* Threads of the library's own. */
#ifndef ICCL_UTIL_THREAD_H
#define ICCL_UTIL_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

/* Starts a thread that takes none of the program's signals. `name` has at most 15 characters. */
static inline bool iccl_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                     void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

/* False if the thread has not ended within `seconds`. A limit of 0 waits for ever. */
static inline bool iccl_thread_join(pthread_t thread, time_t seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += seconds;
    return pthread_timedjoin_np(thread, NULL, seconds ? &until : NULL) == 0;
}

#endif
