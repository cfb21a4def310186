#include "lib/request_handles.h"

#include <pthread.h>
#include <stdlib.h>

/* A handle is a tag that no address has, a serial number, and its slot. */
#define SLOTS_MAX ((size_t)1 << 22)
#define TAG ((uintptr_t)0xcc2 << 52)
#define SERIALS ((uintptr_t)1 << 30)

static struct request_slot {
    infinicclRequest_t handle; /* NULL if the slot is free */
    struct iccl_request *request;
    size_t next_free;
    bool borrowed;
} * slots;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t capacity, first_free; /* `capacity` stands for none */
static uintptr_t serial;

static infinicclResult_t grow(void)
{
    if (capacity == SLOTS_MAX)
        return iccl_fail(infinicclInvalidUsage,
                         "this process has %zu requests, the most it can; wait for some", capacity);
    size_t larger = iccl_max(2 * capacity, 64);
    struct request_slot *more = reallocarray(slots, larger, sizeof *slots);
    if (!more)
        return iccl_fail_memory();
    for (slots = more; capacity < larger; capacity++)
        slots[capacity] = (struct request_slot){.next_free = capacity + 1};
    return infinicclSuccess;
}

infinicclResult_t iccl_request_handle_make(struct iccl_request *request, infinicclRequest_t *handle)
{
    pthread_mutex_lock(&lock);
    infinicclResult_t result = first_free == capacity ? grow() : infinicclSuccess;
    if (result == infinicclSuccess) {
        struct request_slot *slot = &slots[first_free];
        *handle = (infinicclRequest_t)(TAG + ++serial % SERIALS * SLOTS_MAX + first_free);
        first_free = slot->next_free;
        *slot = (struct request_slot){*handle, request, 0, true};
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static size_t index_of(infinicclRequest_t handle)
{
    return (uintptr_t)handle % SLOTS_MAX;
}

static infinicclResult_t borrow(infinicclRequest_t handle, struct iccl_request **request)
{
    if (!handle)
        return iccl_fail(infinicclInvalidArgument, "the request is NULL");
    if (index_of(handle) >= capacity || slots[index_of(handle)].handle != handle)
        return iccl_fail(infinicclInvalidArgument,
                         "the request was never made, or a Wait, Test or Notify has freed it");
    struct request_slot *slot = &slots[index_of(handle)];
    if (slot->borrowed)
        return iccl_fail(infinicclInvalidArgument,
                         "another thread is waiting for this request; leave it to one");
    slot->borrowed = true;
    *request = slot->request;
    return infinicclSuccess;
}

infinicclResult_t iccl_request_handle_borrow(infinicclRequest_t handle,
                                             struct iccl_request **request)
{
    pthread_mutex_lock(&lock);
    infinicclResult_t result = borrow(handle, request);
    pthread_mutex_unlock(&lock);
    return result;
}

void iccl_request_handle_give_back(infinicclRequest_t handle)
{
    pthread_mutex_lock(&lock);
    slots[index_of(handle)].borrowed = false;
    pthread_mutex_unlock(&lock);
}

void iccl_request_handle_end(infinicclRequest_t handle)
{
    pthread_mutex_lock(&lock);
    slots[index_of(handle)] = (struct request_slot){.next_free = first_free};
    first_free = index_of(handle);
    pthread_mutex_unlock(&lock);
}
