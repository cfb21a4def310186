#include "tools/intercept/nccl/roll_call.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "backends/vendor/vendors.h"
#include "common/settings/task.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "tools/intercept/nccl/errors.h"
#include "tools/intercept/nccl/policy.h"

#define MAGIC (UINT64_C(0x6963636c726f6c6c) + INFINICCL_VERSION_CODE)

enum { TO_DEVICE = 1, TO_HOST = 2, NON_BLOCKING = 1 }; /* in CUDA and in HIP */

struct roll_answer {
    uint64_t magic;
    uint64_t node; /* 0 if the rank routes within a node too */
    int32_t insists, result;
    union {
        infinicclUniqueId id;
        char message[360];
    };
};

struct roll {
    struct iccl_nccl_link *link;
    void *stream;
    struct roll_answer mine, *all;
};

/* Ranks with the same number are one node to libinfiniccl too. */
static uint64_t identify_node(void)
{
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    char name[NAME_MAX];
    iccl_task_node_name(name, sizeof name);
    return iccl_hash(ICCL_HASH_SEED ^ network.st_ino, name, strlen(name)) | 1;
}

static infinicclResult_t check_runtime(int status)
{
    return status ? iccl_fail(infinicclUnhandledError,
                              "the runtime's error %d while the ranks agreed on the route", status)
                  : infinicclSuccess;
}

static infinicclResult_t launch(const struct roll *roll, char *own, char *all)
{
    struct iccl_nccl_link *link = roll->link;
    const infinicclResult_t result = iccl_nccl_link_forward(
        link, &iccl_nccl.AllGather,
        (const iccl_word[ICCL_NCCL_MOST_WORDS]){(iccl_word)own, (iccl_word)all, sizeof roll->mine,
                                                ICCL_NCCL_UINT8, (iccl_word)link->nccl,
                                                (iccl_word)roll->stream});
    if (result && result != infinicclInProgress)
        return result;
    ICCL_TRY(iccl_nccl_link_await_launch(link));
    return iccl_nccl_link_leave_thread(link);
}

/* Tells all ranks how this one has fared. It fails only if that cannot be done. */
static infinicclResult_t exchange(struct roll *roll, infinicclResult_t status)
{
    const struct iccl_nccl_link *link = roll->link;
    const size_t bytes = sizeof roll->mine;
    if ((roll->mine.result = (int32_t)status))
        snprintf(roll->mine.message, sizeof roll->mine.message, "%s", iccl_error_message());
    char *all = link->scratch, *own = all + link->rank * bytes;
    /* With the others' places empty, so that nothing is left there of an earlier round. */
    memset(roll->all, 0, link->size * bytes);
    roll->all[link->rank] = roll->mine;
    ICCL_TRY(check_runtime(
        iccl_runtime.MemcpyAsync(all, roll->all, link->size * bytes, TO_DEVICE, roll->stream)));
    ICCL_TRY(launch(roll, own, all));
    /* A copy to pageable memory might wait with the runtime locked. */
    ICCL_TRY(check_runtime(iccl_runtime.StreamSynchronize(roll->stream)));
    ICCL_TRY(check_runtime(
        iccl_runtime.MemcpyAsync(roll->all, all, link->size * bytes, TO_HOST, roll->stream)));
    ICCL_TRY(check_runtime(iccl_runtime.StreamSynchronize(roll->stream)));
    for (int rank = 0; rank < link->size; rank++)
        if (roll->all[rank].magic != MAGIC)
            return iccl_fail(infinicclRemoteError,
                             "rank %d has made another call, or is not intercepted; every rank "
                             "needs the same --iccl options and release, and a dynamically linked "
                             "NCCL",
                             rank);
    return infinicclSuccess;
}

/* The first rank that has failed, or -1. */
static int find_failure(const struct roll *roll)
{
    for (int rank = 0; rank < roll->link->size; rank++)
        if (roll->all[rank].result)
            return rank;
    return -1;
}

