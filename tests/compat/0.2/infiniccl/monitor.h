/*
 * A source of samples for --iccl-monitor=plugin:FILE[:ARG]. FILE is a shared object that defines
 * infinicclMonitorPlugin. It is loaded into one rank of each node, and one thread calls it.
 */
#ifndef INFINICCL_MONITOR_H
#define INFINICCL_MONITOR_H

#ifdef __cplusplus
extern "C" {
#endif

#define INFINICCL_MONITOR_VERSION 1

/*
 * Takes the values of one sample. Names and units are copied, up to 78 and 13 bytes. The curves
 * "Disk: read" and "Disk: written" share the chart "Disk" if their units are the same.
 */
typedef struct infinicclMonitorSink infinicclMonitorSink;
struct infinicclMonitorSink {
    /* A value as it is now. */
    void (*level)(infinicclMonitorSink *sink, const char *name, const char *unit, double value);
    /* A count that only grows. What is recorded is its rise for each second. */
    void (*total)(infinicclMonitorSink *sink, const char *name, const char *unit, double value);
};

typedef struct {
    int version; /* INFINICCL_MONITOR_VERSION */
    /*
     * `argument` is ARG or "", and lasts until `close`. Returns NULL, or why this node has no such
     * source: that becomes a note in the report, and no other call follows. May itself be NULL.
     */
    const char *(*open)(const char *argument, void **state);
    void (*sample)(void *state, infinicclMonitorSink *sink);
    /* May be NULL. A rank that is killed does not call it. */
    void (*close)(void *state);
} infinicclMonitor;

extern __attribute__((visibility("default"))) const infinicclMonitor infinicclMonitorPlugin;

#ifdef __cplusplus
}
#endif

#endif
