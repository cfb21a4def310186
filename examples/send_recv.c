/* Each rank passes its data to the next, in a ring. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int next = (job.rank + 1) % job.size;
    int previous = (job.rank + job.size - 1) % job.size;
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = make_output(COUNT);

    /* Without the group, every rank could wait in its Send for a Recv that is never reached. */
    CHECK(infinicclGroupStart());
    CHECK(infinicclSend(send, COUNT, infinicclInt64, next, job.comm, NULL));
    CHECK(infinicclRecv(recv, COUNT, infinicclInt64, previous, job.comm, NULL));
    CHECK(infinicclGroupEnd());
    CHECK(infinicclStreamSynchronize(NULL));

    expect_copy(&job, recv, previous, 0);
    return finish(&job, "send_recv", send, recv);
}
