/* Each collective in each of its forms. */
#include "tests/intercept/call.h"

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few nonblocking calls */

#if MPI_VERSION < 4
/* Like mpi4py's binary packages, this program takes the large forms wherever it finds them. */
#define WEAK(name, immediate, ...)                                   \
    __attribute__((weak)) int MPI_##name##_c(__VA_ARGS__, MPI_Comm), \
        MPI_##immediate##_c(__VA_ARGS__, MPI_Comm, MPI_Request *),   \
        MPI_##name##_init_c(__VA_ARGS__, MPI_Comm, MPI_Info, MPI_Request *)
#define ONE void *, MPI_Count, MPI_Datatype
#define EACH void *, const MPI_Count *, const MPI_Aint *
#define REDUCTION(counts) void *, void *, counts, MPI_Datatype, MPI_Op
WEAK(Bcast, Ibcast, ONE, int);
WEAK(Allgather, Iallgather, ONE, ONE);
WEAK(Allgatherv, Iallgatherv, ONE, EACH, MPI_Datatype);
WEAK(Alltoall, Ialltoall, ONE, ONE);
WEAK(Alltoallv, Ialltoallv, EACH, MPI_Datatype, EACH, MPI_Datatype);
WEAK(Alltoallw, Ialltoallw, EACH, const MPI_Datatype *, EACH, const MPI_Datatype *);
WEAK(Gather, Igather, ONE, ONE, int);
WEAK(Gatherv, Igatherv, ONE, EACH, MPI_Datatype, int);
WEAK(Scatter, Iscatter, ONE, ONE, int);
WEAK(Scatterv, Iscatterv, EACH, MPI_Datatype, ONE, int);
WEAK(Allreduce, Iallreduce, REDUCTION(MPI_Count));
WEAK(Reduce, Ireduce, REDUCTION(MPI_Count), int);
WEAK(Scan, Iscan, REDUCTION(MPI_Count));
WEAK(Exscan, Iexscan, REDUCTION(MPI_Count));
WEAK(Reduce_scatter, Ireduce_scatter, REDUCTION(const MPI_Count *));
WEAK(Reduce_scatter_block, Ireduce_scatter_block, REDUCTION(MPI_Count));
#endif
#if MPI_VERSION < 4 || (MPI_VERSION == 4 && MPI_SUBVERSION < 1)
__attribute__((weak)) int MPI_Request_get_status_all(int, MPI_Request *, int *, MPI_Status *),
    MPI_Request_get_status_any(int, MPI_Request *, int *, int *, MPI_Status *),
    MPI_Request_get_status_some(int, MPI_Request *, int *, int *, MPI_Status *);
#endif
#define INIT(name) PERSISTENT_NAME(name##_init)
#define INIT_c(name) MPI_##name##_init_c

/* These take the suffix `C`, and the arrays that go with it. */
#define FORM(C, name, immediate, ...)                                                 \
    return call->form == BLOCKING    ? MPI_##name##C(__VA_ARGS__, comm)               \
           : call->form == IMMEDIATE ? MPI_##immediate##C(__VA_ARGS__, comm, request) \
                                     : INIT##C(name)(__VA_ARGS__, comm, MPI_INFO_NULL, request)

