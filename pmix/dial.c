#include "pmix/dial.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "common/util/log.h"
#include "common/util/text.h"

#define OWN_SERVER_PATIENCE (10 * ICCL_SECOND)
#define FIRST_PAUSE ICCL_MILLISECOND
#define LONGEST_PAUSE (200 * ICCL_MILLISECOND)

/* A busy server drops slow clients. One that does so this often is not ours. */
enum { DROPS_MAX = 32 };

struct dial_attempt {
    int fd;
    bool greeted; /* and the hello is sent */
    unsigned char input[ICCL_HEADER_BYTES];
    size_t done;
    int error, drops;
    uint64_t pause, retry_at;
};

struct dial {
    const struct iccl_target *target;
    unsigned char greeting[ICCL_GREETING_BYTES], idle_greeting[ICCL_GREETING_BYTES];
    unsigned char hello[ICCL_HELLO_BYTES];
    bool is_probe;
    struct dial_attempt attempts[ICCL_TARGET_ADDRESSES_MAX];
    /* Several addresses lead to one server, and a second hello would claim the rank twice. */
    struct dial_attempt *chosen;
};

_Static_assert(ICCL_GREETING_BYTES <= ICCL_HEADER_BYTES, "a greeting fits an attempt's input");

static void end_attempt(struct dial *dial, struct dial_attempt *attempt, int error)
{
    bool dropped = attempt->greeted || error == ECONNRESET || error == EAGAIN;
    bool again = !dial->is_probe &&
                 (dial->target->may_start_later || (dropped && ++attempt->drops < DROPS_MAX));
    iccl_socket_close(&attempt->fd);
    attempt->error = attempt->greeted ? EACCES : error;
    attempt->greeted = false;
    attempt->done = 0;
    attempt->pause = iccl_min(attempt->pause + attempt->pause / 4 + FIRST_PAUSE, LONGEST_PAUSE);
    attempt->retry_at = again ? iccl_now() + attempt->pause : ICCL_NEVER;
    if (dial->chosen == attempt)
        dial->chosen = NULL;
}

/* Returns whether the server has admitted us, or for a probe whether it is busy. */
static bool continue_attempt(struct dial *dial, struct dial_attempt *attempt)
{
    size_t bytes = attempt->greeted ? ICCL_HEADER_BYTES : ICCL_GREETING_BYTES, sent = 0;
    struct iccl_header header;
    if (!iccl_socket_read(attempt->fd, attempt->input, bytes, &attempt->done)) {
        end_attempt(dial, attempt, errno);
    } else if (attempt->done < bytes) {
        return false;
    } else if (attempt->greeted) {
        if (iccl_header_decode(attempt->input, 0, &header) && header.kind == ICCL_FRAME_ADMITTED)
            return true;
        end_attempt(dial, attempt, EPROTO);
    } else if (memcmp(attempt->input, dial->greeting, bytes) != 0 &&
               (dial->is_probe || memcmp(attempt->input, dial->idle_greeting, bytes) != 0)) {
        end_attempt(dial, attempt, EPROTO);
    } else if (dial->is_probe) {
        return true;
    } else {
        attempt->greeted = true;
        attempt->done = 0;
        dial->chosen = attempt;
        iccl_socket_write(attempt->fd, dial->hello, sizeof dial->hello, &sent);
    }
    return false;
}

/* Only open sockets are listed: poll refuses more entries than the limit on open files. */
struct dial_round {
    struct pollfd entries[ICCL_TARGET_ADDRESSES_MAX];
    struct dial_attempt *attempts[ICCL_TARGET_ADDRESSES_MAX];
    size_t count;
    uint64_t wake;
};

/* Starts the attempts that are due and fills `round`. False if no attempt is left. */
static bool prepare(struct dial *dial, struct dial_round *round)
{
    bool any = false;
    for (size_t i = 0; i < dial->target->count; i++) {
        struct dial_attempt *attempt = &dial->attempts[i];
        if (dial->chosen && dial->chosen != attempt)
            continue;
        if (attempt->fd < 0 && attempt->retry_at <= iccl_now()) {
            attempt->fd = iccl_socket_connect(&dial->target->addresses[i], NULL, true);
            if (attempt->fd < 0)
                end_attempt(dial, attempt, errno);
        }
        if (attempt->fd < 0) {
            round->wake = iccl_min(round->wake, attempt->retry_at);
        } else {
            round->entries[round->count] = (struct pollfd){.fd = attempt->fd, .events = POLLIN};
            round->attempts[round->count++] = attempt;
        }
        any |= attempt->fd >= 0 || attempt->retry_at != ICCL_NEVER;
    }
    return any;
}

