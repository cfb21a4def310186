#include "tests/intercept/call.h"

#define SLACK 64  /* elements around the blocks, which no call may touch */
#define WIDEST 16 /* bytes that an element spans */
#define PAIR_STYLES 8

static bool simple;

static int below(unsigned *seed, int limit)
{
    return rand_r(seed) / 16 % limit;
}

/* Returns how many of the type make a pair. No pair spans more than 16 bytes. */
static int make_pair_type(int style, MPI_Datatype *type)
{
    MPI_Datatype part;
    switch (simple ? -1 : style) {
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
    case 4: /* all before its address, and with an extent that leaves the second out */
        MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){-24, -12}, MPI_INT, &part);
        MPI_Type_create_resized(part, 0, 8, type);
        MPI_Type_free(&part);
        break;
    case 5:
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
    int per_pair = make_pair_type(below(own, PAIR_STYLES), &view->type);
    view->count = pairs * per_pair;
    for (int i = ranks - 1, place = -below(own, SLACK / 2); i >= 0; i--) {
        view->counts[i] = varying[i] * per_pair;
        view->places[i] = place;
        place += view->counts[i] + below(own, 3);
    }
}

static void make_typed_view(struct view *view, unsigned *own, int ranks, const int *varying)
{
    for (int i = ranks - 1, place = -below(own, SLACK / 2); i >= 0; i--) {
        view->counts[i] = varying[i] * make_pair_type(below(own, PAIR_STYLES), &view->types[i]);
        view->places[i] = WIDEST * place;
        place += varying[i] + 2;
    }
    view->type = MPI_INT;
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
    if (call->kind == ALLTOALLW) {
        make_typed_view(&call->send, own, call->size, table[call->rank]);
        make_typed_view(&call->recv, own, call->size, column);
        return;
    }
    bool pairwise = call->kind == ALLTOALLV;
    if (call->kind == ALLGATHERV || call->kind == GATHERV || call->kind == SCATTERV)
        pairs = table[0][call->rank];
    make_view(&call->send, own, call->size, pairs, table[pairwise ? call->rank : 0]);
    make_view(&call->recv, own, call->size, pairs, pairwise ? column : table[0]);
}

/* Of pairs (a, b) that stand for x -> a x + b. It is associative, but does not commute. */
static void compose(void *in, void *inout, int *count, MPI_Datatype *type) // NOLINT
{
    MPI_Aint lower, extent;
    MPI_Count first, span;
    MPI_Type_get_extent(*type, &lower, &extent);
    MPI_Type_get_true_extent_x(*type, &first, &span);
    const size_t b = span / sizeof(unsigned) - 1;
    for (int i = 0; i < *count; i++) {
        const unsigned *left = (unsigned *)((char *)in + i * extent + first);
        unsigned *right = (unsigned *)((char *)inout + i * extent + first);
        right[b] += right[0] * left[b];
        right[0] *= left[0];
    }
}

static bool is_among(MPI_Datatype type, const MPI_Datatype *types)
{
    while (*types != MPI_DATATYPE_NULL && *types != type)
        types++;
    return *types == type;
}

#define IS_AMONG(type, ...) is_among(type, (MPI_Datatype[]){__VA_ARGS__, MPI_DATATYPE_NULL})
#define DRAW(seed, T, ...) ((T[]){__VA_ARGS__})[below(seed, LENGTH(((T[]){__VA_ARGS__})))]

/* Not the long unsigned types, whose maximum Open MPI 4.1 gets wrong. */
static void draw_op(struct call *call, unsigned *seed, MPI_Op own_op)
{
    MPI_Datatype *type = &call->send.type;
    switch (below(seed, 8)) {
    case 0:
        *type = MPI_C_DOUBLE_COMPLEX;
        call->op = DRAW(seed, MPI_Op, MPI_SUM, MPI_PROD);
        break;
    case 1:
        *type = DRAW(seed, MPI_Datatype, MPI_BYTE, MPI_SHORT, MPI_UNSIGNED, MPI_LONG, MPI_INTEGER);
        call->op = DRAW(seed, MPI_Op, MPI_BAND, MPI_BOR, MPI_BXOR);
        break;
    case 2:
        *type = DRAW(seed, MPI_Datatype, MPI_C_BOOL, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LOGICAL);
        call->op = DRAW(seed, MPI_Op, MPI_LAND, MPI_LOR, MPI_LXOR);
        break;
    case 3:
        *type = DRAW(seed, MPI_Datatype, MPI_DOUBLE_INT, MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT);
        call->op = DRAW(seed, MPI_Op, MPI_MAXLOC, MPI_MINLOC);
        break;
    case 4:
        make_pair_type(DRAW(seed, int, 0, 1, 4, 5), type);
        call->op = own_op;
        break;
    default:
        *type =
            DRAW(seed, MPI_Datatype, MPI_DOUBLE, MPI_FLOAT, MPI_LONG_DOUBLE, MPI_INT, MPI_LONG,
                 MPI_LONG_LONG, MPI_UNSIGNED, MPI_SHORT, MPI_UINT16_T, MPI_INT64_T, MPI_INTEGER);
        call->op = DRAW(seed, MPI_Op, MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN);
    }
}

