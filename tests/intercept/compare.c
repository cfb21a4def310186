#include <stdbool.h>

#include "tests/intercept/program.h"

#define RANKS_MAX 8
#define SLACK 64 /* elements around the blocks, which no call may touch */

enum kind {
    BCAST,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    KINDS
};

/* One rank's way to describe blocks of so many pairs of ints. */
struct view {
    MPI_Datatype type;
    int count, counts[RANKS_MAX], places[RANKS_MAX];
};

struct call {
    enum kind kind;
    MPI_Comm comm;
    int rank, size, root;
    bool in_place;
    MPI_Op op;
    struct view send, recv;
    size_t bytes, origin; /* of each buffer, and where in it the call is pointed */
};

static int below(unsigned *seed, int limit)
{
    return rand_r(seed) / 16 % limit;
}

/* Returns how many of the type make a pair. No pair spans more than 16 bytes. */
static int make_pair_type(int style, MPI_Datatype *type)
{
    switch (style) {
    case 0:
        MPI_Type_contiguous(2, MPI_INT, type);
        break;
    case 1:
        MPI_Type_vector(2, 1, 3, MPI_INT, type);
        break;
    case 2: /* without gaps, but backwards */
        MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, type);
        break;
    case 3:
        MPI_Type_create_resized(MPI_INT, 0, 8, type);
        MPI_Type_commit(type);
        return 2;
    case 4:
        *type = MPI_2INT;
        return 1;
    default:
        *type = MPI_INT;
        return 2;
    }
    MPI_Type_commit(type);
    return 1;
}

