/*
 * What every stand-in runtime exports beside its vendor's calls, for stand-in collective libraries
 * and for tests. A mistake that hardware would punish with wrong data aborts the process.
 *
 * Read from the environment, beside the vendor's visible-devices variables:
 *   STANDIN_DEVICES   how many devices the node has (default 1)
 *   STANDIN_BUS_IDS   their PCI addresses, with commas between (default: distinct for each vendor)
 *   STANDIN_MIG       if set, those devices are MIG instances of one GPU
 *   STANDIN_CGROUP    if set, a device cgroup hides the devices that the variables leave out
 *   STANDIN_DRIVER    the newest CUDA release that NVIDIA's driver runs (default: any), as 12040
 *   STANDIN_FLIP      if set, a bit of all that the collective library receives from a Send is
 * wrong STANDIN_NO_CODE   if set, that driver finds no code for the GPU in our kernels
 *   STANDIN_QUEUE     how much work a stream holds before a launch blocks (default 1024)
 *   STANDIN_SERIAL    if set, the runtime takes the liberties that CUDA's manual grants it: a
 *                     device's streams share one queue, and no call returns while Free waits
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
    STANDIN_COMMUNICATORS,    /* that the collective library has ever made */
    STANDIN_SENT,             /* bytes, by that library to other ranks */
    STANDIN_KERNELS,          /* launches through the driver */
    STANDIN_LOST_LINKS,       /* for a test to raise: communicators then report an error */
    STANDIN_COUNTERS
};

/* The number in an environment variable. */
STANDIN_EXPORT int standin_setting(const char *name, int fallback);

STANDIN_EXPORT size_t standin_count(enum standin_counter counter);
STANDIN_EXPORT void standin_add(enum standin_counter counter, size_t amount);

/*
 * Runs a function on the stream's thread, in order, or at each launch of the graph that the stream
 * is capturing. NULL is the current device's default stream.
 */
STANDIN_EXPORT void standin_launch(void *stream, void (*function)(void *), void *argument);

/* The same for work that uses up its argument. Returns the runtime's status. */
struct standin_work {
    void (*run)(void *argument);
    void *argument;
    /* A graph keeps the argument, runs a clone of it at each launch, and releases it at its end. */
    void *(*clone)(const void *argument);
    void (*release)(void *argument);
};
STANDIN_EXPORT int standin_enqueue(void *stream, struct standin_work work);
STANDIN_EXPORT bool standin_captures(void *stream);

/* For a call that no capture allows, such as an allocation. False if it has ruined one. */
STANDIN_EXPORT bool standin_unsafe_call(void);

/* Waits for all streams of the current device. */
STANDIN_EXPORT void standin_synchronize(void);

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
/* Its number on the node, whatever the process sees. */
STANDIN_EXPORT int standin_device_number(int device);
/* For a driver's calls. */
STANDIN_EXPORT bool standin_is_pinned(const void *pointer);

#endif
