#include "devices/flags.h"

#include <sched.h>
#include <stdlib.h>

#include "common/util/clock.h"

#define YIELD_TIME (200 * ICCL_MICROSECOND)
#define NAP_SHARE 16

struct flag_order {
    iccl_flag *flag;
    uint32_t value;
    bool in_graph; /* which may run it any number of times, and does not say when it is done */
    struct flag_order *next; /* of those */
};

/* They are never freed. */
static struct flag_order *_Atomic in_graphs;

bool iccl_flags_are_in_graphs(void)
{
    return in_graphs;
}

static void write_on_host(void *argument)
{
    struct flag_order *order = argument;
    const bool in_graph = order->in_graph;
    *order->flag = order->value;
    if (!in_graph)
        free(order);
}

static void wait_on_host(void *argument)
{
    const struct flag_order order = *(struct flag_order *)argument;
    free(argument);
    for (const uint64_t since = iccl_now(); !iccl_flag_has_reached(order.flag, order.value);) {
        const uint64_t waited = iccl_now() - since;
        if (waited < YIELD_TIME)
            sched_yield();
        else
            iccl_sleep(iccl_min(waited / NAP_SHARE, ICCL_MILLISECOND));
    }
}

static infinicclResult_t call_host(const struct iccl_device *device, void *stream,
                                   void (*function)(void *), struct flag_order order)
{
    struct flag_order *kept = malloc(sizeof *kept);
    if (!kept)
        return iccl_fail_memory();
    *kept = order;
    infinicclResult_t result = device->ops->call_host(device, stream, function, kept);
    if (result != infinicclSuccess)
        free(kept);
    else if (order.in_graph)
        kept->next = atomic_exchange(&in_graphs, kept);
    return result;
}

infinicclResult_t iccl_flag_write(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                  uint32_t value)
{
    if (device->flags == ICCL_BY_MEMORY_OPERATIONS)
        return device->ops->write_value(device, stream, flag, value);
    return call_host(device, stream, write_on_host,
                     (struct flag_order){flag, value, iccl_device_captures(device, stream), NULL});
}

infinicclResult_t iccl_flag_wait(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                 uint32_t value)
{
    if (device->flags == ICCL_BY_MEMORY_OPERATIONS)
        return device->ops->wait_value(device, stream, flag, value);
    return call_host(device, stream, wait_on_host, (struct flag_order){flag, value, false, NULL});
}