static void draw_reduction(struct call *call, unsigned *shared, int count, MPI_Op own_op)
{
    call->send.type = MPI_INT;
    call->op = MPI_SUM;
    if (!simple)
        draw_op(call, shared, own_op);
    call->send.count = count;
    for (int i = 0, place = 0; i < call->size; place += call->send.counts[i++]) {
        call->send.counts[i] = below(shared, count + 1);
        call->send.places[i] = place;
    }
    call->recv = call->send;
}

/* Small whole numbers, so that the order of a reduction does not matter. */
static void fill(const struct call *call, char *buffer, unsigned *own)
{
    MPI_Datatype type = call->send.type;
    bool is_signed = !IS_AMONG(type, MPI_UNSIGNED, MPI_UINT16_T);
    bool logical = call->op == MPI_LAND || call->op == MPI_LOR || call->op == MPI_LXOR;
#define FILL(T, value)                                   \
    for (size_t i = 0; i < call->bytes / sizeof(T); i++) \
    ((T *)buffer)[i] = (T)(value)
#define SMALL ((!logical + below(own, 3)) * (is_signed && below(own, 2) ? -1 : 1))
    if (call->kind < ALLREDUCE || type == MPI_BYTE)
        FILL(int, rand_r(own));
    else if (type == MPI_C_BOOL)
        FILL(bool, below(own, 2));
    else if (type == MPI_LOGICAL)
        FILL(int, below(own, 2));
    else if (IS_AMONG(type, MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE, MPI_DOUBLE_INT))
        FILL(double, SMALL);
    else if (type == MPI_FLOAT)
        FILL(float, SMALL);
    else if (type == MPI_LONG_DOUBLE)
        FILL(long double, SMALL);
    else if (IS_AMONG(type, MPI_SHORT, MPI_UINT16_T, MPI_SHORT_INT))
        FILL(short, SMALL);
    else if (IS_AMONG(type, MPI_LONG, MPI_LONG_LONG, MPI_INT64_T, MPI_LONG_INT))
        FILL(long, SMALL);
    else
        FILL(int, SMALL);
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
    char *send = calloc(5 + call->size, bytes);
    CHECK(send);
    char *sent = send + bytes, *ours = sent + bytes, *its = ours + bytes, *before = its + bytes;
    fill(call, send, own);
    fill(call, ours, own);
    memcpy(sent, send, bytes);
    memcpy(its, ours, bytes);
    memcpy(before, ours, bytes);
    make(call, send + at, ours + at, rand_r(own) / 16);
    define(call, sent + at, before + at, its + at, before + bytes + at);
    if (call->in_place && call->kind >= REDUCE_SCATTER) { /* the rest is undefined */
        MPI_Aint lower, extent;
        MPI_Type_get_extent(call->send.type, &lower, &extent);
        bytes = at + extent * (call->kind == REDUCE_SCATTER ? call->recv.counts[call->rank]
                                                            : call->send.count);
    }
    bool equal = same(call, ours, its, bytes) && memcmp(send, sent, call->bytes) == 0;
    free(send);
    return equal;
}

void compare_with_mpi(MPI_Comm comm, unsigned seed, int calls)
{
    unsigned shared = seed, own = seed * 31 + rank + 1;
    MPI_Op own_op;
    MPI_Op_create(compose, false, &own_op);
    for (int i = 0; i < calls; i++) {
        struct call call = {
            .kind = i % KINDS, .comm = comm, .in_place = !below(&shared, 3) && !simple};
        MPI_Comm_rank(comm, &call.rank);
        MPI_Comm_size(comm, &call.size);
        CHECK(call.size <= RANKS_MAX);
        call.form = below(&shared, 2) ? BLOCKING : below(&shared, 3) ? IMMEDIATE : PERSISTENT;
        call.large = below(&own, 2);
        call.root = below(&shared, call.size);
        int count = below(&shared, (int[]){2, 9, 9, 700, 700, 20000}[below(&shared, 6)]);
        if (call.kind < ALLREDUCE)
            draw_move(&call, &shared, &own, count);
        else
            draw_reduction(&call, &shared, count, own_op);
        call.origin = (size_t)WIDEST * SLACK;
        call.bytes = WIDEST * ((size_t)call.size * count + (size_t)3 * SLACK);
        if (!agrees(&call, &own)) {
            fprintf(stderr, "seed %u, call %d: kind %d, form %d, count %d, in place %d\n", seed, i,
                    call.kind, call.form, count, call.in_place);
            CHECK(!"the result is right");
        }
        for (int peer = 0; call.kind == ALLTOALLW && peer < call.size; peer++) {
            drop_type(call.send.types[peer]);
            drop_type(call.recv.types[peer]);
        }
        drop_type(call.send.type);
        if (call.kind < ALLREDUCE)
            drop_type(call.recv.type);
    }
    MPI_Op_free(&own_op);
}

void compare_simple_calls_with_mpi(MPI_Comm comm, int calls)
{
    simple = true;
    compare_with_mpi(comm, 1, calls);
    simple = false;
}