static bool all_failed_with(const struct dial *dial, int error)
{
    bool all = true;
    for (size_t i = 0; i < dial->target->count; i++)
        all &= dial->attempts[i].fd < 0 && dial->attempts[i].error == error;
    return all;
}

/* Why no patience would help, or NULL. A server of our own gives up for want of descriptors. */
static const char *why_in_vain(const struct dial *dial)
{
    const int *own = dial->target->own_listener;
    int listens = 1;
    if (own && !dial->chosen)
        getsockopt(*own, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    if (!listens || all_failed_with(dial, EMFILE))
        return "this process is probably out of descriptors; raise ulimit -n";
    if (dial->target->has_only_loopback && all_failed_with(dial, ENETUNREACH))
        return "this process has no network but loopback; give a container the host's network";
    return NULL;
}

static bool run(struct dial *dial, struct iccl_timer *timer)
{
    struct iccl_timer patience = iccl_timer_start(OWN_SERVER_PATIENCE);
    bool warned = false;
    do {
        struct dial_round round = {.wake = iccl_now() + iccl_timer_nap(timer)};
        if (!prepare(dial, &round) || why_in_vain(dial))
            return false;
        if (dial->target->own_listener && !warned && (warned = iccl_timer_expired(&patience)))
            iccl_log(ICCL_LOG_WARN,
                     "%s cannot reach itself there; check MASTER_ADDR, and give a container the "
                     "host's network",
                     dial->target->server);
        poll(round.entries, round.count, iccl_milliseconds_until(round.wake));
        for (size_t i = 0; i < round.count; i++) {
            struct dial_attempt *attempt = round.attempts[i];
            if (round.entries[i].revents && (!dial->chosen || dial->chosen == attempt) &&
                continue_attempt(dial, attempt))
                return true;
        }
    } while (!iccl_timer_expired(timer));
    return false;
}

static const char *outcome(const struct dial_attempt *attempt, char *buffer, size_t capacity)
{
    if (!attempt->error)
        return "no answer";
    if (attempt->error == EACCES)
        return "the server did not admit this rank";
    if (attempt->error == EPROTO)
        return "another program or job answered";
    return strerror_r(attempt->error, buffer, capacity);
}

static infinicclResult_t fail_unreached(const struct dial *dial)
{
    const struct iccl_target *target = dial->target;
    char tried[320] = "", host[INET6_ADDRSTRLEN], previous[INET6_ADDRSTRLEN] = "", buffer[64];
    for (size_t i = 0; i < target->count; i++) {
        if (getnameinfo(&target->addresses[i].any, sizeof target->addresses[i], host, sizeof host,
                        NULL, 0, NI_NUMERICHOST) != 0 ||
            strcmp(host, previous) == 0)
            continue;
        iccl_text_append(tried, sizeof tried, "%s%s: %s", *tried ? ", " : "", host,
                         outcome(&dial->attempts[i], buffer, sizeof buffer));
        memcpy(previous, host, sizeof host);
    }
    return iccl_fail(infinicclRemoteError, "cannot reach %s (%s); %s", target->server, tried,
                     why_in_vain(dial) ? why_in_vain(dial) : target->remedy);
}

/* Leaves only the chosen attempt's socket open, and that only on success. */
static bool try_all(struct dial *dial, struct iccl_timer *timer)
{
    const struct iccl_target *target = dial->target;
    iccl_greeting_encode(&target->keys, false, dial->greeting);
    iccl_greeting_encode(&target->keys, true, dial->idle_greeting);
    for (size_t i = 0; i < target->count; i++)
        dial->attempts[i].fd = -1;
    bool reached = run(dial, timer);
    for (size_t i = 0; i < target->count; i++)
        if (!reached || &dial->attempts[i] != dial->chosen)
            iccl_socket_close(&dial->attempts[i].fd);
    return reached;
}

infinicclResult_t iccl_dial(const struct iccl_target *target, const struct iccl_hello *hello,
                            struct iccl_timer *timer, int *fd)
{
    struct dial dial = {.target = target};
    iccl_hello_encode(&target->keys, hello, dial.hello);
    if (!try_all(&dial, timer))
        return fail_unreached(&dial);
    *fd = dial.chosen->fd;
    iccl_socket_outlast_silence(*fd);
    return infinicclSuccess;
}

bool iccl_dial_probe(const struct iccl_target *target, uint64_t timeout)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    return try_all(&(struct dial){.target = target, .is_probe = true}, &timer);
}
