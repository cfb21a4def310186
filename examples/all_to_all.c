/* Rank r gets block r of every rank, in rank order. The count is that of one block. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int64_t *send = make_input(&job, job.size * COUNT);
    int64_t *recv = make_output(job.size * COUNT);

    CHECK(infinicclAllToAll(send, recv, COUNT, infinicclInt64, job.comm, NULL));
    CHECK(infinicclStreamSynchronize(NULL));

    for (int from = 0; from < job.size; from++)
        expect_copy(&job, recv + from * COUNT, from, job.rank * COUNT);
    return finish(&job, "all_to_all", send, recv);
}
