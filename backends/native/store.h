/*
 * A key-value store among the ranks of a world, for when its communicators cannot be relied on.
 * Each rank has its own value for a key, which stays readable while it has the world: on its node
 * in shared memory, and from others through whichever thread progresses its network.
 */
#ifndef ICCL_NATIVE_STORE_H
#define ICCL_NATIVE_STORE_H

#include "backends/team.h"

/* All of it outlives the store. */
struct iccl_store_setup {
    const struct iccl_neighbours *neighbours;
    int local_count;
    struct iccl_network *network; /* NULL on one node */
    struct iccl_tcp_endpoint *const *connections;
};

/* Start-up takes these two, and between them each rank publishes `*offset`. */
infinicclResult_t iccl_store_open(const struct iccl_team *team,
                                  const struct iccl_store_setup *setup, struct iccl_store **store,
                                  uint64_t *offset);
/* For each rank of this node. */
infinicclResult_t iccl_store_connect(struct iccl_store *store, int rank, uint64_t offset);

/* These three take NULL. A rank has a communicator from before another can use it to its end. */
void iccl_store_close(struct iccl_store *store);
void iccl_store_add_comm(struct iccl_store *store, uint64_t id);
void iccl_store_remove_comm(struct iccl_store *store, uint64_t id);

enum iccl_fate {
    ICCL_FATE_UNKNOWN,
    ICCL_FATE_LEFT, /* it does not have the team's communicator */
    ICCL_FATE_DEAD  /* its process has ended, or has closed the world */
};

/* The values that a team's ranks have for one key. One thread uses it. */
struct iccl_topic {
    /* By rank, as of the latest poll. A rank's fate comes no sooner than its last value. */
    struct iccl_blob *values; /* `data` is NULL for none */
    enum iccl_fate *fates;
};

#define ICCL_ALL_RANKS (-1)

/* A key is opened once. It needs a value before it is closed, unless that is after an error. */
infinicclResult_t iccl_topic_open(const struct iccl_team *team, uint64_t key,
                                  struct iccl_topic **topic);
/* Takes NULL. */
void iccl_topic_close(struct iccl_topic *topic);

/* Replaces this rank's value. */
infinicclResult_t iccl_topic_put(struct iccl_topic *topic, struct iccl_blob value);
/*
 * Exchanges values with `partner`, a rank or ICCL_ALL_RANKS, and takes in what else has come. It
 * never waits. The ranks of this node are always seen.
 */
infinicclResult_t iccl_topic_poll(struct iccl_topic *topic, int partner);
/* Leaves this rank's value with one that is not expected to answer again, if that takes no dial. */
void iccl_topic_give_up(struct iccl_topic *topic, int rank);

#endif
