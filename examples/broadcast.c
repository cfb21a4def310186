/* Every rank gets the root's data. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int root = job.size - 1;
    int64_t *send = job.rank == root ? make_input(&job, COUNT) : NULL;
    int64_t *recv = make_output(COUNT);

    CHECK(infinicclBroadcast(send, recv, COUNT, infinicclInt64, root, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    expect_copy(&job, recv, root, 0);
    return finish(&job, "broadcast", send, recv);
}
