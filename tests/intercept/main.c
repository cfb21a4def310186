/* Usage: program SCENARIO... Rank 0 prints "SCENARIO: ok" once every rank has passed it. */
#include <dlfcn.h>
#include <math.h>
#include <unistd.h>

#include "tests/intercept/call.h"

int rank, size;

void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "rank %d: %s:%d: not true: %s\n", rank, file, line, what);
    MPI_Abort(WORLD, 3);
    abort();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few nonblocking calls */

/* Only libinfiniccl promises NaN for a maximum, wherever the NaN is. */
bool is_routed(MPI_Comm comm, bool blocking)
{
    int own, count;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &count);
    double values[] = {own == 0 ? NAN : 1, own == count - 1 ? NAN : 1};
    if (blocking)
        MPI_Allreduce(IN_PLACE, values, 2, MPI_DOUBLE, MPI_MAX, comm);
    else
        MPI_Iallreduce(IN_PLACE, values, 2, MPI_DOUBLE, MPI_MAX, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int routed = isnan(values[0]) && isnan(values[1]);
    PMPI_Allreduce(IN_PLACE, &routed, 1, MPI_INT, MPI_LAND, comm);
    return routed;
}

static void routed(void)
{
    CHECK(is_routed(WORLD, true));
}

static void unrouted(void)
{
    CHECK(!is_routed(WORLD, true));
}

static void values(void)
{
    const char *seed = getenv("SEED"), *calls = getenv("CALLS");
    compare_with_mpi(WORLD, seed ? strtoul(seed, NULL, 10) : 1,
                     calls ? (int)strtol(calls, NULL, 10) : 480);
}

static void passed_on(void)
{
    int result, own = rank + 1, low = rank == 0;
    MPI_Comm half, bridge;
    MPI_Comm_split(WORLD, low, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, low, 7, &bridge);
    MPI_Allreduce(&own, &result, 1, MPI_INT, MPI_SUM, bridge);
    CHECK(result == (low ? size * (size + 1) / 2 - 1 : 1));
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);

    int both[2];
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &size, (int[]){true}, false, &ring);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, both, 1, MPI_INT, ring);
    CHECK(both[0] == (rank + size - 1) % size && both[1] == (rank + 1) % size);
    MPI_Comm_free(&ring);
}

static void bottom(void)
{
    int first = rank, second = -rank, both[2] = {0};
    MPI_Aint places[2];
    MPI_Datatype type;
    MPI_Get_address(&first, &places[0]);
    MPI_Get_address(&second, &places[1]);
    MPI_Type_create_hindexed_block(2, 1, places, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank)
        MPI_Bcast(MPI_BOTTOM, 1, type, 1, WORLD);
    else
        MPI_Bcast(both, 2, MPI_INT, 1, WORLD);
    MPI_Type_free(&type);
    CHECK(rank ? first == 1 && second == -1 : both[0] == 1 && both[1] == -1);
}

/* More than 2 GiB that must be packed. Needs 5 GiB a rank. */
static void huge(void)
{
    const int block = 300 * 1000 * 1000, count = 2 * block + 1;
    int *data = calloc(count, sizeof *data);
    CHECK(data);
    for (int i = 0; rank == 0 && i < count; i++)
        data[i] = i;
    MPI_Datatype type;
    MPI_Type_vector(2, block, block + 1, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(data, rank ? 2 * block : 1, rank ? MPI_INT : type, 0, WORLD);
    for (int i = 0; rank && i < 2 * block; i++)
        CHECK(data[i] == i + (i >= block));
    MPI_Type_free(&type);
    free(data);
}

/* With the program's MPI as the backend, all goes to that. It may lack the forms with large counts.
 */
static void narrowed(void)
{
    compare_simple_calls_with_mpi(WORLD, 192);
}

/* A root returns from a small call although no other rank has entered it, as in both MPIs. */
static void ahead(void)
{
    int value = rank ? 0 : 42, all[RANKS_MAX] = {0};
    if (rank)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    MPI_Scatter(all, 1, MPI_INT, rank ? all : IN_PLACE, 1, MPI_INT, 0, WORLD);
    for (int peer = 1; rank == 0 && peer < size; peer++)
        MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD);
    CHECK(value == 42);
}

static int handled, handled_class;

static void note_error(MPI_Comm *comm, int *error, ...) // NOLINT
{
    (void)comm;
    handled++;
    MPI_Error_class(*error, &handled_class);
}

