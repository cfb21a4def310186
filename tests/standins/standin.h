/*
 * What every stand-in runtime exports beside its vendor's calls, for stand-in collective libraries
 * and for tests. A mistake that hardware would punish with wrong data aborts the process.
 *
 * Read from the environment, beside the vendor's visible-devices variables:
 *   STANDIN_DEVICES   how many devices the node has (default 1)
 *   STANDIN_BUS_IDS   their PCI addresses, with commas between (default: distinct for each vendor)
 *   STANDIN_DELAY_US  how late an idle stream starts on new work (default: 20, one time in 8)
 *   STANDIN_THREADS   if set, the calls in which real runtimes may start a thread do so
 *   STANDIN_REPORT    a file to which each process appends its counters at exit, as name=value
 */
#ifndef ICCL_TESTS_STANDIN_H
#define ICCL_TESTS_STANDIN_H

#include <stdbool.h>
#include <stddef.h>

#define STANDIN_EXPORT __attribute__((visibility("default")))

enum standin_counter {
    STANDIN_TO_DEVICE, /* bytes copied */
    STANDIN_TO_HOST,
    STANDIN_ON_DEVICE,
    STANDIN_SYNCHRONISATIONS, /* calls that wait for a stream, an event or the device */
    STANDIN_QUERIES,          /* calls that ask whether one has finished */
    STANDIN_PINNED,           /* bytes ever allocated */
    STANDIN_CONTEXTS,         /* devices ever selected, which takes memory on a real one */
    STANDIN_COUNTERS
};

STANDIN_EXPORT size_t standin_count(enum standin_counter counter);

/* Runs a function on the stream's thread, in order. NULL is the current device's default stream. */
STANDIN_EXPORT void standin_launch(void *stream, void (*function)(void *), void *argument);

/* Waits for all streams of the current device. */
STANDIN_EXPORT void standin_synchronize(void);

/* Begins or ends a capture. The stream still runs its work, but what would ruin a graph aborts. */
STANDIN_EXPORT void standin_capture(void *stream, bool on);

/*
 * Where the host can read and write these bytes of device memory; NULL if `pointer` is not device
 * memory. Aborts if they run past their allocation.
 */
STANDIN_EXPORT void *standin_reach(const void *pointer, size_t bytes);

/* Devices are numbered as this process sees them. */
STANDIN_EXPORT int standin_current_device(void);
STANDIN_EXPORT bool standin_select_device(int device);
STANDIN_EXPORT int standin_stream_device(void *stream);
/* -1 for host memory. */
STANDIN_EXPORT int standin_memory_device(const void *pointer);
/* NULL if there is no such device. */
STANDIN_EXPORT const char *standin_bus_id(int device);

#endif
