/* The variables of torchrun and its kind. Rank 0 serves a rendezvous at the address in them. */
#include "pmix/environment.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/settings/task.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "pmix/client.h"
#include "pmix/net.h"
#include "pmix/server.h"

#define METHOD "launcher environment"

/* torchrun's own store holds MASTER_PORT, so we may have to take a later one. */
enum { PORTS = 8 };

struct launch {
    int rank, size, local_rank; /* the last is -1 if not given */
    const char *host;
    int first_port, last_port;
    bool loopback_only;
    struct iccl_target target;
    int claim, listener; /* rank 0's, or -1 */
};

struct iccl_standby {
    const struct iccl_settings *settings;
    struct launch launch;
    uint64_t next_probe;
};

static const char *const required[] = {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"};

static const char *first_required(bool set)
{
    for (size_t i = 0; i < ICCL_LENGTH(required); i++)
        if ((iccl_boot_variable(required[i]) != NULL) == set)
            return required[i];
    return NULL;
}

static infinicclResult_t read_number(const char *name, int low, int high, int *value)
{
    const char *text = iccl_boot_variable(name);
    if (text && !iccl_text_to_int(text, low, high, value))
        return iccl_fail(infinicclInvalidArgument, "%s is '%.40s'; use a number from %d to %d",
                         name, text, low, high);
    return infinicclSuccess;
}

static infinicclResult_t read_launch(struct launch *launch)
{
    const char *missing = first_required(false);
    if (missing)
        return iccl_fail(infinicclInvalidArgument,
                         "%s is set but %s is not; set all of RANK, WORLD_SIZE, MASTER_ADDR and "
                         "MASTER_PORT or none, or start with srun --iccl",
                         first_required(true), missing);
    *launch = (struct launch){
        .local_rank = -1, .host = iccl_boot_variable("MASTER_ADDR"), .claim = -1, .listener = -1};
    ICCL_TRY(read_number("WORLD_SIZE", 1, ICCL_RANKS_MAX, &launch->size));
    ICCL_TRY(read_number("RANK", 0, launch->size - 1, &launch->rank));
    ICCL_TRY(read_number("LOCAL_RANK", 0, launch->size - 1, &launch->local_rank));
    ICCL_TRY(read_number("MASTER_PORT", 1, UINT16_MAX, &launch->first_port));
    launch->last_port = (int)iccl_min((size_t)launch->first_port + PORTS - 1, UINT16_MAX);
    return infinicclSuccess;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? iccl_hash(hash, text, strlen(text) + 1) : hash;
}

/*
 * MASTER_ADDR is left out because hosts may spell it differently, and WORLD_SIZE so that ranks
 * that disagree on it meet and say so.
 */
static uint64_t derive(const struct launch *launch, const char *purpose)
{
    const char *secret = iccl_boot_variable("ICCL_SECRET");
    char facts[64];
    snprintf(facts, sizeof facts, "%s %d %u", purpose, launch->first_port, secret ? 0 : getuid());
    uint64_t hash = hash_text(ICCL_HASH_SEED, facts);
    return hash_text(hash, secret ? secret : iccl_boot_variable("TORCHELASTIC_RUN_ID"));
}

static void derive_keys(const struct launch *launch, struct iccl_keys *keys)
{
    /* The hash is not one-way, so the public token tells only 32 bits about the secret. */
    uint64_t token = derive(launch, "token");
    uint64_t words[] = {htole64((uint32_t)(token ^ token >> 32)), htole64(derive(launch, "first")),
                        htole64(derive(launch, "second"))};
    _Static_assert(sizeof words == sizeof *keys, "three words make the keys");
    memcpy(keys, words, sizeof *keys);
}

/* By its spelling only: a host's own name may resolve to 127.0.1.1 there and rightly elsewhere. */
static bool names_loopback(const char *host)
{
    struct in_addr v4;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET);
}

static void add_ports(const struct launch *launch, union iccl_address address,
                      struct iccl_target *target)
{
    for (int port = launch->first_port;
         port <= launch->last_port && target->count < ICCL_TARGET_ADDRESSES_MAX; port++) {
        iccl_address_set_port(&address, (uint16_t)port);
        target->addresses[target->count++] = address;
    }
}

static infinicclResult_t resolve(const struct launch *launch, struct iccl_target *target)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    int error = getaddrinfo(launch->host, NULL, &hints, &list);
    if (error)
        return iccl_fail(infinicclInvalidArgument,
                         "MASTER_ADDR is '%.255s': %s; use the name or address of rank 0's host",
                         launch->host, gai_strerror(error));
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
        union iccl_address address = {.v6 = {0}};
        memcpy(&address, entry->ai_addr, iccl_min(entry->ai_addrlen, sizeof address));
        add_ports(launch, address, target);
    }
    freeaddrinfo(list);
    return infinicclSuccess;
}

static infinicclResult_t aim(const struct iccl_settings *settings, struct launch *launch)
{
    struct iccl_target *target = &launch->target;
    derive_keys(launch, &target->keys);
    target->may_start_later = true;
    target->remedy = "check that rank 0 runs on that host with the same MASTER_PORT, user and "
                     "ICCL_SECRET, and that no two ranks share a RANK, or raise ICCL_TIMEOUT";
    snprintf(target->server, sizeof target->server, "rank 0 at %.255s (ports %d-%d)", launch->host,
             launch->first_port, launch->last_port);
    struct iccl_id offer = {0};
    ICCL_TRY(iccl_net_offer(settings, &offer));
    target->has_only_loopback = !offer.count4 && !offer.count6;
    launch->loopback_only = names_loopback(launch->host) ||
                            (target->has_only_loopback && iccl_settings_net_is_explicit(settings));
    if (!launch->loopback_only)
        return resolve(launch, target);
    add_ports(launch, iccl_address_loopback(0), target);
    return infinicclSuccess;
}