#define RAISES(class, call) \
    CHECK((handled = 0, (call) != MPI_SUCCESS) && handled == 1 && handled_class == (class))

static void errors(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    int data[64] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    RAISES(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, size, comm));
    RAISES(MPI_ERR_COUNT, MPI_Bcast(data, -1, MPI_INT, 0, comm));
    RAISES(MPI_ERR_TYPE, MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, comm));
    RAISES(MPI_ERR_OP, MPI_Allreduce(IN_PLACE, data, 1, MPI_INT, MPI_OP_NULL, comm));
    RAISES(MPI_ERR_TRUNCATE, MPI_Allgather(data, 1, MPI_INT, data + 8, 2, MPI_INT, comm));
    CHECK(is_routed(comm, true));
    RAISES(MPI_ERR_OTHER, MPI_Allreduce(IN_PLACE, data, 1 + (rank == 1), MPI_INT, MPI_SUM, comm));
    MPI_Request request;
    RAISES(MPI_ERR_OTHER, MPI_Ibarrier(comm, &request) || MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static int sum_ranks(MPI_Comm comm, int key, void *value, void *unused)
{
    (void)comm, (void)key, (void)value, (void)unused;
    int sum = 1;
    MPI_Allreduce(IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == 0)
        printf("in MPI_Finalize: %d\n", sum);
    return MPI_SUCCESS;
}

/* Rank 0 makes inside MPI_Finalize the call that the others make before it. It must come last. */
static void farewell(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_ranks, &key, NULL);
    if (rank == 0)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    else
        sum_ranks(WORLD, key, NULL, NULL);
}

/* As with a GPU-aware MPI. The result is read on a stream that does not wait for others. */
static void device(void)
{
    enum { TO_DEVICE = 1, TO_HOST = 2, NON_BLOCKING = 1 };
    void *runtime = dlopen(getenv("CUDART"), RTLD_NOW), *stream, *memory;
    CHECK(runtime);
    int (*allocate)(void **, size_t) = dlsym(runtime, "cudaMalloc");
    int (*create)(void **, unsigned) = dlsym(runtime, "cudaStreamCreateWithFlags");
    int (*copy)(void *, const void *, size_t, int, void *) = dlsym(runtime, "cudaMemcpyAsync");
    int (*await)(void *) = dlsym(runtime, "cudaStreamSynchronize");
    int data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    CHECK(!allocate(&memory, sizeof data) && !create(&stream, NON_BLOCKING));
    CHECK(!copy(memory, data, sizeof data, TO_DEVICE, stream) && !await(stream));
    MPI_Reduce_scatter_block(IN_PLACE, memory, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(IN_PLACE, memory, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(!copy(data, memory, sizeof data, TO_HOST, stream) && !await(stream));
    CHECK(data[0] == size * size * (size + 1) / 2);
    MPI_Scan(IN_PLACE, memory, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(IN_PLACE, (int *)memory + 7, 1, MPI_INT, MPI_LAND, WORLD);
    CHECK(!copy(data, memory, sizeof data, TO_HOST, stream) && !await(stream));
    CHECK(data[0] == (rank + 1) * size * size * (size + 1) / 2 && data[7] == 1);
}

static void absent(void)
{
    int sum = 1;
    if (rank == size - 1)
        sleep(120);
    MPI_Allreduce(IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
}

static void run(const char *name)
{
#define S(function)         \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {S(routed),    S(unrouted), S(values),       S(subsets),    S(many),
                     S(passed_on), S(bottom),   S(huge),         S(progress),   S(errors),
                     S(threads),   S(farewell), S(smooth),       S(device),     S(absent),
                     S(ahead),     S(narrowed), S(constructors), S(background), S(freed_early),
                     S(any_order), S(exact),    S(read_only)};
    int i = 0;
    while (i < LENGTH(scenarios) && strcmp(name, scenarios[i].name) != 0)
        i++;
    CHECK(i < LENGTH(scenarios));
    scenarios[i].run();
    if (scenarios[i].run == farewell)
        return;
    PMPI_Barrier(WORLD);
    if (rank == 0)
        dprintf(STDOUT_FILENO, "%s: ok\n", name); /* in one piece; MPICH unbuffers stdout */
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    int wanted = MPI_THREAD_SINGLE, provided, queried;
    for (int i = 1; i < argc; i++)
        wanted = strcmp(argv[i], "threads") == 0 ? MPI_THREAD_MULTIPLE : wanted;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Query_thread(&queried);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided == wanted && queried == wanted);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    return MPI_Finalize();
}
