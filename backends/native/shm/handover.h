/* Passes a descriptor from a node's first rank to the others, over an abstract socket. */
#ifndef ICCL_NATIVE_HANDOVER_H
#define ICCL_NATIVE_HANDOVER_H

#include <stdint.h>

#include "common/util/error.h"
#include "common/util/timer.h"

struct iccl_handover_ticket {
    uint64_t name, secret;
};

/* The first rank opens `*listener`, which it closes unless that is -1, and publishes the ticket. */
infinicclResult_t iccl_handover_listen(int *listener, struct iccl_handover_ticket *ticket);
/* Hands `file` to one guest and returns its number, or -1 if none comes in a moment. */
int iccl_handover_serve(int listener, const struct iccl_handover_ticket *ticket, int file);
infinicclResult_t iccl_handover_fetch(const struct iccl_handover_ticket *ticket, int guest,
                                      struct iccl_timer *timer, int *file);

#endif
