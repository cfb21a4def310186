/* The peer of examples/all_reduce.c, for timing a whole job. */
#include <mpi.h>
#include <stdint.h>

#define COUNT 1024

int main(int argc, char **argv)
{
    static int64_t send[COUNT], recv[COUNT];
    int size, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < COUNT; i++)
        send[i] = i;
    MPI_Allreduce(send, recv, COUNT, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++)
        wrong |= recv[i] != send[i] * size;
    MPI_Finalize();
    return wrong;
}
