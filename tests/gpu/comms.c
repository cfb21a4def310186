/* A split gets its communicator of the vendor's library at first need. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/gpu/job.h"

/* More than an NVSwitch has room for. */
enum { SPLITS = 150 };

static infinicclComm_t split(void)
{
    infinicclComm_t comm = NULL;
    MUST(infinicclCommSplit(job.comm, 0, job.rank, &comm));
    return comm;
}

static void pass_message(infinicclComm_t comm)
{
    if (job.rank == job.size - 1)
        MUST(infinicclSend(job.in, LARGE, infinicclInt32, 1, comm, job.stream));
    if (job.rank == 1) {
        MUST(infinicclRecv(job.out, LARGE, infinicclInt32, job.size - 1, comm, job.stream));
        CHECK(holds(job.out, LARGE, job.size));
    }
}

/* Two of them are used, one for messages too. */
static void many_splits(void)
{
    infinicclComm_t comms[SPLITS];
    for (int i = 0; i < SPLITS; i++)
        comms[i] = split();
    for (int i = SPLITS - 2; i < SPLITS; i++)
        check_sum(comms[i], 16);
    pass_message(comms[SPLITS - 1]);
    for (int i = 0; i < SPLITS; i++)
        MUST(infinicclCommDestroy(comms[i]));
}

/* The other ranks are in a call on another communicator. */
static void message_first(void)
{
    infinicclComm_t comm = split();
    pass_message(comm);
    MUST(infinicclBarrier(job.comm, job.stream));
    check_sum(comm, 16);
    MUST(infinicclCommDestroy(comm));
}

static void message_after_others_left(void)
{
    infinicclComm_t comm = split();
    const bool stays = job.rank == 1 || job.rank == job.size - 1;
    MUST(!stays && infinicclCommDestroy(comm));
    MUST(infinicclBarrier(job.comm, job.stream));
    pass_message(comm);
    MUST(stays && infinicclCommDestroy(comm));
}

/* Rank 2 is needed for the start while it is inside the split, where it has nothing left to do. */
static void message_beside_group(void)
{
    infinicclComm_t comm = split();
    int32_t word = 7, answer;
    if (job.rank == 2) {
        MUST(infinicclGroupStart());
        MUST(infinicclSend(&word, 1, infinicclInt32, 0, comm, NULL));
        MUST(infinicclRecv(&answer, 1, infinicclInt32, 1, job.comm, NULL));
        MUST(infinicclGroupEnd());
    }
    usleep(100000);
    pass_message(comm);
    MUST(job.rank == 1 && infinicclSend(&word, 1, infinicclInt32, 2, job.comm, NULL));
    MUST(job.rank == 0 && infinicclRecv(&word, 1, infinicclInt32, 2, comm, NULL));
    MUST(infinicclBarrier(comm, job.stream));
    MUST(infinicclCommDestroy(comm));
}

static void capture_first(void)
{
    /* Several, so that a group has one before the job's communicator, whatever their ids. */
    for (int i = 0; i < 6; i++) {
        infinicclComm_t comm = split();
        begin_capture();
        MUST(sum(comm, 16));
        replay(end_capture(), 16, total());
        MUST(infinicclGroupStart() || sum(comm, 16) || sum(job.comm, 16) || infinicclGroupEnd());
        CHECK(holds(job.out, 16, 3 * total()));
        MUST(infinicclCommDestroy(comm));
    }
}

/* InfiniCCL 0.1's examples select their GPU so. */
static void local_rank_variable(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    CHECK(text && strtol(text, NULL, 10) == job.device);
}

static void one_sum(void)
{
    check_sum(job.comm, 16);
}

const struct test_case comm_cases[] = {
    {"one_sum", one_sum},
    {"local_rank_variable", local_rank_variable},
    {"many_splits", many_splits},
    {"message_first", message_first},
    {"message_after_others_left", message_after_others_left},
    {"message_beside_group", message_beside_group},
    {"capture_first", capture_first},
    {NULL, NULL},
};
