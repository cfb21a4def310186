/* The simulated hardware behind runtime.c. Functions return false for an invalid argument. */
#ifndef ICCL_TESTS_STANDIN_MACHINE_H
#define ICCL_TESTS_STANDIN_MACHINE_H

#include "tests/standins/standin.h"

enum { MOST_DEVICES = 64 };
enum memory { PLAIN, PINNED, DEVICE };

/* From runtime.c. The first variable that is set counts, except that ROCR's applies beneath HIP's.
 */
extern const char vendor_name[];
extern const int vendor_number;
extern const char *const visible_variables[];

_Noreturn void die(const char *what);
void count(enum standin_counter counter, size_t amount);
int setting(const char *name, int fallback);

int device_count(void);
bool device_select(int device);

void *memory_allocate(enum memory kind, size_t bytes);
bool memory_release(enum memory kind, void *pointer);
enum memory memory_kind(const void *pointer);
bool memory_copy(void *to, bool to_device, const void *from, bool from_device, size_t bytes,
                 void *stream);

void *stream_create(void);
void stream_destroy(void *stream);
bool stream_is_idle(void *stream);
void stream_synchronize(void *stream);
bool stream_captures(void *stream);
void stream_wait(void *stream, void *event);

extern _Thread_local int capture_mode;

void *event_create(void);
void event_destroy(void *event);
bool event_record(void *event, void *stream);
bool event_has_happened(void *event);
void event_synchronize(void *event);

#endif
