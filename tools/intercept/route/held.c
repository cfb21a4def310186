#include "tools/intercept/route/held.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* Either a type or an op; the other is its null handle. */
struct held_handle {
    MPI_Datatype type;
    MPI_Op op;
    size_t holders, frees; /* MPI may count references to one handle, and take a free for each */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *handles; /* for tsearch */

static int compare(const void *a, const void *b)
{
    const struct held_handle *left = a, *right = b;
    if (left->type != right->type)
        return (uintptr_t)left->type < (uintptr_t)right->type ? -1 : 1;
    return ((uintptr_t)left->op > (uintptr_t)right->op) -
           ((uintptr_t)left->op < (uintptr_t)right->op);
}

static struct held_handle *find(const struct held_handle *key)
{
    struct held_handle **node = tfind(key, &handles, compare);
    return node ? *node : NULL;
}

static bool hold(struct held_handle key)
{
    pthread_mutex_lock(&lock);
    struct held_handle *held = find(&key);
    if (!held && (held = malloc(sizeof *held))) {
        *held = key;
        if (!tsearch(held, &handles, compare)) {
            free(held);
            held = NULL;
        }
    }
    if (held)
        held->holders++;
    pthread_mutex_unlock(&lock);
    return held;
}

static bool release(struct held_handle key)
{
    pthread_mutex_lock(&lock);
    struct held_handle *held = find(&key);
    const bool is_last = --held->holders == 0;
    if (is_last)
        tdelete(held, &handles, compare);
    pthread_mutex_unlock(&lock);
    for (; is_last && held->frees; held->frees--) {
        struct held_handle doomed = key;
        if (key.op == MPI_OP_NULL)
            PMPI_Type_free(&doomed.type);
        else
            PMPI_Op_free(&doomed.op);
    }
    if (is_last)
        free(held);
    return true;
}

/* Visits up to `*count` handles that the call needs once it is open, until `action` fails. */
static bool visit(const struct iccl_route_call *call, bool (*action)(struct held_handle key),
                  size_t *count)
{
    const size_t most = *count;
    *count = 0;
#define VISIT(type, op)                                                      \
    do {                                                                     \
        if (*count == most || !action((struct held_handle){type, op, 0, 0})) \
            return false;                                                    \
        ++*count;                                                            \
    } while (0)
    if (call->fold) {
        VISIT(MPI_DATATYPE_NULL, call->op);
        VISIT(call->send.type, MPI_OP_NULL);
    }
    const struct iccl_route_side *sides[] = {&call->send, &call->recv};
    for (int i = 0; i < 2; i++)
        for (int block = 0; sides[i]->copy && block < (sides[i]->list ? sides[i]->blocks : 1);
             block++)
            if (!sides[i]->list || sides[i]->lengths[block])
                VISIT(sides[i]->list ? sides[i]->list[block].type : sides[i]->type, MPI_OP_NULL);
    return true;
}

int iccl_hold_handles(const struct iccl_route_call *call)
{
    size_t count = SIZE_MAX;
    if (visit(call, hold, &count))
        return MPI_SUCCESS;
    visit(call, release, &count);
    return MPI_ERR_NO_MEM;
}

void iccl_release_handles(const struct iccl_route_call *call)
{
    visit(call, release, &(size_t){SIZE_MAX});
}

static bool put_off(struct held_handle key)
{
    pthread_mutex_lock(&lock);
    struct held_handle *held = find(&key);
    if (held)
        held->frees++;
    pthread_mutex_unlock(&lock);
    return held;
}

int iccl_route_Type_free(MPI_Datatype *type)
{
    if (!type || !put_off((struct held_handle){.type = *type, .op = MPI_OP_NULL}))
        return ICCL_PASS;
    *type = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

int iccl_route_Op_free(MPI_Op *op)
{
    if (!op || !put_off((struct held_handle){.type = MPI_DATATYPE_NULL, .op = *op}))
        return ICCL_PASS;
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}
