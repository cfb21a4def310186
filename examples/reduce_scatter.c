/* Rank r gets the sum of block r of all ranks. The count is that of one block. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int64_t *send = make_input(&job, job.size * COUNT);
    int64_t *recv = make_output(COUNT);

    CHECK(infinicclReduceScatter(send, recv, COUNT, infinicclInt64, infinicclSum, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    expect_sum(&job, recv, job.rank * COUNT);
    return finish(&job, "reduce_scatter", send, recv);
}
