/*
 * What communicators cost, with us or, built with -DWITH_MPI, with MPI. Rank 0 prints a Markdown
 * row: the job's memory before and after 50 used splits, the threads and descriptors that those add
 * to a rank, the median time of a split, and how often a rank with 100 idle ones wakes.
 */
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "contrib/measure/process.h"

#ifdef WITH_MPI
#include <mpi.h>
typedef MPI_Comm comm_t;
#define START(world) (MPI_Init(NULL, NULL) || (*(world) = MPI_COMM_WORLD, 0))
#define RANK MPI_Comm_rank
#define SIZE MPI_Comm_size
#define SPLIT MPI_Comm_split
#define SUM(from, to, count, comm) MPI_Allreduce(from, to, count, MPI_DOUBLE, MPI_SUM, comm)
#define SWAP(from, to, count, comm) \
    MPI_Alltoall(from, count, MPI_DOUBLE, to, count, MPI_DOUBLE, comm)
#define FINISH MPI_Finalize
#else
#include "infiniccl/infiniccl.h"
typedef infinicclComm_t comm_t;
#define START(world) (infinicclInit(NULL, NULL) || infinicclCommInitAll(world, 0, NULL))
#define RANK infinicclCommUserRank
#define SIZE infinicclCommCount
#define SPLIT infinicclCommSplit
#define SUM(from, to, count, comm) \
    infinicclAllReduce(from, to, count, infinicclFloat64, infinicclSum, comm, NULL)
#define SWAP(from, to, count, comm) infinicclAllToAll(from, to, count, infinicclFloat64, comm, NULL)
#define FINISH infinicclFinalize
#endif

enum { USED = 50, IDLE = 100, IDLE_SECONDS = 5, COUNT = 1 << 18, ROUNDS = 4 };
enum { MEMORY, THREADS, DESCRIPTORS, HOLDINGS };

static comm_t world;
static int rank, size;
static double input[COUNT], output[COUNT];

static void must(int status)
{
    if (status)
        exit(EXIT_FAILURE);
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double sum(double value)
{
    double total;
    must(SUM(&value, &total, 1, world));
    return total;
}

static void use(comm_t comm)
{
    for (int round = 0; round < ROUNDS; round++) {
        must(SWAP(input, output, COUNT / size, comm));
        must(SUM(input, output, COUNT, comm));
        must(output[COUNT - 1] != size);
    }
}

/* Summed over the ranks, and without the two buffers. */
static void weigh(double holdings[HOLDINGS])
{
    double descriptors = 0, sockets = 0;
    sum(0);
    count_descriptors(&descriptors, &sockets);
    holdings[MEMORY] = sum(memory() - 2.0 * sizeof input / (1 << 20));
    holdings[THREADS] = sum(read_figure("/proc/self/status", "Threads:"));
    holdings[DESCRIPTORS] = sum(descriptors);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Of all threads; this one's own sleep counts once. */
static double wake_ups_a_second(void)
{
    struct rusage before, after;
    sleep(1);
    getrusage(RUSAGE_SELF, &before);
    sleep(IDLE_SECONDS);
    getrusage(RUSAGE_SELF, &after);
    sleep(1); /* or the first rank to go on would wake the others */
    return (double)(after.ru_nvcsw - before.ru_nvcsw - 1) / IDLE_SECONDS;
}

int main(void)
{
    double before[HOLDINGS], after[HOLDINGS], times[IDLE];
    must(START(&world) || RANK(world, &rank) || SIZE(world, &size));
    for (int i = 0; i < COUNT; i++)
        input[i] = 1;
    use(world);
    weigh(before);
    for (int made = 0; made < IDLE; made++) {
        comm_t comm;
        sum(0);
        double start = microseconds();
        must(SPLIT(world, 0, rank, &comm));
        times[made] = sum(microseconds() - start) / size;
        if (made < USED)
            use(comm);
        if (made == USED - 1)
            weigh(after);
    }
    qsort(times, IDLE, sizeof *times, by_value);
    double wake_ups = sum(wake_ups_a_second()) / size;
    if (rank == 0)
        printf("| %.0f | %.0f | %.1f | %.1f | %.0f | %.1f |\n", before[MEMORY], after[MEMORY],
               (after[THREADS] - before[THREADS]) / size,
               (after[DESCRIPTORS] - before[DESCRIPTORS]) / size, times[IDLE / 2], wake_ups);
    return FINISH();
}
