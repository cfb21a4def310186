/* Usage: program SCENARIO... Rank 0 prints "SCENARIO: ok" once every rank has passed it. */
#include <dirent.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "tests/intercept/program.h"

#define WORLD MPI_COMM_WORLD
#define LONG_COUNT (1 << 20) /* no MPI sends this many ints without the receiver's help */
#define ENOUGH_TO_CONNECT 256

int rank, size;

void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "rank %d: %s:%d: not true: %s\n", rank, file, line, what);
    MPI_Abort(WORLD, 3);
    abort();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few nonblocking calls */

/* Only libinfiniccl promises NaN for a maximum, wherever the NaN is. */
static int is_routed(MPI_Comm comm)
{
    int own, count, routed;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &count);
    double values[] = {own == 0 ? NAN : 1, own == count - 1 ? NAN : 1};
    MPI_Allreduce(IN_PLACE, values, 2, MPI_DOUBLE, MPI_MAX, comm);
    routed = isnan(values[0]) && isnan(values[1]);
    MPI_Allreduce(IN_PLACE, &routed, 1, MPI_INT, MPI_LAND, comm);
    return routed;
}

static void use_often(MPI_Comm comm)
{
    for (int i = 0; i < ENOUGH_TO_CONNECT; i++)
        MPI_Bcast(NULL, 0, MPI_INT, 0, comm);
}

static void routed(void)
{
    CHECK(is_routed(WORLD));
}

static void unrouted(void)
{
    CHECK(!is_routed(WORLD));
}

static void values(void)
{
    const char *seed = getenv("SEED"), *calls = getenv("CALLS");
    compare_with_mpi(WORLD, seed ? strtoul(seed, NULL, 10) : 1,
                     calls ? (int)strtol(calls, NULL, 10) : 260);
}

static int open_files(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void use_until_routed(MPI_Comm comm, bool shared, unsigned seed)
{
    CHECK(!shared || !is_routed(comm));
    use_often(comm);
    CHECK(!shared || is_routed(comm));
    if (shared)
        compare_with_mpi(comm, seed, 13);
}

static void subsets(void)
{
    int files = 0;
    for (int round = 0; round < 4; round++) {
        MPI_Comm part, copy;
        MPI_Comm_split(WORLD, rank == round % size, -rank, &part);
        bool shared = rank != round % size;
        use_until_routed(part, shared, round);
        MPI_Comm_dup(part, &copy);
        MPI_Comm_free(&part);
        use_until_routed(copy, shared, round);
        MPI_Comm_free(&copy);
        files = round == 2 ? open_files() : files;
    }
    CHECK(open_files() <= files + 1);
}

/* Past the limit of connected communicators, and never freed. */
static void many(void)
{
    int count = 0;
    for (int i = 0; i < 66; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy);
        use_often(copy);
        count += is_routed(copy);
    }
    CHECK(count == 63);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) // NOLINT
{
    (void)type;
    memcpy(inout, in, *count * sizeof(int));
}

static void passed_on(void)
{
    MPI_Op op;
    int result, own = rank + 1, low = rank == 0;
    MPI_Op_create(keep_first, 0, &op);
    MPI_Allreduce(&own, &result, 1, MPI_INT, op, WORLD);
    MPI_Op_free(&op);
    CHECK(result == 1);

    MPI_Comm half, bridge;
    MPI_Comm_split(WORLD, low, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, low, 7, &bridge);
    for (int i = 0; i <= ENOUGH_TO_CONNECT; i++)
        MPI_Bcast(NULL, 0, MPI_INT, low ? MPI_ROOT : 0, bridge);
    MPI_Allreduce(&own, &result, 1, MPI_INT, MPI_SUM, bridge);
    CHECK(result == (low ? size * (size + 1) / 2 - 1 : 1));
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);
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

