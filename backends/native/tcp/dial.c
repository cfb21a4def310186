#include "backends/native/tcp/dial.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "backends/native/tcp/connection.h"
#include "backends/native/tcp/handshake.h"
#include "backends/native/tcp/lookup.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "pmix/socket.h"

#define STAGGER (25 * ICCL_MILLISECOND)
#define STRAGGLER_TIME (200 * ICCL_MILLISECOND) /* for the better paths, once one has passed */
/* A faster one may also lose a packet, unless such a wait has been in vain before. */
#define FASTER_STRAGGLER_TIME (1500 * ICCL_MILLISECOND)
#define FALLBACK_TIME ICCL_SECOND /* until small packets and the name server */
#define LONGEST_PAUSE ICCL_SECOND
/* A refusal means death once the other paths have had time to lose two packets. */
#define REFUSAL_TIME (3200 * ICCL_MILLISECOND)
/* A link that flaps, or a neighbour table that overflows, gets this long to recover. */
#define PATIENCE (20 * ICCL_SECOND)

enum attempt_stage { UNTRIED, CONNECTING, PROBING, PASSED, COMMITTED, FAILED };

struct path_attempt {
    struct iccl_tcp_watch watch;
    struct iccl_tcp_dial *dial;
    struct iccl_path path;
    bool small_packets, has_twin; /* its twin has small packets */
    enum attempt_stage stage;
    int error; /* the latest, which stays while it tries again */
    uint64_t since, pause;
    struct iccl_handshake_reader reader;
};

struct iccl_tcp_dial {
    LIST_ENTRY(iccl_tcp_dial) link;
    struct iccl_tcp_endpoint *endpoint;
    uint64_t began, next_start;
    struct iccl_lookup *lookup;
    bool needs_lookup;
    int count;
    struct path_attempt attempts[2 * (ICCL_PATHS_MAX + ICCL_LOOKUP_MAX)]; /* the best first */
};

#define FOR_EACH_ATTEMPT(it, dial)                               \
    for (__typeof__(&(dial)->attempts[0]) it = (dial)->attempts; \
         it < (dial)->attempts + (dial)->count; it++)

static void enter(struct path_attempt *attempt, enum attempt_stage stage)
{
    attempt->stage = stage;
    attempt->since = iccl_now();
}

static void fail(struct path_attempt *attempt, int error)
{
    iccl_tcp_watch_close(iccl_tcp_of(attempt->dial->endpoint), &attempt->watch);
    enter(attempt, FAILED);
    attempt->error = error;
    attempt->pause = iccl_min(2 * attempt->pause + STAGGER, LONGEST_PAUSE);
    attempt->reader.done = 0;
    attempt->dial->next_start = 0;
}

static bool is_hopeless(const struct path_attempt *attempt)
{
    return attempt->stage == FAILED &&
           (attempt->path.error || attempt->error == ECONNREFUSED || attempt->error == EPROTO ||
            (attempt->error != EALREADY && attempt->since - attempt->dial->began >= PATIENCE));
}

static bool is_connected(const struct path_attempt *attempt)
{
    return attempt->stage >= PROBING && attempt->stage <= COMMITTED;
}

static bool loses_probe(const struct path_attempt *attempt)
{
    return attempt->stage == PROBING && iccl_tcp_unacknowledged(attempt->watch.fd);
}

static void start(struct path_attempt *attempt)
{
    const struct iccl_tcp_endpoint *endpoint = attempt->dial->endpoint;
    const struct iccl_path *path = &attempt->path;
    const union iccl_address to = iccl_address_make(&path->to, endpoint->address->port);
    enter(attempt, CONNECTING);
    errno = path->error;
    if (!path->error)
        attempt->watch.fd =
            iccl_socket_connect(&to, path->must_bind ? &path->from : NULL, attempt->small_packets);
    if (attempt->watch.fd < 0 ||
        !iccl_tcp_watch_set(iccl_tcp_of(endpoint), &attempt->watch, EPOLLOUT))
        fail(attempt, errno);
}

