/* The root gets all ranks' data, in rank order. The count is that of one rank. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int root = job.size - 1;
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = job.rank == root ? make_output(job.size * COUNT) : NULL;

    CHECK(infinicclGather(send, recv, COUNT, infinicclInt64, root, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    if (job.rank == root)
        for (int from = 0; from < job.size; from++)
            expect_copy(&job, recv + from * COUNT, from, 0);
    return finish(&job, "gather", send, recv);
}
