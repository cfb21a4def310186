#include "tools/bench/probe.h"

#include <math.h>
#include <stdlib.h>

#include "common/util/clock.h"
#include "tools/bench/ours.h"
#include "tools/common/statistics.h"

#define PINGS 25
#define BATCH_TIME (10 * ICCL_MILLISECOND)
/* With one link, so that a very slow one costs little. */
#define PATIENCE (500 * ICCL_MILLISECOND)

/* The sender announces how many messages follow, and gets a number back after the last. */
enum { PING = 0, END = -1 };

struct iccl_probe iccl_probe_open(infinicclComm_t comm, const struct iccl_bench_options *options)
{
    size_t bytes = options->largest_size;
    struct iccl_probe probe = {comm,
                               bytes,
                               options->batches,
                               iccl_buffers_make(bytes, iccl_ours_uses_device(options->memory)),
                               zeroed(bytes, 1),
                               zeroed(bytes, 1)};
    ICCL_MUST(infinicclCommSetOption(comm, "compress", "none"));
    iccl_shape_write(ICCL_SHAPE_BITS, infinicclInt8, 0, 0, bytes, probe.expected);
    ICCL_MUST(infinicclMemcpy(probe.buffers.input, probe.expected, bytes));
    return probe;
}

void iccl_probe_close(struct iccl_probe *probe)
{
    iccl_buffers_free(&probe->buffers);
    free(probe->expected);
    free(probe->found);
}

static void tell(const struct iccl_probe *probe, int peer, int64_t number)
{
    ICCL_MUST(infinicclSend(&number, 1, infinicclInt64, peer, probe->comm, NULL));
}

static int64_t hear(const struct iccl_probe *probe, int peer)
{
    int64_t number;
    ICCL_MUST(infinicclRecv(&number, 1, infinicclInt64, peer, probe->comm, NULL));
    return number;
}

/* Nanoseconds until the peer has had them all. */
static double time_messages(const struct iccl_probe *probe, int peer, int64_t messages)
{
    uint64_t start = iccl_now();
    tell(probe, peer, messages);
    for (int64_t i = 0; i < messages; i++)
        ICCL_MUST(infinicclSend(probe->buffers.input, probe->bytes, infinicclInt8, peer,
                                probe->comm, NULL));
    hear(probe, peer);
    return (double)(iccl_now() - start);
}

struct iccl_reading iccl_probe_send(const struct iccl_probe *probe, int peer)
{
    double trips[PINGS];
    for (int i = 0; i < PINGS; i++)
        trips[i] = time_messages(probe, peer, PING);
    struct iccl_reading reading = {.latency = sort_for_median(trips, PINGS) / 2 / ICCL_MICROSECOND};

    uint64_t deadline = iccl_deadline(PATIENCE);
    int64_t messages = 1;
    /* The first batch, which finds the length of the others, is an extra one. */
    for (int batch = 0; batch <= probe->batches && (batch < 2 || iccl_now() < deadline); batch++) {
        double each = time_messages(probe, peer, messages) / (double)messages;
        reading.bandwidth = fmax(reading.bandwidth, (double)probe->bytes / each);
        messages = (int64_t)ceil(BATCH_TIME / each);
    }
    tell(probe, peer, END);
    reading.wrong = hear(probe, peer);
    return reading;
}

void iccl_probe_answer(const struct iccl_probe *probe, int peer)
{
    for (size_t i = 0; i < probe->bytes; i++)
        probe->found[i] = (char)~probe->expected[i];
    ICCL_MUST(infinicclMemcpy(probe->buffers.output, probe->found, probe->bytes));
    for (int64_t messages; (messages = hear(probe, peer)) != END; tell(probe, peer, 0)) {
        for (int64_t i = 0; i < messages; i++)
            ICCL_MUST(infinicclRecv(probe->buffers.output, probe->bytes, infinicclInt8, peer,
                                    probe->comm, NULL));
        ICCL_MUST(infinicclStreamSynchronize(NULL));
    }
    ICCL_MUST(infinicclMemcpy(probe->found, probe->buffers.output, probe->bytes));
    int64_t wrong = 0;
    for (size_t i = 0; i < probe->bytes; i++)
        wrong += probe->found[i] != probe->expected[i];
    tell(probe, peer, wrong);
}
