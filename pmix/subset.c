#include "pmix/subset.h"

#include <stdlib.h>
#include <string.h>

struct choice {
    int color, key, rank;
    char node[ICCL_NODE_MAX];
};

struct subset {
    struct iccl_boot boot;
    struct iccl_boot *parent;
    uint64_t timeout;
    bool broken; /* a round of the parent has failed */
    int *ranks;  /* after the members */
    struct choice members[];
};

/* Each blob gets one more byte, so that an empty one can mean that its rank has closed. */
static infinicclResult_t subset_allgather(struct iccl_boot *boot, struct iccl_blob mine,
                                          uint64_t timeout, struct iccl_blob **all)
{
    struct subset *subset = (struct subset *)boot;
    struct iccl_blob *ours = calloc(1, boot->size * sizeof *ours + mine.bytes + 1), *everyone;
    if (!ours)
        return iccl_fail_memory();
    char *padded = (char *)(ours + boot->size);
    if (mine.bytes)
        memcpy(padded, mine.data, mine.bytes);
    infinicclResult_t result = subset->parent->allgather(
        subset->parent, (struct iccl_blob){padded, mine.bytes + 1}, timeout, &everyone);
    subset->broken = result != infinicclSuccess;
    if (!subset->broken) {
        for (int i = 0; i < boot->size && result == infinicclSuccess; i++) {
            ours[i] = everyone[subset->ranks[i]];
            if (!ours[i].bytes--)
                result = iccl_fail(infinicclRemoteError, "rank %d has given up starting", i);
        }
        if (result == infinicclSuccess)
            result = iccl_blobs_copy(ours, boot->size, all);
        free(everyone);
    }
    free(ours);
    return result;
}

static void subset_close(struct iccl_boot *boot)
{
    struct subset *subset = (struct subset *)boot;
    struct iccl_boot *parent = subset->parent;
    struct iccl_blob *everyone;
    bool open = !subset->broken;
    while (open && parent->allgather(parent, (struct iccl_blob){"", 0}, subset->timeout,
                                     &everyone) == infinicclSuccess) {
        open = false;
        for (int rank = 0; rank < parent->size; rank++)
            open |= everyone[rank].bytes > 0;
        free(everyone);
    }
    free(subset);
}

static int by_key(const void *a, const void *b)
{
    const struct choice *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return left->rank - right->rank;
}

infinicclResult_t iccl_boot_split(struct iccl_boot *parent, int color, int key, uint64_t timeout,
                                  struct iccl_boot **out)
{
    struct subset *subset =
        calloc(1, sizeof *subset + parent->size * (sizeof(struct choice) + sizeof(int)));
    struct choice mine = {color, key, parent->rank, ""};
    memcpy(mine.node, parent->node, strlen(parent->node));
    struct iccl_blob *choices;
    infinicclResult_t result =
        iccl_boot_exchange(parent, subset ? infinicclSuccess : iccl_fail_memory(),
                           (struct iccl_blob){&mine, sizeof mine}, timeout, &choices);
    if (result != infinicclSuccess || !subset) {
        free(subset);
        return result;
    }
    struct iccl_boot *boot = &subset->boot;
    *boot = (struct iccl_boot){
        .method = parent->method, .allgather = subset_allgather, .close = subset_close};
    memcpy(boot->node, mine.node, ICCL_NODE_MAX);
    subset->parent = parent;
    subset->timeout = timeout;
    for (int rank = 0; rank < parent->size; rank++) {
        const struct choice *choice = choices[rank].data;
        if (choices[rank].bytes == sizeof *choice && choice->color == color)
            subset->members[boot->size++] = *choice;
    }
    free(choices);
    qsort(subset->members, boot->size, sizeof mine, by_key);
    subset->ranks = (int *)(subset->members + parent->size);
    for (int rank = 0; rank < boot->size; rank++)
        subset->ranks[rank] = subset->members[rank].rank;
    for (; subset->members[boot->rank].rank != parent->rank; boot->rank++)
        boot->local_rank += strcmp(subset->members[boot->rank].node, mine.node) == 0;
    *out = boot;
    return infinicclSuccess;
}

const int *iccl_boot_subset_ranks(const struct iccl_boot *subset)
{
    return ((const struct subset *)subset)->ranks;
}
