/* What a lossy codec may do to MPI's calls, and what not. */
#include <math.h>
#include <sys/mman.h>

#include "tests/intercept/program.h"

enum { COUNT = 1 << 16 };

/* Prints the largest errors of a sum and of a gather of smooth data. */
void smooth(void)
{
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

/* Only sums are approximated, unless the user asks for more. */
void exact(void)
{
    static double own[COUNT], got[COUNT];
    for (int i = 0; i < COUNT; i++)
        got[i] = own[i] = i * 0.37 + rank;
    MPI_Bcast(got, COUNT, MPI_DOUBLE, 0, WORLD);
    for (int i = 0; i < COUNT; i++)
        CHECK(got[i] == i * 0.37);
    MPI_Allreduce(own, got, COUNT, MPI_DOUBLE, MPI_MAX, WORLD);
    for (int i = 0; i < COUNT; i++)
        CHECK(got[i] == i * 0.37 + (size - 1));
    MPI_Allreduce(own, got, COUNT, MPI_DOUBLE, MPI_MIN, WORLD);
    for (int i = 0; i < COUNT; i++)
        CHECK(got[i] == i * 0.37);
    const int share = COUNT / size;
    MPI_Alltoall(own, share, MPI_DOUBLE, got, share, MPI_DOUBLE, WORLD);
    for (int i = 0; i < share * size; i++) {
        const int sender = i / share;
        CHECK(got[i] == (rank * share + i % share) * 0.37 + sender);
    }
}

/* No input is ever written. Prints how far the broadcast was off, on the last rank. */
void read_only(void)
{
    static double got[COUNT];
    double *input =
        mmap(NULL, sizeof got, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(input != MAP_FAILED);
    for (int i = 0; i < COUNT; i++)
        input[i] = sin(i * 1e-3);
    CHECK(mprotect(input, sizeof got, PROT_READ) == 0);
    const int share = COUNT / size;
    MPI_Allreduce(input, got, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Reduce(input, got, COUNT, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    MPI_Reduce_scatter_block(input, got, share, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Allgather(input, share, MPI_DOUBLE, got, share, MPI_DOUBLE, WORLD);
    MPI_Alltoall(input, share, MPI_DOUBLE, got, share, MPI_DOUBLE, WORLD);
    MPI_Gather(input, share, MPI_DOUBLE, got, share, MPI_DOUBLE, 0, WORLD);
    MPI_Scatter(input, share, MPI_DOUBLE, rank ? got : IN_PLACE, share, MPI_DOUBLE, 0, WORLD);
    MPI_Bcast(rank ? got : input, COUNT, MPI_DOUBLE, 0, WORLD);
    double worst = 0;
    for (int i = 0; i < COUNT; i++)
        worst = fmax(worst, fabs(got[i] - input[i]));
    if (rank == size - 1)
        printf("broadcast error %.9f\n", worst);
    munmap(input, sizeof got);
}