static void drop_type(MPI_Datatype type)
{
    int unused[3], combiner;
    MPI_Type_get_envelope(type, &unused[0], &unused[1], &unused[2], &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

/* Varying blocks lie in reverse order with gaps, some at negative displacements. */
static void make_view(struct view *view, unsigned *own, int ranks, int pairs, const int *varying)
{
    int per_pair = make_pair_type(below(own, 8), &view->type);
    view->count = pairs * per_pair;
    for (int i = ranks - 1, place = -below(own, SLACK / 2); i >= 0; i--) {
        view->counts[i] = varying[i] * per_pair;
        view->places[i] = place;
        place += view->counts[i] + below(own, 3);
    }
}

static void draw_move(struct call *call, unsigned *shared, unsigned *own, int pairs)
{
    int table[RANKS_MAX][RANKS_MAX] = {{0}}, column[RANKS_MAX] = {0};
    for (int i = 0; i < call->size; i++)
        for (int j = 0; j < call->size; j++)
            table[i][j] = call->in_place && j < i ? table[j][i]
                          : below(shared, 4)      ? below(shared, pairs + 1)
                                                  : 0;
    for (int i = 0; i < call->size; i++)
        column[i] = table[i][call->rank];
    bool pairwise = call->kind == ALLTOALLV;
    if (call->kind == ALLGATHERV || call->kind == GATHERV || call->kind == SCATTERV)
        pairs = table[0][call->rank];
    make_view(&call->send, own, call->size, pairs, table[pairwise ? call->rank : 0]);
    make_view(&call->recv, own, call->size, pairs, pairwise ? column : table[0]);
}

static void draw_reduction(struct call *call, unsigned *shared, int count)
{
    /* Not the long unsigned ones, whose maximum Open MPI 4.1 gets wrong. */
    const MPI_Datatype types[] = {MPI_DOUBLE, MPI_FLOAT,    MPI_C_DOUBLE_COMPLEX, MPI_LONG_DOUBLE,
                                  MPI_INT,    MPI_LONG,     MPI_LONG_LONG,        MPI_UNSIGNED,
                                  MPI_SHORT,  MPI_UINT16_T, MPI_INT64_T,          MPI_INTEGER};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BXOR};
    int type = below(shared, LENGTH(types));
    call->send.type = types[type];
    call->op = ops[below(shared, type == 2 ? 2 : type < 4 ? 4 : 5)];
    call->send.count = count;
    for (int i = 0, place = 0; i < call->size; place += call->send.counts[i++]) {
        call->send.counts[i] = below(shared, count + 1);
        call->send.places[i] = place;
    }
    call->recv = call->send;
    /* MPICH 4.0 crashes on another root in place, so only a call that we run may have one. */
    if (call->in_place && (call->op != MPI_SUM || type == 3))
        call->root = 0;
}

/* Small whole numbers, so that the order of a reduction does not matter. */
static void fill(const struct call *call, char *buffer, unsigned *own)
{
    MPI_Datatype type = call->send.type;
    bool is_signed = type != MPI_UNSIGNED && type != MPI_UINT16_T;
#define FILL(T, value)                                   \
    for (size_t i = 0; i < call->bytes / sizeof(T); i++) \
    ((T *)buffer)[i] = (T)(value)
#define SMALL ((1 + below(own, 3)) * (is_signed && below(own, 2) ? -1 : 1))
    if (call->kind < ALLREDUCE)
        FILL(int, rand_r(own));
    else if (type == MPI_C_DOUBLE_COMPLEX || type == MPI_DOUBLE)
        FILL(double, SMALL);
    else if (type == MPI_FLOAT)
        FILL(float, SMALL);
    else if (type == MPI_LONG_DOUBLE)
        FILL(long double, SMALL);
    else if (type == MPI_SHORT || type == MPI_UINT16_T)
        FILL(short, SMALL);
    else if (type == MPI_LONG || type == MPI_LONG_LONG || type == MPI_INT64_T)
        FILL(long, SMALL);
    else
        FILL(int, SMALL);
}

static int make(const struct call *call, void *send, void *recv)
{
    const struct view *s = &call->send, *r = &call->recv;
    MPI_Comm comm = call->comm;
    int root = call->root;
    void *from = call->in_place ? IN_PLACE : send;
    void *root_from = call->rank == root ? from : send;
    void *root_to = call->rank == root && call->in_place ? IN_PLACE : recv;
    switch (call->kind) {
    case BCAST:
        return MPI_Bcast(recv, r->count, r->type, root, comm);
    case ALLGATHER:
        return MPI_Allgather(from, s->count, s->type, recv, r->count, r->type, comm);
    case ALLGATHERV:
        return MPI_Allgatherv(from, s->count, s->type, recv, r->counts, r->places, r->type, comm);
    case ALLTOALL:
        return MPI_Alltoall(from, s->count, s->type, recv, r->count, r->type, comm);
    case ALLTOALLV:
        return MPI_Alltoallv(from, s->counts, s->places, s->type, recv, r->counts, r->places,
                             r->type, comm);
    case GATHER:
        return MPI_Gather(root_from, s->count, s->type, recv, r->count, r->type, root, comm);
    case GATHERV:
        return MPI_Gatherv(root_from, s->count, s->type, recv, r->counts, r->places, r->type, root,
                           comm);
    case SCATTER:
        return MPI_Scatter(send, s->count, s->type, root_to, r->count, r->type, root, comm);
    case SCATTERV:
        return MPI_Scatterv(send, s->counts, s->places, s->type, root_to, r->count, r->type, root,
                            comm);
    case ALLREDUCE:
        return MPI_Allreduce(from, recv, s->count, s->type, call->op, comm);
    case REDUCE:
        return MPI_Reduce(root_from, recv, s->count, s->type, call->op, root, comm);
    case REDUCE_SCATTER:
        return MPI_Reduce_scatter(from, recv, r->counts, s->type, call->op, comm);
    default:
        return MPI_Reduce_scatter_block(from, recv, s->count, s->type, call->op, comm);
    }
}

struct block {
    char *at;
    int count;
    MPI_Datatype type;
};

/* An `index` of -1 is a buffer's only block. */
static struct block block_of(const struct call *call, const struct view *view, char *buffer,
                             int index)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(view->type, &lower, &extent);
    if (index < 0)
        return (struct block){buffer, view->count, view->type};
    if (call->kind == ALLGATHERV || call->kind == ALLTOALLV || call->kind == GATHERV ||
        call->kind == SCATTERV || call->kind == REDUCE_SCATTER)
        return (struct block){buffer + view->places[index] * extent, view->counts[index],
                              view->type};
    return (struct block){buffer + extent * index * view->count, view->count, view->type};
}

static bool flows(const struct call *call, int from, int to)
{
    if (from == to && call->kind < ALLREDUCE && (call->in_place || call->kind == BCAST))
        return false;
    if (call->kind == BCAST || call->kind == SCATTER || call->kind == SCATTERV)
        return from == call->root;
    return to == call->root ||
           (call->kind != GATHER && call->kind != GATHERV && call->kind != REDUCE);
}

static struct block outgoing(const struct call *call, char *send, char *before, int peer)
{
    bool scatters = call->kind == SCATTER || call->kind == SCATTERV;
    bool rooted = call->kind == GATHER || call->kind == GATHERV || call->kind == REDUCE;
    bool each = scatters || call->kind == ALLTOALL || call->kind == ALLTOALLV ||
                call->kind >= REDUCE_SCATTER;
    if (call->kind == BCAST)
        return block_of(call, &call->recv, before, -1);
    if (!call->in_place || scatters || (rooted && call->rank != call->root))
        return block_of(call, &call->send, send, each ? peer : -1);
    return block_of(call, &call->recv, before,
                    each                     ? peer
                    : call->kind < ALLREDUCE ? call->rank
                                             : -1);
}