static void warn_of_mtu(const struct path_attempt *chosen)
{
    const struct iccl_tcp_dial *dial = chosen->dial;
    struct iccl_tcp *tcp = iccl_tcp_of(dial->endpoint);
    const struct path_attempt *faulty = chosen->small_packets ? chosen : dial->attempts;
    while (faulty < chosen && !loses_probe(faulty))
        faulty++;
    if (faulty == chosen && !chosen->small_packets)
        return;
    iccl_log(tcp->has_warned_of_mtu ? ICCL_LOG_DEBUG : ICCL_LOG_WARN,
             "the path from %s to %s, %s, drops full-sized packets, so %s is used; give its "
             "interfaces and switches the same MTU",
             iccl_tcp_address_node(tcp->address), iccl_tcp_address_node(dial->endpoint->address),
             iccl_tcp_name_path(dial->endpoint, &faulty->path).text,
             faulty == chosen ? "a small MTU"
                              : iccl_tcp_name_path(dial->endpoint, &chosen->path).text);
    tcp->has_warned_of_mtu = true;
}

static void commit(struct path_attempt *attempt)
{
    const struct iccl_tcp_endpoint *endpoint = attempt->dial->endpoint;
    warn_of_mtu(attempt);
    enter(attempt, COMMITTED);
    if (!iccl_handshake_send(attempt->watch.fd, ICCL_HANDSHAKE_HELLO,
                             iccl_tcp_of(endpoint)->address->id, endpoint->address->secret))
        fail(attempt, errno);
}

static void advance(struct iccl_tcp_dial *dial);

static void on_event(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events)
{
    struct path_attempt *attempt = (struct path_attempt *)watch;
    struct iccl_tcp_endpoint *endpoint = attempt->dial->endpoint;
    const struct iccl_handshake *frame = &attempt->reader.frame;
    (void)events;
    if (attempt->stage == CONNECTING) {
        enter(attempt, PROBING);
        if (!iccl_handshake_send(watch->fd, ICCL_HANDSHAKE_PROBE, endpoint->id, NULL) ||
            !iccl_tcp_watch_set(tcp, watch, EPOLLIN))
            fail(attempt, errno);
    } else if (!iccl_handshake_read(watch->fd, &attempt->reader)) {
        if (errno != EAGAIN)
            fail(attempt, errno);
    } else if (attempt->stage == PROBING && frame->kind == ICCL_HANDSHAKE_GREETING &&
               iccl_handshake_proves(frame, endpoint->address->token)) {
        enter(attempt, PASSED);
    } else if (attempt->stage == COMMITTED && frame->kind == ICCL_HANDSHAKE_WELCOME) {
        iccl_tcp_connection_open(endpoint, watch);
        iccl_tcp_dial_stop(endpoint);
        return;
    } else {
        /* After a crossing the peer's own connection is on its way. */
        fail(attempt, frame->kind == ICCL_HANDSHAKE_CROSSED ? EALREADY : EPROTO);
    }
    advance(attempt->dial);
}

static void add(struct iccl_tcp_dial *dial, const struct iccl_path *path, bool small_packets)
{
    dial->attempts[dial->count++] = (struct path_attempt){
        {on_event, -1, 0}, dial, *path, small_packets, .has_twin = small_packets};
}

/* Without the plugin, the launcher's address is a name. It is looked up only as a last resort. */
static void look_up(struct iccl_tcp_dial *dial)
{
    const struct iccl_tcp_endpoint *endpoint = dial->endpoint;
    struct in6_addr ips[ICCL_LOOKUP_MAX];
    if (!dial->lookup)
        dial->lookup = iccl_lookup_start(iccl_tcp_address_host(endpoint->address));
    const int count = dial->lookup ? iccl_lookup_test(dial->lookup, ips) : 0;
    dial->needs_lookup = count < 0;
    for (int i = 0; i < count; i++) {
        struct iccl_path path =
            iccl_path_to(iccl_tcp_of(endpoint)->address, endpoint->address, &ips[i]);
        path.is_launcher = true;
        FOR_EACH_ATTEMPT (it, dial)
            it->path.is_launcher |= IN6_ARE_ADDR_EQUAL(&it->path.to, &ips[i]);
        if (!iccl_tcp_address_find(endpoint->address, &ips[i]))
            add(dial, &path, false);
    }
}

