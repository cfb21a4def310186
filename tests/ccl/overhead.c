/*
 * One rank of a job on a vendor's backend. It times AllReduce through us and through the same
 * library called directly, in alternating batches: on a communicator of the kind that we make, and
 * on a blocking one. The host's time is taken behind a stream that is held.
 * Usage: overhead [LARGEST-BYTES [BATCHES]]
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/vendor/library.h"
#include "common/util/clock.h"
#include "devices/flags.h"
#include "lib/registry.h"

enum { OURS, ALIKE, BLOCKING, SIDES };
enum { MOST_BATCHES = 101, CALLS = 20, HELD_CALLS = 128, LEAST_BYTES = 64 };

static const struct iccl_device *device;
static struct iccl_ccl_library library;
static void *comms[SIDES], *stream, *send, *recv;
static iccl_flag *gate;
static int batches = 21;

static infinicclResult_t await_library(int side)
{
    infinicclResult_t result;
    while ((result = iccl_ccl_check_comm(&library, comms[side], "a call")) == infinicclInProgress)
        sched_yield();
    return result;
}

static infinicclResult_t all_reduce(int side, size_t count)
{
    if (side == OURS)
        return infinicclAllReduce(send, recv, count, infinicclFloat32, infinicclSum, comms[OURS],
                                  stream);
    int type = library.vendor->family->types[infinicclFloat32];
    int status =
        library.calls.all_reduce(send, recv, count, type, infinicclSum, comms[side], stream);
    return status == infinicclInProgress ? await_library(side)
                                         : iccl_ccl_check(&library, status, "AllReduce");
}

/* With `held`, only the host's time counts. The first call may connect. */
static infinicclResult_t time_batch(int side, size_t count, bool held, double *microseconds)
{
    const int calls = held ? HELD_CALLS : CALLS;
    ICCL_TRY(all_reduce(side, count));
    ICCL_TRY(infinicclBarrier(comms[OURS], stream));
    if (held)
        ICCL_TRY(iccl_flag_wait(device, stream, gate, *gate + 1));
    const uint64_t start = iccl_now();
    for (int i = 0; i < calls; i++)
        ICCL_TRY(all_reduce(side, count));
    if (!held)
        ICCL_TRY(device->ops->stream_synchronize(device, stream));
    *microseconds = (double)(iccl_now() - start) / ICCL_MICROSECOND / calls;
    /* A barrier that touches no stream, and no vendor's library. */
    char token = 0;
    if (held)
        ICCL_TRY(infinicclAllReduce(&token, &token, 1, infinicclUInt8, infinicclBitOr, comms[OURS],
                                    NULL));
    *gate += held;
    return device->ops->stream_synchronize(device, stream);
}

static int compare(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static infinicclResult_t time_size(size_t bytes, bool held, bool prints)
{
    double times[SIDES][MOST_BATCHES], median[SIDES];
    for (int batch = 0; batch < batches; batch++)
        for (int side = 0; side < SIDES; side++)
            ICCL_TRY(time_batch(side, bytes / sizeof(float), held, &times[side][batch]));
    for (int side = 0; side < SIDES; side++) {
        qsort(times[side], batches, sizeof **times, compare);
        median[side] = times[side][batches / 2];
    }
    if (!prints)
        return infinicclSuccess;
    if (held)
        printf("| | Ours, us | Plain %s, alike | Blocking | Over alike | Over blocking |\n"
               "|---|--:|--:|--:|--:|--:|\n| Host time ",
               library.vendor->title);
    else
        printf("| %zu B ", bytes);
    printf("| %.2f | %.2f | %.2f | %.3f | %.3f |\n", median[OURS], median[ALIKE], median[BLOCKING],
           median[OURS] / median[ALIKE], median[OURS] / median[BLOCKING]);
    return infinicclSuccess;
}

static infinicclResult_t join_directly(int rank, int side)
{
    struct iccl_settings settings;
    struct iccl_ccl_id id = {0};
    int size, index;
    ICCL_TRY(iccl_settings_load(&settings));
    ICCL_TRY(iccl_registry_open_device(settings.device, &device));
    if (!device->count)
        return iccl_fail(infinicclNotSupported, "this rank has no GPU");
    ICCL_TRY(iccl_ccl_load(device, settings.ccl_library, &library));
    ICCL_TRY(infinicclCommCount(comms[OURS], &size));
    ICCL_TRY(infinicclCommDevice(comms[OURS], &index));
    if (rank == 0)
        ICCL_TRY(iccl_ccl_check(&library, library.calls.make_id(&id), "making an id"));
    ICCL_TRY(infinicclBcast(&id, sizeof id, infinicclChar, 0, comms[OURS], NULL));
    ICCL_TRY(iccl_ccl_join(&library, &id, index, rank, size, side == BLOCKING, &comms[side]));
    return await_library(side);
}

static infinicclResult_t run(size_t largest)
{
    int rank;
    ICCL_TRY(infinicclInit(NULL, NULL));
    ICCL_TRY(infinicclCommInitAll(&comms[OURS], 0, NULL));
    ICCL_TRY(infinicclGetRank(&rank));
    for (int side = ALIKE; side < SIDES; side++)
        ICCL_TRY(join_directly(rank, side));
    ICCL_TRY(device->ops->allocate_pinned(device, sizeof *gate, (void **)&gate));
    *gate = 0;
    ICCL_TRY(device->ops->stream_create(device, &stream));
    ICCL_TRY(infinicclMemAlloc(&send, largest + LEAST_BYTES));
    ICCL_TRY(infinicclMemAlloc(&recv, largest + LEAST_BYTES));
    ICCL_TRY(time_size(LEAST_BYTES, true, rank == 0));
    for (size_t bytes = LEAST_BYTES; bytes <= largest; bytes *= bytes < ICCL_MIB / 4 ? 16 : 4)
        ICCL_TRY(time_size(bytes, false, rank == 0));
    for (int side = ALIKE; side < SIDES; side++)
        ICCL_TRY(iccl_ccl_check(&library, library.calls.destroy(comms[side]), "CommDestroy"));
    ICCL_TRY(device->ops->release_pinned(device, (void *)gate));
    ICCL_TRY(infinicclCommDestroy(comms[OURS]));
    ICCL_TRY(infinicclMemFree(send));
    ICCL_TRY(infinicclMemFree(recv));
    ICCL_TRY(device->ops->stream_destroy(device, stream));
    return infinicclFinalize();
}

int main(int argc, char **argv)
{
    if (argc > 2)
        batches = (int)iccl_min(iccl_max(strtoul(argv[2], NULL, 10), 1), MOST_BATCHES);
    if (run(argc > 1 ? strtoull(argv[1], NULL, 10) : 4 * ICCL_MIB) == infinicclSuccess)
        return EXIT_SUCCESS;
    fprintf(stderr, "overhead: %s\n", iccl_error_message());
    return EXIT_FAILURE;
}
