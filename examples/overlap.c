/* An AllReduce goes on in the background while the rank computes. */
#include "example.h"

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    int64_t *send = make_input(&job, COUNT);
    int64_t *recv = make_output(COUNT);
    infinicclRequest_t request;

    CHECK(infinicclGroupStart());
    CHECK(infinicclAllReduce(send, recv, COUNT, infinicclInt64, infinicclSum, job.comm, NULL));
    CHECK(infinicclGroupEndAsync(&request));

    /* Any work that leaves the two buffers alone. Here it is the answer, the slow way. */
    int64_t expected[COUNT] = {0}, host[COUNT];
    for (int rank = 0; rank < job.size; rank++)
        for (size_t i = 0; i < COUNT; i++)
            expected[i] += value(rank, i);

    CHECK(infinicclRequestWait(request));
    CHECK(infinicclStreamSynchronize(NULL));

    CHECK(infinicclMemcpy(host, recv, sizeof host));
    for (size_t i = 0; i < COUNT; i++)
        job.wrong += host[i] != expected[i];
    return finish(&job, "overlap", send, recv);
}