/* `better` is the best path that has not failed, which may be the one that has passed. */
static void commit_if_due(struct path_attempt *passed, const struct path_attempt *better,
                          uint64_t now)
{
    const struct iccl_tcp_endpoint *endpoint = passed->dial->endpoint;
    struct iccl_tcp *tcp = iccl_tcp_of(endpoint);
    const bool is_patient = better->path.speed > passed->path.speed && !tcp->has_missed_fast_path;
    if (better != passed &&
        now - passed->since < (is_patient ? FASTER_STRAGGLER_TIME : STRAGGLER_TIME))
        return;
    if (is_patient)
        iccl_log(ICCL_LOG_INFO, "a faster path to %s, %s, does not answer",
                 iccl_tcp_address_node(endpoint->address),
                 iccl_tcp_name_path(endpoint, &better->path).text);
    tcp->has_missed_fast_path |= is_patient;
    commit(passed);
}

/* Returns whether a path has passed. */
static bool choose(struct iccl_tcp_dial *dial, uint64_t now)
{
    const struct path_attempt *best = NULL;
    FOR_EACH_ATTEMPT (it, dial) {
        if (!best && it->stage != FAILED)
            best = it;
        if (it->stage == PASSED) {
            commit_if_due(it, best, now);
            return true;
        }
    }
    return false;
}

static void start_due(struct iccl_tcp_dial *dial, uint64_t now)
{
    FOR_EACH_ATTEMPT (it, dial) {
        if (it->stage == UNTRIED && now >= dial->next_start) {
            dial->next_start = now + STAGGER;
            start(it);
        } else if (it->stage == FAILED && !is_hopeless(it) && now >= it->since + it->pause) {
            start(it);
        } else if (it->stage == PROBING && !it->has_twin && now >= it->since + FALLBACK_TIME) {
            it->has_twin = true;
            add(dial, &it->path, true);
        }
    }
}

static void give_up(struct iccl_tcp_dial *dial, enum iccl_tcp_culprit culprit)
{
    struct iccl_tcp_endpoint *endpoint = dial->endpoint;
    char reason[ICCL_MESSAGE_MAX / 2];
    iccl_tcp_dial_describe(dial, reason, sizeof reason);
    iccl_tcp_dial_stop(endpoint);
    iccl_tcp_connection_close(endpoint, culprit, reason);
}

/* A routed address that is not the launcher's may be some other host's, which refuses too. */
static bool shows_death(const struct path_attempt *attempt)
{
    return attempt->error == ECONNREFUSED &&
           (attempt->path.is_launcher || attempt->path.is_on_link ||
            attempt->dial->endpoint->address->is_confined || attempt->dial->count == 1);
}

static void advance(struct iccl_tcp_dial *dial)
{
    const uint64_t now = iccl_now();
    if (iccl_tcp_dial_is_committed(dial) || choose(dial, now))
        return;
    start_due(dial, now);
    bool all_failed = true, all_hopeless = true, connected = false, dead = false, exhausted = false;
    FOR_EACH_ATTEMPT (it, dial) {
        all_failed &= it->stage == FAILED && it->error != EALREADY && it->error != ECONNRESET;
        all_hopeless &= is_hopeless(it);
        connected |= is_connected(it) || (it->stage == FAILED && it->error == EALREADY);
        dead |= shows_death(it);
        exhausted |= it->stage == FAILED && iccl_socket_is_exhausted(it->error);
    }
    if (connected)
        return;
    const bool is_over = all_hopeless && !dial->needs_lookup;
    if (exhausted && all_failed)
        give_up(dial, ICCL_CULPRIT_SELF);
    else if (dead && (is_over || now - dial->began >= REFUSAL_TIME))
        give_up(dial, ICCL_CULPRIT_PEER);
    else if (dial->needs_lookup && (all_failed || now - dial->began >= FALLBACK_TIME))
        look_up(dial);
    else if (is_over)
        give_up(dial, ICCL_CULPRIT_PATH);
}

