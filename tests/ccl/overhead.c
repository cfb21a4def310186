/*
 * One rank of a job on a vendor's backend. It times AllReduce through us and through the same
 * library called directly, in alternating batches. Usage: overhead [LARGEST-BYTES]
 */
#include <stdio.h>
#include <stdlib.h>

#include "backends/vendor/library.h"
#include "common/util/clock.h"
#include "lib/registry.h"

enum { OURS, PLAIN, SIDES, BATCHES = 11, CALLS = 20 };

static const struct iccl_device *device;
static struct iccl_ccl_library library;
static void *comms[SIDES], *stream, *send, *recv;

static infinicclResult_t all_reduce(int side, size_t count)
{
    if (side == OURS)
        return infinicclAllReduce(send, recv, count, infinicclFloat32, infinicclSum, comms[OURS],
                                  stream);
    int type = library.vendor->family->types[infinicclFloat32];
    int status =
        library.calls.all_reduce(send, recv, count, type, infinicclSum, comms[PLAIN], stream);
    return iccl_ccl_check(&library, status, "AllReduce");
}

static infinicclResult_t time_batch(int side, size_t count, double *microseconds)
{
    ICCL_TRY(infinicclBarrier(comms[OURS], stream));
    uint64_t start = iccl_now();
    for (int i = 0; i < CALLS; i++)
        ICCL_TRY(all_reduce(side, count));
    ICCL_TRY(device->ops->stream_synchronize(device, stream));
    *microseconds = (double)(iccl_now() - start) / ICCL_MICROSECOND / CALLS;
    return infinicclSuccess;
}

static int compare(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static infinicclResult_t time_size(size_t bytes, bool prints)
{
    double times[SIDES][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        for (int side = 0; side < SIDES; side++)
            ICCL_TRY(time_batch(side, bytes / sizeof(float), &times[side][batch]));
    for (int side = 0; side < SIDES; side++)
        qsort(times[side], BATCHES, sizeof **times, compare);
    double ours = times[OURS][BATCHES / 2], plain = times[PLAIN][BATCHES / 2];
    if (prints)
        printf("%10zu B: %10.1f us, plain %s %10.1f us, ratio %.2f\n", bytes, ours,
               library.vendor->title, plain, ours / plain);
    return infinicclSuccess;
}

static infinicclResult_t join_directly(int rank)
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
    return iccl_ccl_join(&library, &id, index, rank, size, &comms[PLAIN]);
}

static infinicclResult_t run(size_t largest)
{
    int rank;
    ICCL_TRY(infinicclInit(NULL, NULL));
    ICCL_TRY(infinicclCommInitAll(&comms[OURS], 0, NULL));
    ICCL_TRY(infinicclGetRank(&rank));
    ICCL_TRY(join_directly(rank));
    ICCL_TRY(device->ops->stream_create(device, &stream));
    ICCL_TRY(infinicclMemAlloc(&send, largest));
    ICCL_TRY(infinicclMemAlloc(&recv, largest));
    for (size_t bytes = 64; bytes <= largest; bytes *= 16)
        ICCL_TRY(time_size(bytes, rank == 0));
    ICCL_TRY(iccl_ccl_check(&library, library.calls.destroy(comms[PLAIN]), "CommDestroy"));
    ICCL_TRY(infinicclCommDestroy(comms[OURS]));
    ICCL_TRY(infinicclMemFree(send));
    ICCL_TRY(infinicclMemFree(recv));
    ICCL_TRY(device->ops->stream_destroy(device, stream));
    return infinicclFinalize();
}

int main(int argc, char **argv)
{
    if (run(argc > 1 ? strtoull(argv[1], NULL, 10) : 4 * ICCL_MIB) == infinicclSuccess)
        return EXIT_SUCCESS;
    fprintf(stderr, "overhead: %s\n", iccl_error_message());
    return EXIT_FAILURE;
}