/* The call as the standard defines it, by messages. The MPIs' own collectives have faults here. */
static void define(const struct call *call, char *send, char *before, char *recv, char *spare)
{
    bool reduces = call->kind >= ALLREDUCE;
    bool single = call->kind == BCAST || call->kind == SCATTER || call->kind == SCATTERV || reduces;
    int index = call->kind == REDUCE_SCATTER ? call->rank : -1;
    for (int shift = 0; shift < call->size; shift++) {
        int to = (call->rank + shift) % call->size,
            from = (call->rank - shift + call->size) % call->size;
        bool receives = flows(call, from, call->rank);
        struct block out = outgoing(call, send, before, to);
        struct block in = block_of(call, &call->recv, recv, single ? index : from);
        in.at = !reduces ? in.at : shift ? spare : recv;
        MPI_Sendrecv(out.at, out.count, out.type, flows(call, call->rank, to) ? to : MPI_PROC_NULL,
                     0, in.at, in.count, in.type, receives ? from : MPI_PROC_NULL, 0, call->comm,
                     MPI_STATUS_IGNORE);
        if (reduces && receives && shift)
            MPI_Reduce_local(spare, recv, in.count, in.type, call->op);
    }
}

/* By value: a long double has padding, and a zero two signs. */
static bool same(const struct call *call, const char *a, const char *b, size_t bytes)
{
    bool equal = true;
    if (call->send.type == MPI_LONG_DOUBLE)
        for (size_t i = 0; i < bytes / sizeof(long double); i++)
            equal &= ((const long double *)a)[i] == ((const long double *)b)[i];
    else if (call->send.type == MPI_C_DOUBLE_COMPLEX)
        for (size_t i = 0; i < bytes / sizeof(double); i++)
            equal &= ((const double *)a)[i] == ((const double *)b)[i];
    else
        equal = memcmp(a, b, bytes) == 0;
    return equal;
}

static bool agrees(const struct call *call, unsigned *own)
{
    size_t bytes = call->bytes, at = call->origin;
    char *send = calloc(6, bytes);
    CHECK(send);
    char *sent = send + bytes, *ours = sent + bytes, *its = ours + bytes, *before = its + bytes;
    fill(call, send, own);
    fill(call, ours, own);
    memcpy(sent, send, bytes);
    memcpy(its, ours, bytes);
    memcpy(before, ours, bytes);
    CHECK(make(call, send + at, ours + at) == MPI_SUCCESS);
    define(call, sent + at, before + at, its + at, before + bytes);
    if (call->in_place && call->kind >= REDUCE_SCATTER) { /* the rest is undefined */
        int element;
        MPI_Type_size(call->send.type, &element);
        bytes = at + (size_t)element * (call->kind == REDUCE_SCATTER ? call->recv.counts[call->rank]
                                                                     : call->send.count);
    }
    bool equal = same(call, ours, its, bytes) && memcmp(send, sent, call->bytes) == 0;
    free(send);
    return equal;
}

void compare_with_mpi(MPI_Comm comm, unsigned seed, int calls)
{
    unsigned shared = seed, own = seed * 31 + rank + 1;
    for (int i = 0; i < calls; i++) {
        struct call call = {.kind = i % KINDS, .comm = comm, .in_place = !below(&shared, 3)};
        MPI_Comm_rank(comm, &call.rank);
        MPI_Comm_size(comm, &call.size);
        CHECK(call.size <= RANKS_MAX);
        call.root = below(&shared, call.size);
        int count = below(&shared, (int[]){2, 9, 9, 700, 700, 20000}[below(&shared, 6)]);
        if (call.kind < ALLREDUCE)
            draw_move(&call, &shared, &own, count);
        else
            draw_reduction(&call, &shared, count);
        call.origin = (size_t)16 * SLACK;
        call.bytes = 16 * ((size_t)call.size * count + (size_t)3 * SLACK);
        if (!agrees(&call, &own)) {
            fprintf(stderr, "seed %u, call %d: kind %d, count %d, in place %d\n", seed, i,
                    call.kind, count, call.in_place);
            CHECK(!"the result is right");
        }
        drop_type(call.send.type);
        drop_type(call.recv.type);
    }
}