void iccl_tcp_dials_advance(struct iccl_tcp *tcp)
{
    for (struct iccl_tcp_dial *dial = LIST_FIRST(&tcp->dials), *next; dial; dial = next) {
        next = LIST_NEXT(dial, link);
        advance(dial);
    }
}

void iccl_tcp_dial_start(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_tcp *tcp = iccl_tcp_of(endpoint);
    struct iccl_tcp_dial *dial = calloc(1, sizeof *dial);
    if (!dial) {
        iccl_tcp_connection_close(endpoint, ICCL_CULPRIT_SELF, "out of memory");
        return;
    }
    const char *host = iccl_tcp_address_host(endpoint->address);
    dial->endpoint = endpoint;
    dial->began = iccl_now();
    dial->needs_lookup = *host && !iccl_ip_parse(host, &(struct in6_addr){0});
    struct iccl_path paths[ICCL_PATHS_MAX];
    for (int i = 0, count = iccl_paths_list(tcp->address, endpoint->address, paths); i < count; i++)
        add(dial, &paths[i], false);
    LIST_INSERT_HEAD(&tcp->dials, dial, link);
    endpoint->dial = dial;
    endpoint->state = ICCL_TCP_DIALLING;
    advance(dial);
}

void iccl_tcp_dial_stop(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_tcp_dial *dial = endpoint->dial;
    if (!dial)
        return;
    FOR_EACH_ATTEMPT (it, dial)
        iccl_tcp_watch_close(iccl_tcp_of(endpoint), &it->watch);
    iccl_lookup_release(dial->lookup);
    LIST_REMOVE(dial, link);
    free(dial);
    endpoint->dial = NULL;
    if (endpoint->state == ICCL_TCP_DIALLING)
        endpoint->state = ICCL_TCP_IDLE;
}

bool iccl_tcp_dial_is_committed(const struct iccl_tcp_dial *dial)
{
    FOR_EACH_ATTEMPT (it, dial)
        if (it->stage == COMMITTED)
            return true;
    return false;
}

uint64_t iccl_tcp_dial_silence(const struct iccl_tcp_dial *dial)
{
    FOR_EACH_ATTEMPT (it, dial)
        if (is_connected(it) && !iccl_tcp_unacknowledged(it->watch.fd) &&
            !iccl_tcp_silence(it->watch.fd))
            return 0;
    return iccl_now() - dial->began;
}

static const char *outcome(const struct path_attempt *attempt, char *buffer, size_t capacity)
{
    if (is_connected(attempt) || !attempt->error)
        return "no answer";
    if (attempt->path.error == EADDRINUSE)
        return "both nodes have this address";
    if (attempt->path.error == EADDRNOTAVAIL)
        return "no allowed interface leads there";
    if (attempt->error == EPROTO)
        return "another program answered";
    return strerror_r(attempt->error, buffer, capacity);
}

void iccl_tcp_dial_describe(const struct iccl_tcp_dial *dial, char *text, size_t capacity)
{
    char buffer[64];
    *text = '\0';
    FOR_EACH_ATTEMPT (it, dial)
        if (!it->small_packets)
            iccl_text_append(text, capacity, "%s%s: %s", *text ? "; " : "",
                             iccl_tcp_name_path(dial->endpoint, &it->path).text,
                             outcome(it, buffer, sizeof buffer));
}