/*
 * A second rank 0 must meet the first, so that all hear of the mistake. On the same host it finds
 * the claim taken and does not serve; on another, MASTER_ADDR leads it past its own server.
 */
static infinicclResult_t serve(struct launch *launch, bool standby)
{
    if (launch->rank != 0 || launch->listener >= 0)
        return infinicclSuccess;
    char name[32];
    uint64_t token;
    memcpy(&token, launch->target.keys.token, sizeof token);
    snprintf(name, sizeof name, "iccl-%" PRIx64, token);
    if (launch->claim < 0 && (launch->claim = iccl_socket_claim(name)) < 0 && errno == EADDRINUSE)
        return infinicclSuccess;
    for (int port = launch->first_port; launch->listener < 0 && port <= launch->last_port; port++)
        launch->listener = iccl_socket_listen(launch->loopback_only, (uint16_t)port);
    int listener = launch->listener < 0 ? -1 : iccl_socket_duplicate(launch->listener);
    infinicclResult_t result =
        listener >= 0
            ? iccl_server_start(listener, &launch->target.keys, standby)
            : iccl_fail(infinicclSystemError, "cannot listen on any port from %d to %d: %m; %s",
                        launch->first_port, launch->last_port,
                        errno == EMFILE ? "raise ulimit -n" : "choose another MASTER_PORT");
    if (result != infinicclSuccess)
        iccl_socket_close(&launch->listener);
    return result;
}

/* A server that nobody reached would wait for ever. */
static void stop_serving(struct launch *launch)
{
    if (launch->listener >= 0)
        shutdown(launch->listener, SHUT_RDWR);
    iccl_socket_close(&launch->listener);
    iccl_socket_close(&launch->claim);
}

static infinicclResult_t meet(const struct iccl_settings *settings, struct launch *launch,
                              uint64_t timeout, struct iccl_boot **boot)
{
    struct iccl_target *target = &launch->target;
    if (!target->count)
        ICCL_TRY(aim(settings, launch));
    infinicclResult_t result = serve(launch, false);
    target->own_listener = launch->listener >= 0 ? &launch->listener : NULL;
    if (result == infinicclSuccess)
        result = iccl_client_join(target, METHOD, launch->rank, launch->size, timeout, boot);
    stop_serving(launch);
    return result;
}

infinicclResult_t iccl_boot_open_environment(const struct iccl_settings *settings,
                                             struct iccl_boot **boot)
{
    *boot = NULL;
    /* Batch scripts often export the other two for a launcher that comes later. */
    if (!iccl_boot_variable("RANK") && !iccl_boot_variable("WORLD_SIZE")) {
        iccl_log(ICCL_LOG_DEBUG, "no launcher environment: RANK and WORLD_SIZE are not set");
        return infinicclSuccess;
    }
    struct launch launch;
    ICCL_TRY(read_launch(&launch));
    if (iccl_task_count() == launch.size && iccl_boot_is_outer(launch.size)) {
        iccl_log(ICCL_LOG_DEBUG, "no launcher environment: it is that of our mpiexec");
        return infinicclSuccess;
    }
    if (launch.size == 1)
        return iccl_boot_single(METHOD, boot);
    ICCL_TRY(meet(settings, &launch, settings->timeout, boot));
    if (launch.local_rank >= 0)
        (*boot)->local_rank = launch.local_rank;
    return infinicclSuccess;
}

/* Rank 0 gets a thousand probes a second at most. */
static uint64_t time_next_probe(const struct launch *launch)
{
    return iccl_now() + iccl_max(500, (size_t)launch->size) * ICCL_MILLISECOND;
}

struct iccl_standby *iccl_standby_open(const struct iccl_settings *settings,
                                       const struct iccl_boot *job)
{
    struct launch launch;
    if (!iccl_boot_variable("ICCL_SECRET") || first_required(false) ||
        read_launch(&launch) != infinicclSuccess || launch.rank != job->rank ||
        launch.size != job->size)
        return NULL;
    struct iccl_standby *standby = malloc(sizeof *standby);
    if (standby)
        *standby = (struct iccl_standby){settings, launch, time_next_probe(&launch)};
    return standby;
}

bool iccl_standby_is_needed(struct iccl_standby *standby)
{
    struct launch *launch = &standby->launch;
    if (iccl_now() < standby->next_probe)
        return false;
    bool needed = (launch->target.count || aim(standby->settings, launch) == infinicclSuccess) &&
                  serve(launch, true) == infinicclSuccess &&
                  iccl_dial_probe(&launch->target, ICCL_TIMER_TICK / 2);
    standby->next_probe = time_next_probe(launch);
    return needed;
}

infinicclResult_t iccl_standby_join(struct iccl_standby *standby, uint64_t timeout,
                                    struct iccl_boot **boot)
{
    return meet(standby->settings, &standby->launch, timeout, boot);
}

void iccl_standby_close(struct iccl_standby *standby)
{
    if (standby)
        stop_serving(&standby->launch);
    free(standby);
}
