/* The root gets the sum of all ranks' data. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int root = job.size - 1;
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = job.rank == root ? make_output(COUNT) : NULL;

    CHECK(infinicclReduce(send, recv, COUNT, infinicclInt64, infinicclSum, root, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    if (job.rank == root)
        expect_sum(&job, recv, 0);
    return finish(&job, "reduce", send, recv);
}
