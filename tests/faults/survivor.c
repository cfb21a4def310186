/*
 * A rank that makes checked calls, splits and shrinks, and goes on after a failure. Arguments:
 *
 *   seed=N  count=N  requests=N  device=1   as in rank.c
 *   rounds=N     after which it ends; with 0, once a rank has read "end"
 *   plain=1      makes only AllReduces, and shrinks only after a failure
 *   orders=LIST  rank:signal:round with commas between; that rank signals itself in that round
 *   status=N     to exit with
 *
 * A line "SIGNAL PLACE PERCENT" on standard input has it signal itself so far into its next "split"
 * or "shrink", or into its next "recovery", which is a shrink after a failure. A loss inside a
 * shrink may fail nothing, so after a second any shrink will do. With "SIGNAL send N" the signal
 * comes before its Nth message to another node, counted from its next shrink.
 *
 * It prints "RANK ready", "RANK shrunk GENERATION MEMBERS", "RANK good GENERATION MICROSECONDS"
 * after a new communicator's first AllReduce, "RANK signals MICROSECONDS", and its end as rank.c.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/error.h"
#include "tests/faults/flight.h"
#include "tests/faults/program.h"

#define RANKS_MAX 64
#define FLIGHTS_MAX 8

enum place { SPLIT, SHRINK, RECOVERY, MESSAGE, PLACES };

static infinicclComm_t comm, child;
static int generation;
static struct round buffers;
static struct flight flights[FLIGHTS_MAX];
static struct {
    int signal, place;
    int percent, message; /* the first for a place in time, the second for MESSAGE */
    uint64_t given;
    bool ends;
} order = {.place = PLACES};
static uint64_t durations[PLACES] = {ICCL_MILLISECOND, ICCL_MILLISECOND, 2 * ICCL_MILLISECOND};
static atomic_int sends_left;

/* In place of the C library's, for libinfiniccl too. */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    if (sends_left > 0 && --sends_left == 0)
        raise(order.signal);
    return syscall(SYS_sendmsg, fd, message, flags);
}

static uint64_t microseconds(void)
{
    return iccl_now() / ICCL_MICROSECOND;
}

static void obey(int alarm)
{
    (void)alarm;
    raise(order.signal);
}

static void read_order(void)
{
    static const char *const names[PLACES] = {"split", "shrink", "recovery", "send"};
    char line[64] = "", *rest = line;
    if (number("rounds", "0") || read(STDIN_FILENO, line, sizeof line - 1) <= 0)
        return;
    if ((order.ends = strcmp(line, "end\n") == 0))
        return;
    order.signal = (int)strtol(strsep(&rest, " "), NULL, 10);
    const char *place = strsep(&rest, " ");
    require(rest, "an order");
    for (order.place = 0; order.place < PLACES && strcmp(place, names[order.place]) != 0;)
        order.place++;
    *(order.place == MESSAGE ? &order.message : &order.percent) = (int)strtol(rest, NULL, 10);
    order.given = iccl_now();
}

static uint64_t enter(enum place place)
{
    read_order();
    if (order.place == MESSAGE && place == SHRINK) {
        sends_left = order.message;
        order.place = PLACES;
    }
    const bool is_overdue =
        order.place == RECOVERY && place == SHRINK && iccl_now() - order.given > ICCL_SECOND;
    if (order.place == (int)place || is_overdue) {
        const uint64_t delay = durations[place] / ICCL_MICROSECOND * order.percent / 100;
        ualarm(1 + iccl_min(delay, 50000), 0);
        order.place = PLACES;
    }
    return iccl_now();
}

static void follow_orders(long round)
{
    static long latest = -1;
    char *rest = (char *)text("orders", "");
    while (*rest && round > latest) {
        long fields[3];
        for (size_t i = 0; i < ICCL_LENGTH(fields); i++, rest += *rest != '\0')
            fields[i] = strtol(rest, &rest, 10);
        if (fields[0] == self && fields[2] == round) {
            printf("%d signals %" PRIu64 "\n", self, microseconds());
            raise((int)fields[1]);
        }
    }
    latest = round;
}

static struct round draw_round(infinicclComm_t on, long index, unsigned short generator[3])
{
    struct round round = buffers;
    round.comm = on;
    round.number = index;
    infinicclCommCount(on, &round.size);
    infinicclCommUserRank(on, &round.rank);
    round.call = nrand48(generator) % (round.size > 1 ? RECV : COLLECTIVES);
    round.count = number("count", "1000") >> nrand48(generator) % 12;
    round.root = (int)(nrand48(generator) % round.size);
    round.call = number("plain", "0") ? ALL_REDUCE : round.call;
    return round;
}

static infinicclResult_t check(const struct round *round, infinicclResult_t result)
{
    ICCL_TRY(result);
    ICCL_TRY(round_finish(round));
    require(round_is_right(round), "a wrong value");
    return infinicclSuccess;
}

