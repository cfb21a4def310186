/*
 * Usage: program SCENARIO...
 * It takes RANK and WORLD_SIZE or else Slurm's variables, and ranks meet through files in the
 * current folder. SUMS says what it requires of large floating-point sums: plain (default)  they
 * are exact but for rounding ordered          they have the bits of a sum in rank order a number
 * they are within that bound, and are not exact
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/intercept/nccl/program.h"

#define ROUNDING 4e-6

struct rank self;

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "rank %d, %s:%d: %s (%s)\n", self.rank, file, line, what,
            ncclGetLastError(NULL));
    _exit(1);
}

const char *variable(const char *name, const char *fallback)
{
    const char *text = getenv(name);
    return text ? text : fallback;
}

static int number(const char *name, const char *slurms, int fallback)
{
    const char *text = variable(name, getenv(slurms));
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

/* Gives all processes the bytes of one. */
static void share(void *data, size_t bytes, int from)
{
    static int round;
    char name[64], draft[sizeof name + 1];
    snprintf(name, sizeof name, "meeting.%d.%d", number("MASTER_PORT", "SLURM_JOB_ID", 0), round++);
    snprintf(draft, sizeof draft, "%s~", name);
    FILE *file;
    if (self.rank == from) {
        CHECK((file = fopen(draft, "w")) && fwrite(data, bytes, 1, file) == 1);
        MUST(fclose(file) || rename(draft, name));
        return;
    }
    for (int naps = 0; !(file = fopen(name, "r")); naps++, usleep(1000))
        CHECK(naps < 60000);
    CHECK(fread(data, bytes, 1, file) == 1 && fclose(file) == 0);
}

void meet(void)
{
    for (int rank = 0; rank < self.size; rank++)
        share(&(char){0}, 1, rank);
}

struct id share_id(void)
{
    struct id id;
    MUST(self.rank == 0 && ncclGetUniqueId(&id));
    share(&id, sizeof id, 0);
    return id;
}

struct rank equip(int number, int size, int device)
{
    struct rank rank = {.rank = number, .size = size, .device = device};
    MUST(GPU(SetDevice)(device) || GPU(StreamCreateWithFlags)(&rank.stream, NON_BLOCKING));
    MUST(GPU(Malloc)((void **)&rank.in, 3 * sizeof(float) * COUNT));
    rank.out = rank.in + COUNT;
    rank.extra = rank.out + COUNT;
    return rank;
}

struct rank start(void)
{
    struct rank rank = self;
    MUST(ncclCommInitRank(&rank.comm, rank.size, share_id(), rank.rank));
    fill(&rank);
    return rank;
}

int settle(void *comm, int result)
{
    while (result == IN_PROGRESS && usleep(100) == 0)
        MUST(ncclCommGetAsyncError(comm, &result));
    return result;
}

static _Thread_local float host[COUNT];

static void copy(const struct rank *rank, void *to, const void *from, size_t bytes)
{
    int before;
    MUST(GPU(GetDevice)(&before) || GPU(SetDevice)(rank->device));
    MUST(GPU(MemcpyAsync)(to, from, bytes, ANY_DIRECTION, rank->stream));
    MUST(GPU(StreamSynchronize)(rank->stream) || GPU(SetDevice)(before));
}

float value(int rank, size_t index)
{
    return sinf((float)index / (float)(900 + 70 * rank) + (float)rank);
}

void fill(const struct rank *rank)
{
    for (size_t i = 0; i < COUNT; i++)
        host[i] = value(rank->rank, i);
    copy(rank, rank->in, host, sizeof host);
    memset(host, 0xff, sizeof host);
    copy(rank, rank->out, host, sizeof host);
    copy(rank, rank->extra, host, sizeof host);
}

void expect_copy(const struct rank *rank, const float *buffer, size_t count, int from, size_t first)
{
    copy(rank, host, buffer, count * sizeof *host);
    for (size_t i = 0; i < count; i++)
        CHECK(host[i] == value(from, first + i));
}

static double bound(void)
{
    return strtod(variable("SUMS", "0"), NULL);
}

enum sums routed(void)
{
    return bound() ? APPROXIMATE : strcmp(variable("SUMS", ""), "ordered") == 0 ? ORDERED : PLAIN;
}

void expect_sum(const struct rank *rank, const float *buffer, size_t count, size_t first,
                float factor, enum sums sums)
{
    double worst = 0;
    copy(rank, host, buffer, count * sizeof *host);
    for (size_t i = 0; i < count; i++) {
        float total = value(0, first + i);
        for (int other = 1; other < rank->size; other++)
            total += value(other, first + i);
        CHECK(!isnan(host[i]));
        worst = fmax(worst, fabsf(host[i] - factor * total));
    }
    if (sums == APPROXIMATE)
        CHECK(worst > ROUNDING && worst <= bound() + ROUNDING);
    else
        CHECK(worst <= (sums == ORDERED && factor == 1 ? 0 : ROUNDING));
}

int sum(const struct rank *rank)
{
    return ncclAllReduce(rank->in, rank->out, COUNT, FLOAT32, SUM, rank->comm, rank->stream);
}

void check_sum(const struct rank *rank)
{
    int before, after;
    fill(rank);
    MUST(GPU(GetDevice)(&before) || settle(rank->comm, sum(rank)) || GPU(GetDevice)(&after));
    CHECK(before == after);
    expect_sum(rank, rank->out, COUNT, 0, 1, rank->size > 1 ? routed() : PLAIN);
    uint64_t mine = 0, all[MOST_RANKS];
    for (size_t i = 0; i < sizeof host; i++)
        mine = mine * 31 + ((const unsigned char *)host)[i];
    copy(rank, rank->extra, &mine, sizeof mine);
    MUST(settle(rank->comm,
                ncclAllGather(rank->extra, rank->out, 1, UINT64, rank->comm, rank->stream)));
    copy(rank, all, rank->out, rank->size * sizeof mine);
    for (int other = 0; other < rank->size; other++)
        CHECK(all[other] == mine);
}

static const struct scenario *find(const char *name)
{
    const struct scenario *const lists[] = {call_scenarios, communicator_scenarios,
                                            failure_scenarios};
    for (size_t i = 0; i < sizeof lists / sizeof(void *); i++)
        for (const struct scenario *it = lists[i]; it->name; it++)
            if (strcmp(it->name, name) == 0)
                return it;
    give_up(__FILE__, __LINE__, "no such scenario");
}

int main(int argc, char **argv)
{
    const int rank = number("RANK", "SLURM_PROCID", 0);
    int devices;
    MUST(GPU(GetDeviceCount)(&devices));
    /* From the last, so that the first is nobody's default by chance. */
    self = equip(rank, number("WORLD_SIZE", "SLURM_NTASKS", 1), devices - 1 - rank % devices);
    CHECK(self.size <= MOST_RANKS);
    for (int i = 1; i < argc; i++) {
        find(argv[i])->run();
        if (rank == 0)
            printf("%s: ok\n", argv[i]);
        fflush(stdout);
    }
    return 0;
}
