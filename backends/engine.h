/* Runs the steps of a plan, without ever waiting: messages, arithmetic, copies and inner calls. */
#ifndef ICCL_BACKENDS_ENGINE_H
#define ICCL_BACKENDS_ENGINE_H

#include "backends/link.h"
#include "backends/team.h"
#include "devices/cpu/kernels/kernels.h"

struct iccl_engine {
    const struct iccl_team *team;
    const struct iccl_kernel_set *kernels;
    const void **sources; /* room for one from each rank */
    size_t stream_from;   /* a destination of this size is written past the cache */
    bool by_vectors;      /* a smaller one with a loop of our own, and not with memcpy */
    char *piece;          /* ICCL_TURN_BYTES_MAX, for a result on its way past the cache */
    bool polls_network;   /* its owner does, between two passes over the steps */
    struct iccl_coder *coder;
    infinicclResult_t (*seal)(struct iccl_coder *coder, const struct iccl_step *step);
};

/* A plan whose ports have their links. */
struct iccl_run {
    struct iccl_plan plan;
    int first, pending; /* no step before `first` is pending */
};

/* Gives each port of a fresh wave its turn on its link. */
static inline void iccl_port_attach(struct iccl_port *port, struct iccl_link *link)
{
    port->link = link;
    port->turn = link->next_turn++;
}

/* Gives each pending step one chance. A message with another signature or length is InvalidUsage.
 */
infinicclResult_t iccl_engine_advance(const struct iccl_engine *engine, struct iccl_run *run,
                                      bool *moved);

/* Appends the ranks that the run waits for, up to `capacity` in all, and returns the new count. */
int iccl_engine_blockers(const struct iccl_run *run, int *ranks, int count, int capacity);

/* Records that two ranks made different calls. */
infinicclResult_t iccl_fail_mismatch(const struct iccl_team *team,
                                     const struct iccl_signature *mine, int peer,
                                     const struct iccl_signature *theirs);

#endif
