/* Threads that we, or the libraries that we load, start. None takes the program's signals. */
#ifndef ICCL_UTIL_THREAD_H
#define ICCL_UTIL_THREAD_H

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>

#include "common/util/timer.h"

/* `name` has at most 15 characters. A failure sets errno. */
static inline bool iccl_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                     void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        errno = error;
    else
        pthread_setname_np(*thread, name);
    return !error;
}

/* False if the thread has not ended within `seconds`. A limit of 0 waits for ever. */
static inline bool iccl_thread_join(pthread_t thread, time_t seconds)
{
    struct iccl_timer timer = iccl_timer_start((uint64_t)seconds * ICCL_SECOND);
    int error;
    do {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until = iccl_timespec(until.tv_sec * ICCL_SECOND + until.tv_nsec + iccl_timer_nap(&timer));
        error = pthread_timedjoin_np(thread, NULL, &until);
    } while (error == ETIMEDOUT && !iccl_timer_expired(&timer));
    return !error;
}

struct iccl_signal_guard {
    sigset_t before;
    bool has_deputy;
    pthread_t deputy;
    sem_t over;
};

static inline void *iccl_signals_deputise(void *argument)
{
    struct iccl_signal_guard *guard = argument;
    sigset_t taken;
    sigemptyset(&taken);
    for (const int *number = (const int[]){SIGTERM, SIGINT, SIGHUP, SIGQUIT, 0}; *number; number++)
        if (!sigismember(&guard->before, *number))
            sigaddset(&taken, *number);
    pthread_sigmask(SIG_UNBLOCK, &taken, NULL);
    while (sem_wait(&guard->over) != 0)
        continue;
    return NULL;
}

/*
 * Put these two around a library's call that may start threads, which inherit the caller's mask.
 * Such a call may wait long for other ranks, so meanwhile a short-lived thread takes the signals
 * that ask a program to end, unless the caller had them blocked. All others stay pending.
 */
static inline void iccl_signals_block(struct iccl_signal_guard *guard)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &guard->before);
    sem_init(&guard->over, 0, 0);
    guard->has_deputy = pthread_create(&guard->deputy, NULL, iccl_signals_deputise, guard) == 0;
}

/* Leaves errno alone. */
static inline void iccl_signals_restore(struct iccl_signal_guard *guard)
{
    int error = errno;
    sem_post(&guard->over);
    if (guard->has_deputy)
        pthread_join(guard->deputy, NULL);
    sem_destroy(&guard->over);
    pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
    errno = error;
}

#endif
