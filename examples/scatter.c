/* Rank r gets block r of the root's data. The count is that of one block. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int root = job.size - 1;
    int64_t *send = job.rank == root ? make_input(&job, job.size * COUNT) : NULL;
    int64_t *recv = make_output(COUNT);

    CHECK(infinicclScatter(send, recv, COUNT, infinicclInt64, root, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    expect_copy(&job, recv, root, job.rank * COUNT);
    return finish(&job, "scatter", send, recv);
}
