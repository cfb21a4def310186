#include "backends/context.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"

#define EVENTS_MAX 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iccl_resource *resources;
/* A datagram socket in the abstract namespace: it has no file, and anyone on the node can ring. */
static pthread_mutex_t doorbell_lock = PTHREAD_MUTEX_INITIALIZER;
static int doorbell_socket = -1;
static uint64_t doorbell_name;

static void start_over(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_mutex_init(&doorbell_lock, NULL);
    resources = NULL;
    iccl_context_close_doorbell();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_over);
}

void iccl_context_add(struct iccl_resource *resource, const struct iccl_resource_ops *ops)
{
    *resource = (struct iccl_resource){ops, NULL, 1};
    pthread_mutex_lock(&lock);
    struct iccl_resource **end = &resources;
    while (*end)
        end = &(*end)->next;
    *end = resource;
    pthread_mutex_unlock(&lock);
}

struct iccl_resource *
iccl_context_find(const struct iccl_resource_ops *ops,
                  bool (*fits)(struct iccl_resource *resource, const void *wish), const void *wish)
{
    pthread_mutex_lock(&lock);
    struct iccl_resource *found = resources;
    while (found && (found->ops != ops || (fits && !fits(found, wish))))
        found = found->next;
    if (found)
        found->users++;
    pthread_mutex_unlock(&lock);
    return found;
}

void iccl_context_drop(struct iccl_resource *resource)
{
    if (!resource)
        return;
    pthread_mutex_lock(&lock);
    bool last = --resource->users == 0;
    for (struct iccl_resource **link = &resources; last && *link; link = &(*link)->next) {
        if (*link == resource) {
            *link = resource->next;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    if (last)
        resource->ops->close(resource);
}

bool iccl_context_needs_thread(void)
{
    bool needs = false;
    pthread_mutex_lock(&lock);
    for (const struct iccl_resource *it = resources; it; it = it->next)
        needs |= it->ops->serve != NULL;
    pthread_mutex_unlock(&lock);
    return needs;
}

void iccl_context_exit(void)
{
    pthread_mutex_lock(&lock);
    for (struct iccl_resource *it = resources; it; it = it->next)
        if (it->ops->at_exit)
            it->ops->at_exit(it);
    pthread_mutex_unlock(&lock);
}

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = sprintf(address->sun_path + 1, "infiniccl-doorbell-%016" PRIx64, name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool open_doorbell(void)
{
    uint64_t name;
    struct sockaddr_un address;
    if (doorbell_name || getrandom(&name, sizeof name, 0) < 0)
        return doorbell_name;
    if (doorbell_socket < 0)
        doorbell_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (doorbell_socket >= 0 &&
        bind(doorbell_socket, (struct sockaddr *)&address, address_of(name, &address)) == 0)
        doorbell_name = name;
    return doorbell_name;
}

uint64_t iccl_context_doorbell(void)
{
    pthread_mutex_lock(&doorbell_lock);
    uint64_t name = open_doorbell() ? doorbell_name : 0;
    pthread_mutex_unlock(&doorbell_lock);
    return name;
}

/* A ring that is lost costs time and no more: a thread with requests never sleeps for long. */
void iccl_context_ring(uint64_t doorbell)
{
    struct sockaddr_un address;
    pthread_mutex_lock(&doorbell_lock);
    int sender = open_doorbell() ? doorbell_socket : -1;
    pthread_mutex_unlock(&doorbell_lock);
    /* Outside the lock, as the thread that wakes may take this CPU at once. */
    sendto(sender, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address,
           address_of(doorbell, &address));
}

void iccl_context_close_doorbell(void)
{
    pthread_mutex_lock(&doorbell_lock);
    if (doorbell_socket >= 0)
        close(doorbell_socket);
    doorbell_socket = -1;
    doorbell_name = 0;
    pthread_mutex_unlock(&doorbell_lock);
}

/* The first is the doorbell's. */
static void await_events(struct pollfd *events, nfds_t count, uint64_t duration)
{
    struct timespec span = iccl_timespec(duration);
    if (duration && ppoll(events, count, duration == ICCL_NEVER ? NULL : &span, NULL) > 0)
        for (char ring; events->revents && recv(events->fd, &ring, 1, 0) >= 0;)
            continue;
}

void iccl_context_sleep(uint64_t duration, bool urgent)
{
    struct pollfd events[EVENTS_MAX] = {{doorbell_socket, POLLIN, 0}};
    nfds_t count = 1;
    pthread_mutex_lock(&lock);
    for (struct iccl_resource *it = resources; it; it = it->next) {
        int files[ICCL_RESOURCE_FILES] = {-1, -1};
        if (it->ops->serve)
            it->ops->serve(it, urgent, &duration, files);
        for (int i = 0; i < ICCL_RESOURCE_FILES; i++) {
            if (files[i] >= 0 && count < EVENTS_MAX)
                events[count++] = (struct pollfd){files[i], POLLIN, 0};
            else if (files[i] >= 0)
                duration = iccl_min(duration, ICCL_MILLISECOND);
        }
    }
    pthread_mutex_unlock(&lock);
    await_events(events, count, duration);
}

void iccl_context_nap(uint64_t duration)
{
    await_events(&(struct pollfd){doorbell_socket, POLLIN, 0}, 1, duration);
}
