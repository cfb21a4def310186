/* Finds a rendezvous among several addresses, and gets admitted to it. */
#ifndef ICCL_BOOT_DIAL_H
#define ICCL_BOOT_DIAL_H

#include "pmix/socket.h"
#include "pmix/wire.h"

#define ICCL_TARGET_ADDRESSES_MAX 64

struct iccl_target {
    struct iccl_keys keys;
    union iccl_address addresses[ICCL_TARGET_ADDRESSES_MAX];
    size_t count;
    bool may_start_later;    /* so a refusal is not final */
    bool has_only_loopback;  /* so a missing route is final */
    const int *own_listener; /* of a server in this process, or NULL. Once it stops, so does this */

    /* For messages. */
    char server[384];   /* who should answer */
    const char *remedy; /* if nobody does */
};

/* Tries all addresses at once. Only a server that greets with the token is shown the secret. */
infinicclResult_t iccl_dial(const struct iccl_target *target, const struct iccl_hello *hello,
                            struct iccl_timer *timer, int *fd);

/* Whether the server answers in time, and is not idle. It is told nothing. */
bool iccl_dial_probe(const struct iccl_target *target, uint64_t timeout);

#endif
