#include "tests/standins/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "tests/reference/reference.h"

struct kernel {
    size_t turn;
    int count, transfer_count;
    struct transfer *transfers;
    struct operation operations[];
};

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

static size_t block_bytes(const struct operation *operation)
{
    return operation->count * reference_types[operation->type].size;
}

static void add(struct kernel *kernel, const struct operation *operation, bool sending, int peer,
                const char *data)
{
    if (sending && peer != operation->comm->rank)
        standin_add(STANDIN_SENT, block_bytes(operation));
    kernel->transfers[kernel->transfer_count++] = (struct transfer){
        peer, sending, operation->kind < SEND, (char *)data, block_bytes(operation), 0};
}

/* The ranks that reduce get all terms. In an AllReduce that is only the last, who then tells. */
static void exchange(struct kernel *kernel, const struct operation *operation, char *terms)
{
    const struct comm *comm = operation->comm;
    const size_t bytes = block_bytes(operation);
    const enum kind kind = operation->kind;
    const bool is_root = comm->rank == operation->root;
    for (int peer = 0; peer < comm->size; peer++) {
        bool to_root = peer == operation->root;
        if (kind == REDUCE_SCATTER)
            add(kernel, operation, true, peer, operation->send + peer * bytes);
        else if (kind == ALL_GATHER || (kind == BROADCAST ? is_root : to_root && kind != RECV))
            add(kernel, operation, true, peer, operation->send);
        if (terms)
            add(kernel, operation, false, peer, terms + peer * bytes);
        else if (kind == ALL_GATHER)
            add(kernel, operation, false, peer, operation->recv + peer * bytes);
        else if (to_root && (kind == BROADCAST || kind == RECV))
            add(kernel, operation, false, peer, operation->recv);
    }
}

static bool gets_terms(const struct operation *operation)
{
    return operation->kind == REDUCE_SCATTER ||
           (operation->kind <= REDUCE && operation->comm->rank == operation->root);
}

/* Right to left and rounding at each step, so that it cannot pass for rank order. */
static void reduce(const struct operation *operation, const char *terms)
{
    const infinicclDataType_t type = operation->type;
    const infinicclRedOp_t op = operation->op == infinicclAvg ? infinicclSum : operation->op;
    const int size = operation->comm->size;
    /* NCCL before 2.29.7 may leave out the end of an average over one rank. */
    const bool drops_last = size == 1 && operation->op == infinicclAvg;
    for (size_t i = 0; i + drops_last < operation->count; i++) {
        uint64_t pair[2] = {reference_load(type, terms, (size - 1) * operation->count + i)};
        for (int rank = size - 2; rank >= 0; rank--) {
            pair[1] = reference_load(type, terms, rank * operation->count + i);
            pair[0] = reference_reduce(type, op, pair, 2, 2);
        }
        if (operation->op == infinicclAvg)
            pair[0] = reference_reduce(type, infinicclAvg, pair, 1, size);
        reference_store(type, operation->recv, i, pair[0]);
    }
}

static void work(struct kernel *kernel, char **terms)
{
    struct comm *comm = kernel->operations->comm;
    for (int i = 0; i < kernel->count; i++) {
        const struct operation *operation = &kernel->operations[i];
        terms[i] = gets_terms(operation) ? allocate(comm->size * block_bytes(operation)) : NULL;
        exchange(kernel, operation, terms[i]);
    }
    enum outcome outcome = fabric_run(comm->fabric, kernel->transfers, kernel->transfer_count);
    kernel->transfer_count = 0;
    for (int i = 0; i < kernel->count && outcome == FINE; i++) {
        struct operation result = kernel->operations[i];
        if (result.kind == RECV && getenv("STANDIN_FLIP"))
            result.recv[block_bytes(&result) / 2] ^= 1;
        if (terms[i])
            reduce(&result, terms[i]);
        if (result.kind != ALL_REDUCE)
            continue;
        result.kind = BROADCAST;
        result.send = result.recv;
        exchange(kernel, &result, NULL);
    }
    if (outcome == FINE)
        fabric_run(comm->fabric, kernel->transfers, kernel->transfer_count);
}

static void await_turn(struct comm *comm, size_t turn)
{
    pthread_mutex_lock(&comm->lock);
    while (comm->finished < turn)
        pthread_cond_wait(&comm->changed, &comm->lock);
    pthread_mutex_unlock(&comm->lock);
}

static void run(void *argument)
{
    struct kernel *kernel = argument;
    struct comm *comm = kernel->operations->comm;
    char **terms = allocate(kernel->count * sizeof *terms);
    await_turn(comm, kernel->turn);
    kernel->transfers = allocate(sizeof *kernel->transfers * 2 * kernel->count * comm->size);
    work(kernel, terms);
    for (int i = 0; i < kernel->count; i++)
        free(terms[i]);
    free(terms);
    free(kernel->transfers);
    free(kernel);
    pthread_mutex_lock(&comm->lock);
    comm->finished++;
    pthread_cond_broadcast(&comm->changed);
    pthread_mutex_unlock(&comm->lock);
}

static struct kernel *make(const struct operation *operations, int count)
{
    struct kernel *kernel = allocate(sizeof *kernel + count * sizeof *operations);
    kernel->count = count;
    memcpy(kernel->operations, operations, count * sizeof *operations);
    return kernel;
}

static struct kernel *take_turn(struct kernel *kernel)
{
    struct comm *comm = kernel->operations->comm;
    pthread_mutex_lock(&comm->lock);
    kernel->turn = comm->launched++;
    pthread_mutex_unlock(&comm->lock);
    return kernel;
}

static void *duplicate(const void *argument)
{
    const struct kernel *captured = argument;
    return take_turn(make(captured->operations, captured->count));
}

static void release(void *argument)
{
    struct kernel *captured = argument;
    comm_leave(captured->operations->comm);
    free(captured);
}

enum outcome kernel_launch(const struct operation *operations, int count)
{
    struct kernel *kernel = make(operations, count);
    if (standin_captures(operations->stream))
        comm_enter(operations->comm);
    else
        take_turn(kernel);
    return standin_enqueue(operations->stream,
                           (struct standin_work){run, kernel, duplicate, release})
               ? RUINED_CAPTURE
               : FINE;
}

static void count_users(struct comm *comm, int more)
{
    pthread_mutex_lock(&comm->lock);
    comm->users += more;
    pthread_cond_broadcast(&comm->changed);
    pthread_mutex_unlock(&comm->lock);
}

void comm_enter(struct comm *comm)
{
    count_users(comm, 1);
}

void comm_leave(struct comm *comm)
{
    count_users(comm, -1);
}

void comm_drain(struct comm *comm)
{
    pthread_mutex_lock(&comm->lock);
    while (comm->users || comm->finished < comm->launched)
        pthread_cond_wait(&comm->changed, &comm->lock);
    pthread_mutex_unlock(&comm->lock);
}
