/* The ways to make and end a communicator. */
#include <pthread.h>

#include "tests/intercept/nccl/program.h"

enum { LOCAL_RANKS = 3 };

static void non_blocking(void)
{
    struct rank it = self;
    const int result = ncclCommInitRankConfig(&it.comm, it.size, share_id(), it.rank, CONFIG(0));
    MUST(settle(it.comm, result));
    MUST(settle(it.comm, ncclBcast(it.extra, 1, INT32, 0, it.comm, it.stream)));
    check_sum(&it);
    check_sum(&it);
    MUST(settle(it.comm, ncclCommFinalize(it.comm)) || ncclCommDestroy(it.comm));
}

static void scalable(void)
{
    struct rank it = self;
    struct id id = share_id();
    MUST(ncclCommInitRankScalable(&it.comm, it.size, it.rank, 1, &id, CONFIG(1)));
    check_sum(&it);
    MUST(ncclCommDestroy(it.comm));
}

/* The children outlive their parent. One leaves out rank 0, and one has a single rank. */
static void split(void)
{
    const struct rank parent = start();
    struct rank reversed = parent, rest = parent, alone = parent;
    MUST(ncclCommSplit(parent.comm, 0, -parent.rank, &reversed.comm, NULL));
    check_sum(&parent);
    MUST(ncclCommSplit(parent.comm, parent.rank ? 0 : NO_COLOR, 0, &rest.comm, NULL));
    MUST(ncclCommSplit(parent.comm, parent.rank, 0, &alone.comm, NULL));
    MUST(ncclCommDestroy(parent.comm));
    reversed.rank = parent.size - 1 - parent.rank;
    rest.rank--, rest.size--;
    alone.rank = 0, alone.size = 1;
    const struct rank *const children[] = {&reversed, &alone, parent.rank ? &rest : NULL, NULL};
    for (const struct rank *const *child = children; *child; child++) {
        check_sum(*child);
        MUST(ncclCommDestroy((*child)->comm));
    }
}

/* One group makes both, and another has the first calls of both. */
static void two_in_groups(void)
{
    struct rank one = self, other = self;
    other.out = other.extra;
    const struct id first = share_id(), second = share_id();
    MUST(ncclGroupStart() || ncclCommInitRank(&one.comm, one.size, first, one.rank) ||
         ncclCommInitRank(&other.comm, other.size, second, other.rank) || ncclGroupEnd());
    fill(&one);
    MUST(ncclGroupStart() || sum(&one) || sum(&other) || ncclGroupEnd());
    expect_sum(&one, one.out, COUNT, 0, 1, routed());
    expect_sum(&other, other.out, COUNT, 0, 1, routed());
    MUST(ncclGroupStart() || ncclCommDestroy(one.comm) || ncclCommDestroy(other.comm) ||
         ncclGroupEnd());
}

/* These three are jobs of one process. */
static void drive_all(const struct rank ranks[LOCAL_RANKS])
{
    int device;
    for (int round = 0; round < 2; round++) {
        MUST(GPU(SetDevice)(1) || ncclGroupStart());
        for (const struct rank *it = ranks; it < ranks + LOCAL_RANKS; it++) {
            fill(it);
            MUST(sum(it) ||
                 ncclBroadcast(it->in, it->extra, COUNT, INT32, 1, it->comm, it->stream));
        }
        MUST(ncclGroupEnd() || GPU(GetDevice)(&device));
        CHECK(device == 1);
        for (const struct rank *it = ranks; it < ranks + LOCAL_RANKS; it++) {
            expect_sum(it, it->out, COUNT, 0, 1, routed());
            expect_copy(it, it->extra, COUNT, 1, 0);
        }
    }
    for (int i = 0; i < LOCAL_RANKS; i++)
        MUST(ncclCommDestroy(ranks[i].comm));
    MUST(GPU(GetDevice)(&device));
    CHECK(device == 1);
}

static void init_all(void)
{
    const int devices[LOCAL_RANKS] = {2, 0, 1};
    struct rank ranks[LOCAL_RANKS];
    void *comms[LOCAL_RANKS];
    MUST(ncclCommInitAll(comms, LOCAL_RANKS, devices));
    for (int i = 0; i < LOCAL_RANKS; i++) {
        ranks[i] = equip(i, LOCAL_RANKS, devices[i]);
        ranks[i].comm = comms[i];
    }
    drive_all(ranks);
}

static void init_in_group(void)
{
    struct rank ranks[LOCAL_RANKS];
    const struct id id = share_id();
    MUST(ncclGroupStart());
    for (int i = 0; i < LOCAL_RANKS; i++) {
        ranks[i] = equip(i, LOCAL_RANKS, i);
        MUST(ncclCommInitRank(&ranks[i].comm, LOCAL_RANKS, id, i));
    }
    MUST(ncclGroupEnd());
    drive_all(ranks);
}

static struct id threads_id;

static void *be_rank(void *number)
{
    struct rank it = equip(*(int *)number, LOCAL_RANKS, *(int *)number);
    MUST(ncclCommInitRank(&it.comm, it.size, threads_id, it.rank));
    check_sum(&it);
    MUST(ncclCommDestroy(it.comm));
    return NULL;
}

static void threads(void)
{
    pthread_t all[LOCAL_RANKS];
    int numbers[LOCAL_RANKS] = {0, 1, 2};
    threads_id = share_id();
    for (int i = 0; i < LOCAL_RANKS; i++)
        MUST(pthread_create(&all[i], NULL, be_rank, &numbers[i]));
    for (int i = 0; i < LOCAL_RANKS; i++)
        MUST(pthread_join(all[i], NULL));
}

static void no_destroy(void)
{
    const struct rank it = start();
    check_sum(&it);
}

const struct scenario communicator_scenarios[] = {
    {"non_blocking", non_blocking},
    {"scalable", scalable},
    {"split", split},
    {"two_in_groups", two_in_groups},
    {"init_all", init_all},
    {"init_in_group", init_in_group},
    {"threads", threads},
    {"no_destroy", no_destroy},
    {NULL, NULL},
};
