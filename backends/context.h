/*
 * The process's context: the costly things that its communicators share, each for as long as one of
 * them uses it, and the events on which the progress thread sleeps. A forked child starts with an
 * empty one. All of this is thread-safe.
 */
#ifndef ICCL_CONTEXT_H
#define ICCL_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>

#define ICCL_RESOURCE_FILES 2

struct iccl_resource;

struct iccl_resource_ops {
    void (*close)(struct iccl_resource *resource);
    /*
     * For one that has work of its own between calls; else NULL. The progress thread calls it
     * before each sleep, which it may shorten. It may replace the -1 in `files` with descriptors
     * that are to end the sleep. `urgent` says that requests wait for it. It must not block, or use
     * the context.
     */
    void (*serve)(struct iccl_resource *resource, bool urgent, uint64_t *sleep,
                  int files[ICCL_RESOURCE_FILES]);
    /* If the process exits while it is in use; may be NULL. */
    void (*at_exit)(struct iccl_resource *resource);
};

/* The first member of each resource's own structure. */
struct iccl_resource {
    const struct iccl_resource_ops *ops;
    struct iccl_resource *next;
    int users;
};

/* Adds a new resource, of which the caller is the first user. */
void iccl_context_add(struct iccl_resource *resource, const struct iccl_resource_ops *ops);
/*
 * Makes the caller a user of the oldest resource of this kind that `fits`, which may be NULL for
 * any and must not use the context. NULL if there is none.
 */
struct iccl_resource *
iccl_context_find(const struct iccl_resource_ops *ops,
                  bool (*fits)(struct iccl_resource *resource, const void *wish), const void *wish);
/* Closes the resource if the caller was its last user. Takes NULL. */
void iccl_context_drop(struct iccl_resource *resource);

/* Whether a resource needs the progress thread even while there is no request. */
bool iccl_context_needs_thread(void);
void iccl_context_exit(void);

/* The name by which processes of this node wake our progress thread; 0, with errno, on failure. */
uint64_t iccl_context_doorbell(void);
/* Ends the present or the next sleep of the process with that doorbell. */
void iccl_context_ring(uint64_t doorbell);
/* Once the progress thread has ended. */
void iccl_context_close_doorbell(void);

/* The progress thread's sleep: until the doorbell, a resource's event, or `duration` has passed. */
void iccl_context_sleep(uint64_t duration, bool urgent);
/* The same, but deaf to the resources. */
void iccl_context_nap(uint64_t duration);

#endif