static infinicclResult_t make_calls(infinicclComm_t on, long index, unsigned short generator[3])
{
    const long depth = number("requests", "0");
    if (!depth) {
        const struct round round = draw_round(on, index, generator);
        return check(&round, round_run(&round));
    }
    for (long i = 0; i < depth; i++) {
        const struct round round = draw_round(on, index + i, generator);
        require(flight_post(&flights[i], &round, nrand48(generator) % 2), "posting");
    }
    infinicclResult_t first = infinicclSuccess;
    for (long i = 0; i < depth; i++) {
        const infinicclResult_t result = flight_await(&flights[i]);
        first = first ? first : check(&flights[i].round, result);
    }
    return first;
}

static infinicclResult_t split(long index, unsigned short generator[3])
{
    const uint64_t began = enter(SPLIT);
    const int colors = 1 + (int)(nrand48(generator) % 2);
    ICCL_TRY(infinicclCommSplit(comm, self % colors, -self, &child));
    durations[SPLIT] = iccl_now() - began;
    ICCL_TRY(make_calls(child, index, generator));
    const infinicclComm_t used = child;
    child = NULL;
    return infinicclCommDestroy(used);
}

static infinicclResult_t shrink(enum place place)
{
    infinicclComm_t fresh;
    int size, members[RANKS_MAX];
    if (child)
        infinicclCommAbort(child);
    child = NULL;
    const uint64_t began = enter(place);
    ICCL_TRY(infinicclCommShrink(comm, &fresh));
    durations[place] = iccl_now() - began;
    require(!infinicclCommCount(fresh, &size) && !infinicclCommOriginalRanks(fresh, members),
            "the members");
    char list[4 * RANKS_MAX], *end = list;
    for (int rank = 0; rank < size; rank++)
        end += sprintf(end, "%s%d", rank ? "," : "", members[rank]);
    printf("%d shrunk %d %s\n", self, ++generation, list);
    require(infinicclCommDestroy(comm) == infinicclSuccess, "Destroy");
    comm = fresh;
    return infinicclSuccess;
}

/* Agrees on the round and on whether to end, and checks that the members are who they seem. */
static infinicclResult_t agree(int64_t *index, bool *ends)
{
    static int proven = -1;
    int size, rank, members[RANKS_MAX];
    int64_t values[2 + RANKS_MAX] = {*index, order.ends};
    infinicclCommCount(comm, &size);
    infinicclCommUserRank(comm, &rank);
    infinicclCommOriginalRanks(comm, members);
    values[2 + rank] = self;
    ICCL_TRY(
        infinicclAllReduce(values, values, 2 + size, infinicclInt64, infinicclMax, comm, NULL));
    for (int i = 0; i < size; i++)
        require(values[2 + i] == members[i], "a wrong member");
    if (proven != generation)
        printf("%d good %d %" PRIu64 "\n", self, proven = generation, microseconds());
    *index = values[0];
    *ends = values[1] || (number("rounds", "0") && *index >= number("rounds", "0"));
    return infinicclSuccess;
}

/* Returns at the end, or when a call has failed. InProgress asks for a shrink all the same. */
static infinicclResult_t work(int64_t *index)
{
    for (bool ends;; usleep(2000)) {
        read_order();
        ICCL_TRY(agree(index, &ends));
        if (ends)
            return infinicclSuccess;
        follow_orders(++*index);
        unsigned short generator[3] = {*index * 40503, number("seed", "1"), *index * 7919 >> 3};
        const long choice = number("plain", "0") ? 2 : nrand48(generator) % 12;
        if (choice == 0)
            return infinicclInProgress;
        ICCL_TRY(choice == 1 ? split(*index, generator) : make_calls(comm, *index, generator));
    }
}

static void make_buffers(void)
{
    int size;
    infinicclCommCount(comm, &size);
    require(size <= RANKS_MAX && number("requests", "0") <= FLIGHTS_MAX, "too many");
    const size_t most = (number("count", "1000") + 1) * size;
    buffers = (struct round){.type = infinicclInt32,
                             .op = infinicclSum,
                             .send = calloc(most, sizeof(int32_t)),
                             .recv = calloc(most, sizeof(int32_t))};
    require(buffers.send && buffers.recv, "memory");
    for (long i = -1; number("device", "0") && i < number("requests", "0"); i++)
        require(round_use_device(i < 0 ? &buffers : &flights[i].round, most), "device memory");
}

int main(int argc, char **argv)
{
    (void)argc;
    begin_program(argv);
    signal(SIGALRM, obey);
    fcntl(STDIN_FILENO, F_SETFL, number("rounds", "0") ? 0 : O_NONBLOCK);
    require(!infinicclInit(NULL, NULL) && !infinicclCommInitAll(&comm, 0, NULL), "start-up");
    make_buffers();
    printf("%d ready\n", self);
    int64_t index = 0;
    infinicclResult_t result;
    while ((result = work(&index)) == infinicclInProgress || result == infinicclRemoteError)
        if ((result = shrink(result == infinicclInProgress ? SHRINK : RECOVERY)))
            break;
    printf("%d result %d %" PRId64 " 0 %s\n", self, result, index,
           result == infinicclSuccess ? "" : infinicclGetLastError(NULL));
    require(!infinicclCommDestroy(comm) && !infinicclFinalize(), "the end");
    printf("%d done\n", self);
    return result != infinicclSuccess ? 1 : (int)number("status", "0");
}
