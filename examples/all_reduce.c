/* Every rank gets the sum of all ranks' data. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = make_output(COUNT);

    CHECK(infinicclAllReduce(send, recv, COUNT, infinicclInt64, infinicclSum, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    expect_sum(&job, recv, 0);
    return finish(&job, "all_reduce", send, recv);
}
