/*
 * The simulated hardware behind runtime.c. Functions return false for an invalid argument, or else
 * a status.
 */
#ifndef ICCL_TESTS_STANDIN_MACHINE_H
#define ICCL_TESTS_STANDIN_MACHINE_H

#include "tests/standins/standin.h"

enum { MOST_DEVICES = 64 };
enum memory { PLAIN, PINNED, DEVICE, MANAGED };

/* CUDA's numbers, which HIP shares. */
enum {
    INVALID_VALUE = 1,
    ILLEGAL_STATE = 401,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_UNMATCHED = 903,
    CAPTURE_UNJOINED = 904,
    CAPTURE_ISOLATION = 905,
    CAPTURED_EVENT = 907,
};

/* From runtime.c. The first variable that is set counts, except that ROCR's applies beneath HIP's.
 */
extern const char vendor_name[];
extern const int vendor_number;
extern const char *const visible_variables[];

_Noreturn void die(const char *what);
void *allocate(size_t bytes);

int device_count(void);
bool device_select(int device);

void *memory_allocate(enum memory kind, size_t bytes);
bool memory_release(enum memory kind, void *pointer);
enum memory memory_kind(const void *pointer);
int memory_copy(void *to, bool to_device, const void *from, bool from_device, size_t bytes,
                void *stream);

void *stream_create(void);
void stream_destroy(void *stream);
int stream_query(void *stream, bool *idle);
int stream_synchronize(void *stream);
int stream_wait(void *stream, void *event);
int stream_call_host(void *stream, void (*function)(void *), void *argument);
/* With STANDIN_SERIAL, other threads' calls wait meanwhile. */
void synchronize_to_free(void);

void *event_create(void);
void event_destroy(void *event);
int event_record(void *event, void *stream);
int event_query(void *event, bool *happened);
int event_synchronize(void *event);

enum capture_mode { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL, CAPTURE_RELAXED };
extern _Thread_local enum capture_mode capture_mode;

int capture_begin(void *stream, enum capture_mode mode);
int capture_end(void *stream, void **graph);
/* 0: none, 1: active, 2: invalidated. */
int capture_status(void *stream);
/* Before a call that the manual calls potentially unsafe: it ruins the captures that forbid it. */
int capture_check_unsafe(void);
/* An executable graph is the graph itself, with one more user. */
void *graph_instantiate(void *graph);
int graph_launch(void *graph, void *stream);
void graph_release(void *graph);

#endif