static infinicclResult_t give_up(const struct roll *roll)
{
    const int failed = find_failure(roll);
    const struct roll_answer *answer = &roll->all[failed];
    iccl_error_record("libinfiniccl cannot start on its rank %d: %.*s", failed,
                      (int)sizeof answer->message, answer->message);
    for (int rank = 0; rank < roll->link->size; rank++)
        if (roll->all[rank].insists)
            return iccl_fail(failed == roll->link->rank ? (infinicclResult_t)answer->result
                                                        : infinicclRemoteError,
                             "the communicator is unusable, as %s", iccl_error_message());
    iccl_nccl_policy_tell(ICCL_NCCL_NOT_STARTED, roll->link->rank,
                          "a communicator of %d ranks, which NCCL keeps, as %s", roll->link->size,
                          iccl_error_message());
    return infinicclSuccess;
}

static bool gains_nothing(const struct roll *roll)
{
    for (int rank = 0; rank < roll->link->size; rank++)
        if (!roll->all[rank].node || roll->all[rank].node != roll->mine.node)
            return false;
    /* In a job of several nodes, it is usual for some communicators to lie in one. */
    if (!iccl_text_to_int(getenv("SLURM_STEP_NUM_NODES"), 2, INT32_MAX, &(int){0}))
        iccl_nccl_policy_tell(ICCL_NCCL_ONE_NODE, roll->link->rank,
                              "a communicator within one node, which NCCL keeps; to try a codec "
                              "there, add --iccl-compress-when=everywhere");
    return true;
}

static infinicclResult_t check_ready(void)
{
    struct iccl_settings settings;
    ICCL_TRY(iccl_nccl_check_ours());
    ICCL_TRY(iccl_settings_load(&settings));
    return iccl_settings_check(&settings);
}

static infinicclResult_t join(const struct roll *roll, infinicclComm_t *ours)
{
    const struct iccl_nccl_link *link = roll->link;
    int device;
    ICCL_TRY(iccl_nccl_error_of_ours(
        iccl_ours.infinicclCommInitRank(ours, link->size, roll->all[0].id, link->rank)));
    ICCL_TRY(iccl_nccl_error_of_ours(iccl_ours.infinicclCommDevice(*ours, &device)));
    return device == link->device ? infinicclSuccess
                                  : iccl_fail(infinicclInvalidUsage,
                                              "it does not see the program's GPU; leave out "
                                              "--iccl-device, and see what iccl-info finds there");
}

static infinicclResult_t agree(struct roll *roll, infinicclComm_t *ours)
{
    ICCL_TRY(exchange(roll, check_ready()));
    if (find_failure(roll) >= 0)
        return give_up(roll);
    if (gains_nothing(roll))
        return infinicclSuccess;
    /* Only now, since an id keeps a thread and a port until all ranks have used it. */
    infinicclResult_t result =
        roll->link->rank ? infinicclSuccess
                         : iccl_nccl_error_of_ours(iccl_ours.infinicclGetUniqueId(&roll->mine.id));
    ICCL_TRY(exchange(roll, result));
    if (find_failure(roll) >= 0)
        return give_up(roll);
    /* Its last steps may fail on one rank alone. */
    result = exchange(roll, join(roll, ours));
    if (result == infinicclSuccess && find_failure(roll) < 0)
        return result;
    if (*ours)
        iccl_ours.infinicclCommAbort(*ours);
    *ours = NULL;
    return result ? result : give_up(roll);
}

infinicclResult_t iccl_nccl_call_the_roll(struct iccl_nccl_link *link, infinicclComm_t *ours)
{
    struct roll roll = {.link = link,
                        .mine = {.magic = MAGIC,
                                 .node = iccl_nccl_policy_needs_nodes() ? identify_node() : 0,
                                 .insists = iccl_nccl_policy_insists()}};
    void *scratch;
    ICCL_TRY(iccl_nccl_take_device(link->device));
    ICCL_TRY(check_runtime(iccl_runtime.Malloc(&scratch, link->size * sizeof roll.mine)));
    link->scratch = scratch;
    ICCL_TRY(check_runtime(iccl_runtime.StreamCreateWithFlags(&roll.stream, NON_BLOCKING)));
    roll.all = calloc(link->size, sizeof *roll.all);
    const infinicclResult_t result = roll.all ? agree(&roll, ours) : iccl_fail_memory();
    free(roll.all);
    iccl_runtime.StreamDestroy(roll.stream);
    if (*ours && link->rank == 0)
        iccl_log(ICCL_LOG_INFO, "routing an NCCL communicator of %d ranks", link->size);
    return result;
}
