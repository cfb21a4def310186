/*
 * A ring's writer and readers as threads on one mapping. Ranks each map it at their own address,
 * which hides them from ThreadSanitizer. Here it sees both ends, and holds every byte to C11's
 * order of acquire and release, which is all that a CPU with a weak memory model promises.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "backends/native/shm/ring.h"
#include "tests/unit/unit.h"

enum { MESSAGES = 3000, MOST_READERS = 3, LONGEST = 9000 };

struct end {
    struct iccl_ring ring;
    size_t wrong;
    pthread_t thread;
};

/* In a cell, in the ring, and in several fragments. */
static size_t length_of(uint32_t message)
{
    static const size_t limits[] = {100, 600, ICCL_EAGER_BYTES, LONGEST};
    return (size_t)message * 2654435761u / 7 % limits[message % ICCL_LENGTH(limits)];
}

static char byte_of(uint32_t message, size_t index)
{
    return (char)((size_t)message * 31 + index);
}

static void write_all(struct iccl_ring *ring)
{
    static char data[LONGEST];
    for (uint32_t message = 0; message < MESSAGES; message++) {
        struct iccl_signature signature = {.sequence = message};
        struct iccl_step step = {.from = data, .count = length_of(message)};
        for (size_t i = 0; i < step.count; i++)
            data[i] = byte_of(message, i);
        while (!step.ended)
            if (!ring->link.ops->send(&ring->link, &step, &signature))
                sched_yield();
    }
}

static void *read_all(void *argument)
{
    struct end *end = argument;
    struct iccl_link *link = &end->ring.link;
    size_t done = 0;
    for (uint32_t message = 0; message < MESSAGES;) {
        while (!link->ops->peek(link))
            sched_yield();
        end->wrong += link->head.signature.sequence != message;
        for (size_t i = 0; i < link->head.bytes; i++)
            end->wrong += link->head.data[i] != byte_of(message, done++);
        if (link->head.last) {
            end->wrong += done != length_of(message++);
            done = 0;
        }
        end->wrong += link->ops->release(link) != infinicclSuccess;
    }
    return NULL;
}

TEST(every_reader_gets_every_byte_in_order)
{
    for (int readers = 1; readers <= MOST_READERS; readers += 2) {
        const struct iccl_ring_shape shape = {16, 4 * ICCL_EAGER_BYTES, readers};
        char *memory = aligned_alloc(128, iccl_ring_size(&shape));
        memset(memory, 0, iccl_ring_size(&shape));
        struct end ends[MOST_READERS] = {0};
        struct iccl_ring writer;
        iccl_ring_attach(&writer, memory, &shape, -1);
        for (int i = 0; i < readers; i++) {
            iccl_ring_attach(&ends[i].ring, memory, &shape, i);
            assert_int_equal(pthread_create(&ends[i].thread, NULL, read_all, &ends[i]), 0);
        }
        write_all(&writer);
        for (int i = 0; i < readers; i++) {
            pthread_join(ends[i].thread, NULL);
            assert_int_equal(ends[i].wrong, 0);
        }
        free(memory);
    }
}

/* The rank that claimed the alarm may be slow to write it, while the lender has already failed. */
TEST(cma_bytes_are_not_trusted_once_the_alarm_is_claimed)
{
    static char data[ICCL_CMA_FROM];
    static const bool uses_cma = true;
    const struct iccl_ring_shape shape = {16, 4 * ICCL_EAGER_BYTES, 1};
    char *memory = aligned_alloc(128, iccl_ring_size(&shape));
    memset(memory, 0, iccl_ring_size(&shape));
    struct iccl_alarm alarm = {0};
    struct iccl_ring writer, reader;
    iccl_ring_attach(&writer, memory, &shape, -1);
    iccl_ring_attach(&reader, memory, &shape, 0);
    writer.uses_cma = &uses_cma;
    reader.alarm = &alarm;
    for (int claimed = 0; claimed < 2; claimed++) {
        struct iccl_step step = {.from = data, .count = sizeof data, .may_cma = true};
        assert_true(writer.link.ops->send(&writer.link, &step, &(struct iccl_signature){0}));
        assert_true(reader.link.ops->peek(&reader.link));
        alarm.claimed = claimed;
        assert_int_equal(reader.link.ops->release(&reader.link),
                         claimed ? infinicclRemoteError : infinicclSuccess);
    }
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reader_gets_every_byte_in_order),
        cmocka_unit_test(cma_bytes_are_not_trusted_once_the_alarm_is_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
