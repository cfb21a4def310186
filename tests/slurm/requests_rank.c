/* Three ranks that stand still with requests in flight, for iccl-status. The argument says how. */
#include <infiniccl/infiniccl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"

#define CHECK(call)               \
    do {                          \
        if ((call) != 0)          \
            exit(1); /* NOLINT */ \
    } while (0)
#define AHEAD 12 /* more than a record keeps */
#define LATE 2   /* the rank that falls behind */

static infinicclComm_t comm;
static int rank, values[AHEAD];

/* Returns the last. */
static infinicclRequest_t post_reductions(infinicclComm_t on, int count)
{
    infinicclRequest_t request = NULL;
    for (int *value = values; value < values + count; value++) {
        CHECK(infinicclGroupStart());
        CHECK(infinicclAllReduce(value, value, 1, infinicclInt32, infinicclSum, on, NULL));
        CHECK(infinicclGroupEndAsync(&request));
    }
    return request;
}

/* From the next rank, which never sends. */
static infinicclRequest_t post_recv(void)
{
    static int message;
    infinicclRequest_t request;
    CHECK(infinicclGroupStart());
    CHECK(infinicclRecv(&message, 1, infinicclInt32, (rank + 1) % 3, comm, NULL));
    CHECK(infinicclGroupEndAsync(&request));
    return request;
}

static void keep_testing(infinicclRequest_t request)
{
    for (int done = 0; !done; iccl_sleep(20 * ICCL_MILLISECOND))
        CHECK(infinicclRequestTest(request, &done));
}

static void ignore(void *argument, infinicclResult_t result)
{
    (void)argument;
    (void)result;
}

static void ahead(void)
{
    CHECK(infinicclRequestWait(post_reductions(comm, rank == LATE ? 2 : AHEAD)));
}

static void unawaited(void)
{
    post_reductions(comm, rank == LATE ? 0 : AHEAD);
}

static void early(void)
{
    infinicclRequest_t request = post_recv();
    if (rank == 0)
        keep_testing(request);
    if (rank == 1)
        CHECK(infinicclRequestNotify(request, ignore, NULL));
}

/* The collective that is also in flight must not hide what the ranks wait for. */
static void round_robin(void)
{
    infinicclRequest_t request = post_recv();
    post_reductions(comm, rank == LATE ? 0 : 1);
    CHECK(infinicclRequestWait(request));
}

static void polled(void)
{
    if (rank == 0)
        keep_testing(post_reductions(comm, 1));
    if (rank == 1)
        CHECK(infinicclRequestNotify(post_reductions(comm, 1), ignore, NULL));
}

/* The late rank needs the others on one communicator, but is not blocked as they are. */
static void crossed(void)
{
    infinicclComm_t second;
    CHECK(infinicclCommSplit(comm, 0, rank, &second));
    CHECK(rank == LATE ? infinicclRequestNotify(post_reductions(second, 1), ignore, NULL)
                       : infinicclRequestWait(post_reductions(comm, 1)));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"ahead", ahead},   {"unawaited", unawaited},     {"early", early},
                 {"polled", polled}, {"round_robin", round_robin}, {"crossed", crossed}};
    CHECK(argc != 2 || infinicclInit(NULL, NULL) || infinicclCommInitAll(&comm, 0, NULL) ||
          infinicclGetRank(&rank));
    for (size_t i = 0; i < ICCL_LENGTH(modes); i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        modes[i].run();
        pause();
    }
    return 2;
}
