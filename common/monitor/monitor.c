#include "common/monitor/monitor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/monitor/sampler.h"
#include "common/trace/trace.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "common/util/thread.h"

#define ELECTION_EVERY (250 * ICCL_MILLISECOND)
#define EXIT_WAIT_SECONDS 2 /* a source that hangs must not keep the job */

static struct {
    bool running;
    pthread_t thread;
    int office, stop;
    struct sockaddr_un name;
    char list[ICCL_SETTING_VALUE_MAX];
    uint64_t interval;
} monitor;

/* False once the process is exiting. */
static bool pause_for(uint64_t duration)
{
    struct pollfd stop = {monitor.stop, POLLIN, 0};
    struct timespec span = {(time_t)(duration / ICCL_SECOND), (long)(duration % ICCL_SECOND)};
    return ppoll(&stop, 1, &span, NULL) <= 0;
}

/*
 * The sampler is whoever holds an abstract socket's name. That is local to the node, needs no
 * support from the file system, and is free again however its holder ends. Nobody listens on it.
 */
static bool win_office(void)
{
    while (bind(monitor.office, (struct sockaddr *)&monitor.name, sizeof monitor.name) != 0 &&
           errno == EADDRINUSE)
        if (!pause_for(ELECTION_EVERY))
            return false;
    return true;
}

static void *run(void *unused)
{
    struct iccl_sampler *sampler = win_office() ? iccl_sampler_open(monitor.list) : NULL;
    if (!sampler)
        return unused;
    uint64_t spent;
    do {
        uint64_t began = iccl_now();
        iccl_sampler_sample(sampler);
        spent = iccl_now() - began;
    } while (iccl_trace_is_open() &&
             pause_for(monitor.interval - iccl_min(spent, monitor.interval / 2)));
    iccl_sampler_sample(sampler);
    iccl_sampler_close(sampler);
    return unused;
}

static void stop(void)
{
    if (!monitor.running)
        return;
    eventfd_write(monitor.stop, 1);
    iccl_thread_join(monitor.thread, EXIT_WAIT_SECONDS);
}

static void leave_office(void)
{
    if (!monitor.running)
        return;
    close(monitor.office);
    close(monitor.stop);
    monitor.running = false;
}

static void watch_process(void)
{
    atexit(stop);
    pthread_atfork(NULL, NULL, leave_office);
}

static void name_office(const char *folder, const struct iccl_trace_header *who)
{
    struct stat place = {0};
    stat(folder, &place);
    uint64_t key = iccl_hash(ICCL_HASH_SEED, &place.st_ino, sizeof place.st_ino);
    key = iccl_hash(iccl_hash(key, who->node, sizeof who->node), who->job, sizeof who->job);
    monitor.name = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(monitor.name.sun_path + 1, sizeof monitor.name.sun_path - 1,
             "infiniccl-monitor-%u-%016" PRIx64, getuid(), key);
}

void iccl_monitor_start(const struct iccl_settings *settings, const char *folder,
                        const struct iccl_trace_header *who)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    memcpy(monitor.list, settings->monitor, sizeof monitor.list);
    monitor.interval = settings->monitor_interval;
    name_office(folder, who);
    monitor.office = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    monitor.stop = eventfd(0, EFD_CLOEXEC);
    monitor.running = true;
    if (monitor.office >= 0 && monitor.stop >= 0 &&
        iccl_thread_start(&monitor.thread, "iccl-monitor", run, NULL))
        return;
    iccl_log(ICCL_LOG_WARN, "rank %d on %s has no thread or descriptor to spare for the monitor",
             who->rank, who->node);
    leave_office();
}
