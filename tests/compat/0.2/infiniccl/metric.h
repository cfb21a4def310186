/*
 * An error metric of your own, for `iccl-bench --metric FILE`. FILE is a shared library that
 * defines `infinicclMetric`, and need not link libinfiniccl.
 *
 * For each verified call, every rank starts from a state of zero bytes and adds its own output to
 * it. The states are then copied between ranks, so they must hold no pointers, and merged in the
 * order of the ranks.
 */
#ifndef INFINICCL_METRIC_H
#define INFINICCL_METRIC_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INFINICCL_METRIC_VERSION 1
#define INFINICCL_METRIC_STATE_MAX 65536

typedef struct {
    int version;      /* INFINICCL_METRIC_VERSION */
    const char *name; /* of its column: a small letter, then up to 30 of those, digits and _ */
    size_t stateBytes;
    /* `count` may be 0. Elements whose reference is NaN or infinite are left out. */
    void (*add)(void *state, const double *reference, const double *result, size_t count);
    void (*merge)(void *state, const void *other);
    double (*value)(const void *state);
} infinicclMetric_t;

__attribute__((visibility("default"))) extern const infinicclMetric_t infinicclMetric;

#ifdef __cplusplus
}
#endif

#endif
