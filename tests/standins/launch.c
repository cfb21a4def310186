#include "tests/standins/launch.h"

#include <stdlib.h>
#include <string.h>

#include "tests/reference/reference.h"

enum { TREE_BYTES = 64 * 1024 };

struct group {
    struct operation *operations;
    int count;
};

/* As in NCCL, a small AllReduce has another algorithm than the other collectives. */
static struct connection connection_of(const struct operation *operation)
{
    if (operation->kind >= SEND)
        return (struct connection){operation->kind == SEND ? TO_PEER : FROM_PEER, operation->root};
    const size_t bytes = operation->count * reference_types[operation->type].size;
    return (struct connection){operation->kind == ALL_REDUCE && bytes <= TREE_BYTES ? TREE : RING,
                               0};
}

bool launch_connects(const struct operation *operations, int count)
{
    for (const struct operation *it = operations; it < operations + count; it++)
        if (!fabric_has_offered(it->comm->fabric, connection_of(it)))
            return true;
    return false;
}

static enum outcome connect_all(const struct group *group)
{
    const struct operation *const end = group->operations + group->count;
    for (const struct operation *it = group->operations; it < end; it++)
        fabric_offer(it->comm->fabric, connection_of(it));
    for (const struct operation *it = group->operations; it < end; it++) {
        const enum outcome outcome = fabric_connect(it->comm->fabric, connection_of(it));
        if (outcome != FINE)
            return outcome;
    }
    return FINE;
}

/* Brings the operations of the first one's communicator to the front, and counts them. */
static int gather_first(struct operation *operations, int count)
{
    int gathered = 1;
    for (int i = 1; i < count; i++) {
        const struct operation operation = operations[i];
        if (operation.comm != operations->comm)
            continue;
        memmove(&operations[gathered + 1], &operations[gathered],
                (i - gathered) * sizeof operation);
        operations[gathered++] = operation;
    }
    return gathered;
}

/* Communicators launch one after the other, in the order of their first calls. */
static enum outcome launch_all(const struct group *group)
{
    enum outcome outcome = connect_all(group);
    const int before = standin_current_device();
    for (int first = 0, count; first < group->count && outcome == FINE; first += count) {
        struct operation *operations = group->operations + first;
        count = gather_first(operations, group->count - first);
        for (int i = 1; i < count; i++)
            if (operations[i].stream != operations->stream)
                return SEVERAL_STREAMS;
        standin_select_device(operations->comm->device);
        outcome = kernel_launch(operations, count);
        standin_select_device(before);
    }
    return outcome;
}

static enum outcome finish(struct group group)
{
    const enum outcome outcome = launch_all(&group);
    for (int i = 0; i < group.count; i++) {
        struct comm *comm = group.operations[i].comm;
        enum outcome pending = PENDING;
        if (!comm->blocking) /* one in a non-blocking group stays so, as in NCCL */
            atomic_compare_exchange_strong(&comm->outcome, &pending, outcome);
    }
    for (int i = 0; i < group.count; i++)
        comm_leave(group.operations[i].comm);
    free(group.operations);
    return outcome;
}

static void *finish_in_thread(void *argument)
{
    const struct group group = *(struct group *)argument;
    free(argument);
    standin_select_device(group.operations->comm->device);
    finish(group);
    return NULL;
}

enum outcome launch_group(struct operation *operations, int count, bool in_thread)
{
    for (int i = 0; i < count; i++) {
        comm_enter(operations[i].comm);
        if (in_thread)
            operations[i].comm->outcome = PENDING;
    }
    if (!in_thread)
        return finish((struct group){operations, count});
    struct group *group = malloc(sizeof *group);
    pthread_t thread;
    if (!group)
        abort();
    *group = (struct group){operations, count};
    if (pthread_create(&thread, NULL, finish_in_thread, group) != 0)
        abort();
    pthread_detach(thread);
    return PENDING;
}
