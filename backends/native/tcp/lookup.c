#include "backends/native/tcp/lookup.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/thread.h"
#include "pmix/socket.h"

struct iccl_lookup {
    atomic_int users, count;
    struct in6_addr ips[ICCL_LOOKUP_MAX];
    char host[];
};

static void *look_up(void *argument)
{
    struct iccl_lookup *lookup = argument;
    struct addrinfo *list;
    int count = 0;
    if (!getaddrinfo(lookup->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list)) {
        for (const struct addrinfo *it = list; it && count < ICCL_LOOKUP_MAX; it = it->ai_next)
            lookup->ips[count++] = iccl_address_ip(it->ai_addr);
        freeaddrinfo(list);
    }
    lookup->count = count;
    iccl_lookup_release(lookup);
    return NULL;
}

struct iccl_lookup *iccl_lookup_start(const char *host)
{
    struct iccl_lookup *lookup = calloc(1, sizeof *lookup + strlen(host) + 1);
    if (!lookup)
        return NULL;
    lookup->users = 2;
    lookup->count = -1;
    stpcpy(lookup->host, host);
    pthread_t thread;
    if (!iccl_thread_start(&thread, "iccl-lookup", look_up, lookup)) {
        free(lookup);
        return NULL;
    }
    pthread_detach(thread);
    return lookup;
}

int iccl_lookup_test(const struct iccl_lookup *lookup, struct in6_addr ips[ICCL_LOOKUP_MAX])
{
    int count = lookup->count;
    if (count > 0)
        memcpy(ips, lookup->ips, sizeof lookup->ips);
    return count;
}

void iccl_lookup_release(struct iccl_lookup *lookup)
{
    if (lookup && --lookup->users == 0)
        free(lookup);
}