#define POST(C, send_counts, send_places, counts, places)                                         \
    const struct view *s = &call->send, *r = &call->recv;                                         \
    MPI_Comm comm = call->comm;                                                                   \
    const int root = call->root;                                                                  \
    void *from = call->in_place ? IN_PLACE : send;                                                \
    void *root_from = call->rank == root ? from : send;                                           \
    void *root_to = call->rank == root && call->in_place ? IN_PLACE : recv;                       \
    switch (call->kind) {                                                                         \
    case BCAST:                                                                                   \
        FORM(C, Bcast, Ibcast, recv, r->count, r->type, root);                                    \
    case ALLGATHER:                                                                               \
        FORM(C, Allgather, Iallgather, from, s->count, s->type, recv, r->count, r->type);         \
    case ALLGATHERV:                                                                              \
        FORM(C, Allgatherv, Iallgatherv, from, s->count, s->type, recv, counts, places, r->type); \
    case ALLTOALL:                                                                                \
        FORM(C, Alltoall, Ialltoall, from, s->count, s->type, recv, r->count, r->type);           \
    case ALLTOALLV:                                                                               \
        FORM(C, Alltoallv, Ialltoallv, from, send_counts, send_places, s->type, recv, counts,     \
             places, r->type);                                                                    \
    case ALLTOALLW:                                                                               \
        FORM(C, Alltoallw, Ialltoallw, from, send_counts, send_places, s->types, recv, counts,    \
             places, r->types);                                                                   \
    case GATHER:                                                                                  \
        FORM(C, Gather, Igather, root_from, s->count, s->type, recv, r->count, r->type, root);    \
    case GATHERV:                                                                                 \
        FORM(C, Gatherv, Igatherv, root_from, s->count, s->type, recv, counts, places, r->type,   \
             root);                                                                               \
    case SCATTER:                                                                                 \
        FORM(C, Scatter, Iscatter, send, s->count, s->type, root_to, r->count, r->type, root);    \
    case SCATTERV:                                                                                \
        FORM(C, Scatterv, Iscatterv, send, send_counts, send_places, s->type, root_to, r->count,  \
             r->type, root);                                                                      \
    case ALLREDUCE:                                                                               \
        FORM(C, Allreduce, Iallreduce, from, recv, s->count, s->type, call->op);                  \
    case REDUCE:                                                                                  \
        FORM(C, Reduce, Ireduce, root_from, recv, s->count, s->type, call->op, root);             \
    case SCAN:                                                                                    \
        FORM(C, Scan, Iscan, from, recv, s->count, s->type, call->op);                            \
    case EXSCAN:                                                                                  \
        FORM(C, Exscan, Iexscan, from, recv, s->count, s->type, call->op);                        \
    case REDUCE_SCATTER:                                                                          \
        FORM(C, Reduce_scatter, Ireduce_scatter, from, recv, counts, s->type, call->op);          \
    default:                                                                                      \
        FORM(C, Reduce_scatter_block, Ireduce_scatter_block, from, recv, s->count, s->type,       \
             call->op);                                                                           \
    }

struct large_arrays {
    MPI_Count counts[RANKS_MAX];
    MPI_Aint places[RANKS_MAX];
};

static int post(const struct call *call, void *send, void *recv, const struct large_arrays *large,
                MPI_Request *request)
{
    if (call->large) {
        POST(_c, large[0].counts, large[0].places, large[1].counts, large[1].places)
    }
    POST(, s->counts, s->places, r->counts, r->places)
}

/* Beside a null request, in the calls that take several. */
static void complete(MPI_Request *request, unsigned way)
{
    MPI_Request both[] = {MPI_REQUEST_NULL, *request};
    MPI_Status statuses[2];
    int done = 0, index = 1, indices[2] = {1};
    while (!done) {
        switch (way) {
        case 0:
            done = MPI_Wait(&both[1], statuses) == MPI_SUCCESS;
            break;
        case 1:
            done = MPI_Waitall(2, both, statuses) == MPI_SUCCESS;
            break;
        case 2:
            done = MPI_Waitany(2, both, &index, statuses) == MPI_SUCCESS;
            break;
        case 3:
            MPI_Waitsome(2, both, &done, indices, statuses);
            break;
        case 4:
            MPI_Test(&both[1], &done, statuses);
            break;
        case 5:
            MPI_Testall(2, both, &done, statuses);
            break;
        case 6:
            MPI_Testany(2, both, &index, &done, statuses);
            break;
        case 7:
            MPI_Testsome(2, both, &done, indices, statuses);
            break;
        case 8:
            MPI_Request_get_status(both[1], &done, statuses);
            break;
        case 9:
            MPI_Request_get_status_all(2, both, &done, statuses);
            break;
        case 10:
            MPI_Request_get_status_any(2, both, &index, &done, statuses);
            break;
        default:
            MPI_Request_get_status_some(2, both, &done, indices, statuses);
        }
        CHECK(done || way > 3);
        if (!done)
            sched_yield();
    }
    if (way >= 8)
        PMPI_Wait(&both[1], statuses);
    CHECK(done == 1 && index == 1 && indices[0] == 1);
    *request = both[1];
}

void make(const struct call *call, void *send, void *recv, unsigned way)
{
    struct large_arrays large[2];
    for (int i = 0; i < 2 * RANKS_MAX; i++) {
        const struct view *view = i % 2 ? &call->recv : &call->send;
        large[i % 2].counts[i / 2] = view->counts[i / 2];
        large[i % 2].places[i / 2] = view->places[i / 2];
    }
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK(post(call, send, recv, large, &request) == MPI_SUCCESS);
    if (call->form == PERSISTENT)
        CHECK((way % 2 ? MPI_Start(&request) : MPI_Startall(1, &request)) == MPI_SUCCESS);
    if (call->form != BLOCKING)
        complete(&request, way / 2 % 12);
    if (call->form == PERSISTENT)
        CHECK(request != MPI_REQUEST_NULL && MPI_Request_free(&request) == MPI_SUCCESS);
    CHECK(request == MPI_REQUEST_NULL);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
