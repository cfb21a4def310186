/* Every rank gets all ranks' data, in rank order. The count is that of one rank. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = make_output(job.size * COUNT);

    CHECK(infinicclAllGather(send, recv, COUNT, infinicclInt64, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    for (int from = 0; from < job.size; from++)
        expect_copy(&job, recv + from * COUNT, from, 0);
    return finish(&job, "all_gather", send, recv);
}
