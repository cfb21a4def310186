#include "tools/info/paths.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/fabric.h"
#include "lib/create.h"
#include "pmix/subset.h"

#define MESSAGE_BYTES (4 * ICCL_MIB)
#define TRIAL_TIME (250 * ICCL_MILLISECOND)
#define PAIR_PATIENCE (10 * ICCL_SECOND)
#define ROUNDS 3

struct node_trial {
    char from[ICCL_NODE_MAX], to[ICCL_NODE_MAX];
    struct iccl_path_report path;
    uint64_t rate;                /* Mbit/s */
    char error[ICCL_MESSAGE_MAX]; /* "" if it worked */
};

/* A message's first byte says whether another follows. */
static infinicclResult_t send_for_a_while(infinicclComm_t pair, char *buffer, uint64_t *rate)
{
    const uint64_t began = iccl_now();
    size_t bytes = 0;
    for (*buffer = true; *buffer; bytes += MESSAGE_BYTES) {
        *buffer = iccl_now() - began < TRIAL_TIME;
        ICCL_TRY(infinicclSend(buffer, MESSAGE_BYTES, infinicclChar, 1, pair, NULL));
    }
    ICCL_TRY(infinicclBarrier(pair, NULL));
    *rate = bytes * 8000 / (iccl_now() - began);
    return infinicclSuccess;
}

static infinicclResult_t measure(infinicclComm_t pair, bool sends, uint64_t *rate)
{
    static char buffer[MESSAGE_BYTES];
    ICCL_TRY(infinicclBarrier(pair, NULL));
    if (sends)
        return send_for_a_while(pair, buffer, rate);
    do
        ICCL_TRY(infinicclRecv(buffer, MESSAGE_BYTES, infinicclChar, 0, pair, NULL));
    while (*buffer);
    return infinicclBarrier(pair, NULL);
}

/* Collective over the job. A rank whose `color` is negative only keeps the others company. */
static infinicclResult_t try_pair(struct iccl_boot *job, const struct iccl_settings *settings,
                                  int color, bool sends, struct node_trial *trial)
{
    struct iccl_boot *boot;
    struct iccl_comm *comm = NULL;
    ICCL_TRY(iccl_boot_split(job, color, !sends, settings->timeout, &boot));
    infinicclResult_t result = color < 0
                                   ? infinicclSuccess
                                   : iccl_comm_create(boot, settings, (struct iccl_device_wish){0},
                                                      infinicclSuccess, &comm);
    boot->close(boot);
    infinicclComm_t pair = NULL;
    if (comm) {
        comm->team.settings.timeout = iccl_min(settings->timeout, PAIR_PATIENCE);
        result = iccl_comm_publish(comm, &pair);
    }
    if (pair)
        result = measure(pair, sends, &trial->rate);
    if (sends && result != infinicclSuccess) {
        snprintf(trial->error, sizeof trial->error, "%s", iccl_error_message());
    } else if (sends && pair) {
        const struct iccl_fabric *fabric = comm->team.world->fabric;
        if (fabric->network)
            iccl_network_report_path(fabric->network, fabric->connections[1], &trial->path);
    }
    /* The receiver must not hang up before the sender has looked at the connection. */
    if (pair && result == infinicclSuccess)
        infinicclBarrier(pair, NULL);
    if (pair)
        infinicclCommDestroy(pair);
    return infinicclSuccess;
}

/* Pair i is nodes i and i + 1, in a ring. No node is in two pairs of one round. */
static int round_of(int pair, int nodes)
{
    return nodes % 2 && pair == nodes - 1 ? 2 : pair % 2;
}

static infinicclResult_t try_ring(struct iccl_boot *job, const struct iccl_settings *settings,
                                  int place, int nodes, struct node_trial *trial)
{
    for (int round = 0; nodes > 1 && round < ROUNDS - !(nodes % 2); round++) {
        const int before = (place + nodes - 1) % nodes;
        const bool sends = place >= 0 && round_of(place, nodes) == round;
        const bool receives = place >= 0 && round_of(before, nodes) == round;
        ICCL_TRY(try_pair(job, settings, sends ? place : receives ? before : -1, sends, trial));
    }
    return infinicclSuccess;
}

static json_t *describe(const struct node_trial *trial)
{
    const bool ok = !*trial->error;
    return json_pack("{so so sb ss? so so so}", "from", iccl_info_text("%s", trial->from), "to",
                     iccl_info_text("%s", trial->to), "ok", ok, "transport",
                     ok ? trial->path.transport : NULL, "mtu",
                     ok ? json_integer(trial->path.mtu) : json_null(), "mbit/s",
                     ok ? json_integer((json_int_t)trial->rate) : json_null(), "path",
                     iccl_info_text("%s", ok ? trial->path.addresses : trial->error));
}

/* Each node's first rank speaks for it. `*place` is this rank's among those, or -1. */
static infinicclResult_t find_place(struct iccl_boot *job, uint64_t timeout, int *place, int *nodes,
                                    struct node_trial *trial)
{
    struct iccl_blob *names;
    ICCL_TRY(iccl_boot_exchange(job, infinicclSuccess,
                                (struct iccl_blob){job->node, job->local_rank ? 0 : ICCL_NODE_MAX},
                                timeout, &names));
    *place = -1;
    *nodes = 0;
    for (int rank = 0; rank < job->size; rank++) {
        const struct iccl_blob *next = &names[(job->rank + 1 + rank) % job->size];
        if (names[rank].bytes && rank == job->rank)
            *place = *nodes;
        *nodes += names[rank].bytes != 0;
        if (!*trial->to && next->bytes == ICCL_NODE_MAX)
            memcpy(trial->to, next->data, ICCL_NODE_MAX - 1);
    }
    memcpy(trial->from, job->node, ICCL_NODE_MAX);
    free(names);
    return infinicclSuccess;
}

infinicclResult_t iccl_info_try_paths(struct iccl_boot *job, const struct iccl_settings *given,
                                      json_t *table)
{
    /* Only what concerns the network applies. The other checks report a missing plugin. */
    struct iccl_settings settings;
    iccl_settings_default(&settings);
    memcpy(settings.net, given->net, sizeof settings.net);
    settings.transport = given->transport;
    settings.timeout = given->timeout;
    settings.backend = ICCL_BACKEND_NATIVE;
    settings.device = ICCL_DEVICE_CPU;
    unsetenv("SLURM_ICCL_PLUGIN_EXPECTED");

    struct node_trial trial = {0};
    int place, nodes;
    ICCL_TRY(find_place(job, settings.timeout, &place, &nodes, &trial));
    ICCL_TRY(try_ring(job, &settings, place, nodes, &trial));
    struct iccl_blob mine = {&trial, nodes > 1 && place >= 0 ? sizeof trial : 0}, *all;
    ICCL_TRY(iccl_boot_exchange(job, infinicclSuccess, mine, settings.timeout, &all));
    for (int rank = 0; !job->rank && rank < job->size; rank++)
        if (all[rank].bytes == sizeof trial)
            json_array_append_new(table, describe(all[rank].data));
    free(all);
    return infinicclSuccess;
}