/* Rank 1 reaches each barrier only after work for which rank 0's MPI must move, inside it. */
static void progress(void)
{
    int *data = calloc(LONG_COUNT, sizeof *data), sum = 0, one = 1;
    CHECK(data);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(data, LONG_COUNT, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) {
        usleep(50 * 1000);
        data[LONG_COUNT - 1] = 42;
        MPI_Ssend(data, LONG_COUNT, MPI_INT, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank > 1 || data[LONG_COUNT - 1] == 42);

    MPI_Iallreduce(IN_PLACE, data, LONG_COUNT, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == size && data[LONG_COUNT - 1] == 84);
    free(data);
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
    use_often(comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    RAISES(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, size, comm));
    RAISES(MPI_ERR_COUNT, MPI_Bcast(data, -1, MPI_INT, 0, comm));
    RAISES(MPI_ERR_TYPE, MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, comm));
    RAISES(MPI_ERR_OP, MPI_Allreduce(IN_PLACE, data, 1, MPI_INT, MPI_OP_NULL, comm));
    RAISES(MPI_ERR_TRUNCATE, MPI_Allgather(data, 1, MPI_INT, data + 8, 2, MPI_INT, comm));
    CHECK(is_routed(comm));
    RAISES(MPI_ERR_OTHER, MPI_Allreduce(IN_PLACE, data, 1 + (rank == 1), MPI_INT, MPI_SUM, comm));
    MPI_Comm_free(&comm);
}

static void *use_own_communicator(void *comm)
{
    use_often(*(MPI_Comm *)comm);
    CHECK(is_routed(*(MPI_Comm *)comm));
    compare_with_mpi(*(MPI_Comm *)comm, 5, 26);
    return NULL;
}

static void threads(void)
{
    MPI_Comm comms[2];
    pthread_t other;
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_dup(WORLD, &comms[1]);
    CHECK(pthread_create(&other, NULL, use_own_communicator, &comms[1]) == 0);
    use_own_communicator(&comms[0]);
    pthread_join(other, NULL);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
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

/* Prints the largest errors of a sum and of a gather of smooth data. */
static void smooth(void)
{
    enum { COUNT = 1 << 16 };
    double *own = calloc((size_t)(size + 2) * COUNT, sizeof *own), *sum = own + COUNT;
    double *all = sum + COUNT, worst[2] = {0};
    CHECK(own);
    for (int i = 0; i < COUNT; i++)
        own[i] = sin(i * 1e-3) * (rank + 1);
    MPI_Allreduce(own, sum, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Allgather(own, COUNT, MPI_DOUBLE, all, COUNT, MPI_DOUBLE, WORLD);
    for (int i = 0; i < COUNT; i++) {
        worst[0] = fmax(worst[0], fabs(sum[i] - sin(i * 1e-3) * size * (size + 1) / 2));
        worst[1] = fmax(worst[1], fabs(all[(size - 1) * COUNT + i] - sin(i * 1e-3) * size));
    }
    /* One rank that speaks of bytes keeps the data exact. */
    MPI_Bcast(own, rank == 1 ? COUNT * (int)sizeof *own : COUNT,
              rank == 1 ? MPI_PACKED : MPI_DOUBLE, 0, WORLD);
    for (int i = 0; i < COUNT; i++)
        CHECK(own[i] == sin(i * 1e-3));
    if (rank == 0)
        printf("errors %.9f %.9f\n", worst[0], worst[1]);
    free(own);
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
    } scenarios[] = {S(routed),    S(unrouted), S(values), S(subsets),  S(many),
                     S(passed_on), S(bottom),   S(huge),   S(progress), S(errors),
                     S(threads),   S(farewell), S(smooth), S(device),   S(absent)};
    int i = 0;
    while (i < LENGTH(scenarios) && strcmp(name, scenarios[i].name) != 0)
        i++;
    CHECK(i < LENGTH(scenarios));
    scenarios[i].run();
    if (scenarios[i].run == farewell)
        return;
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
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
