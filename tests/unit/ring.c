/*
 * A ring's writer and readers as threads on one mapping. Ranks each map it at their own address,
 * which hides them from ThreadSanitizer. Here it sees both ends, and holds every byte to C11's
 * order of acquire and release, which is all that a CPU with a weak memory model promises.
 */
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/native/shm/shm.h"
#include "tests/unit/unit.h"

enum { CELLS = 4, MESSAGES = 3000, MOST_READERS = 3, LONGEST = 40000 };

struct end {
    struct iccl_ring_reader reader;
    uint32_t stride; /* through the lengths; 2 keeps to small Sends */
    size_t wrong;
    pthread_t thread;
};

/* One ring, in a segment of its own. */
struct rig {
    struct iccl_shm *shm;
    struct iccl_alarm alarm;
    struct iccl_cursor cursors[MOST_READERS];
    struct iccl_ring_writer writer;
    struct end ends[MOST_READERS];
};

static void add_ring(struct rig *rig, struct iccl_shm *shm, enum iccl_lane lane, int readers,
                     size_t cell_count)
{
    uint64_t cells;
    *rig = (struct rig){.shm = shm};
    assert_int_equal(iccl_segment_allocate(&shm->segment, cell_count * ICCL_CELL_BYTES, &cells), 0);
    const struct iccl_ring ring = {.cells = (void *)iccl_segment_at(&shm->segment, cells),
                                   .cell_count = cell_count,
                                   .slots = &shm->slots,
                                   .alarm = &rig->alarm};
    rig->writer = (struct iccl_ring_writer){ring, .readers = {rig->cursors, lane, readers, -1, 0}};
    iccl_ring_writer_init(&rig->writer);
    for (int i = 0; i < readers; i++) {
        rig->ends[i].reader =
            (struct iccl_ring_reader){ring, .cursor = &rig->cursors[i].cells[lane]};
        iccl_ring_reader_init(&rig->ends[i].reader);
    }
}

static void set_up(struct rig *rig, enum iccl_lane lane, int readers)
{
    struct iccl_shm *shm;
    assert_int_equal(iccl_shm_open(1, -1, &shm), infinicclSuccess);
    add_ring(rig, shm, lane, readers, CELLS);
}

static void tear_down(struct rig *rig)
{
    iccl_ring_writer_release(&rig->writer);
    iccl_shm_drop(rig->shm);
}

/* In a cell, in each kind of slot, and in several fragments. */
static size_t length_of(uint32_t message)
{
    static const size_t limits[] = {100, 600, ICCL_EAGER_BYTES, LONGEST};
    return (size_t)message * 2654435761u / 7 % limits[message % ICCL_LENGTH(limits)];
}

static char byte_of(uint32_t message, size_t index)
{
    return (char)((size_t)message * 31 + index);
}

static void write_all(struct rig *rig, uint32_t stride)
{
    struct iccl_ring *ring = &rig->writer.ring;
    static char data[LONGEST];
    for (uint32_t message = 0; message < MESSAGES; message++) {
        struct iccl_signature signature = {.sequence = message};
        struct iccl_step step = {.from = data, .count = length_of(message * stride)};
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
    struct iccl_link *link = &end->reader.ring.link;
    size_t done = 0;
    for (uint32_t message = 0; message < MESSAGES;) {
        while (!link->ops->peek(link))
            sched_yield();
        end->wrong += link->head.signature.sequence != message;
        for (size_t i = 0; i < link->head.bytes; i++)
            end->wrong += link->head.data[i] != byte_of(message, done++);
        if (link->head.last) {
            end->wrong += done != length_of(message++ * end->stride);
            done = 0;
        }
        end->wrong += link->ops->release(link) != infinicclSuccess;
    }
    return NULL;
}

static void run(enum iccl_lane lane, int readers)
{
    struct rig rig;
    set_up(&rig, lane, readers);
    for (struct end *end = rig.ends; end < rig.ends + readers; end++) {
        end->stride = 1;
        assert_int_equal(pthread_create(&end->thread, NULL, read_all, end), 0);
    }
    write_all(&rig, 1);
    for (int i = 0; i < readers; i++) {
        pthread_join(rig.ends[i].thread, NULL);
        assert_int_equal(rig.ends[i].wrong, 0);
    }
    tear_down(&rig);
}

TEST(every_reader_gets_every_byte_in_order)
{
    run(ICCL_LANE_PAIR, 1);
    run(ICCL_LANE_P2P, 1);
    run(ICCL_LANE_NODE_BCAST, MOST_READERS);
}

TEST(small_sends_never_wait_for_their_reader)
{
    struct rig rig;
    set_up(&rig, ICCL_LANE_P2P, 1);
    write_all(&rig, rig.ends->stride = 2);
    read_all(rig.ends);
    assert_int_equal(rig.ends->wrong, 0);
    tear_down(&rig);
}

TEST(a_ring_that_nobody_reads_keeps_its_slots_and_holds_up_no_other)
{
    struct rig stuck, busy;
    set_up(&stuck, ICCL_LANE_P2P, 1);
    add_ring(&busy, stuck.shm, ICCL_LANE_PAIR, 1, CELLS);
    write_all(&stuck, stuck.ends->stride = 2);
    busy.ends->stride = 1;
    assert_int_equal(pthread_create(&busy.ends->thread, NULL, read_all, busy.ends), 0);
    write_all(&busy, 1);
    pthread_join(busy.ends->thread, NULL);
    read_all(stuck.ends);
    assert_int_equal(busy.ends->wrong + stuck.ends->wrong, 0);
    tear_down(&stuck);
}

/* The rank that claimed the alarm may be slow to write it, while the writer has already failed. */
TEST(cma_bytes_are_not_trusted_once_the_alarm_is_claimed)
{
    static char data[ICCL_CMA_FROM];
    struct rig rig;
    set_up(&rig, ICCL_LANE_PAIR, 1);
    rig.writer.prefers_cma = true;
    struct iccl_link *out = &rig.writer.ring.link, *in = &rig.ends->reader.ring.link;
    for (int claimed = 0; claimed < 2; claimed++) {
        struct iccl_step step = {.from = data, .count = sizeof data, .may_cma = true};
        assert_true(out->ops->send(out, &step, &(struct iccl_signature){0}));
        assert_true(in->ops->peek(in));
        rig.alarm.claimed = claimed;
        assert_int_equal(in->ops->release(in), claimed ? infinicclRemoteError : infinicclSuccess);
    }
    tear_down(&rig);
}

/* Sends one message, takes each fragment at once, and returns how far into its slots it has
 * reached. */
static size_t pass_through(struct rig *rig, const char *data, size_t bytes)
{
    struct iccl_link *out = &rig->writer.ring.link, *in = &rig->ends->reader.ring.link;
    struct iccl_step step = {
        .from = data, .count = bytes, .call = &(struct iccl_call){.kind = ICCL_ALL_GATHER}};
    for (size_t at = 0; at < bytes; at += in->head.bytes) {
        assert_true(out->ops->send(out, &step, &(struct iccl_signature){0}));
        assert_true(in->ops->peek(in));
        assert_memory_equal(in->head.data, data + at, in->head.bytes);
        assert_int_equal(in->ops->release(in), infinicclSuccess);
    }
    return rig->shm->slots.classes[ICCL_SLOT_CLASSES - 1].populated;
}

TEST(a_reader_that_keeps_up_needs_one_round_of_slots_on_the_writers_numa_node)
{
    static char data[3 * ICCL_MIB + 5];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = byte_of(i >> 14, i);
    struct rig rig;
    set_up(&rig, ICCL_LANE_PAIR, 1);
    add_ring(&rig, rig.shm, ICCL_LANE_PAIR, 1, ICCL_RING_CELLS_MAX);
    const size_t used = pass_through(&rig, data, sizeof data);
    const struct iccl_slot_class *slots = &rig.shm->slots.classes[ICCL_SLOT_CLASSES - 1];
    assert_int_equal(used, slots->round);

    /* The policy belongs to the memory, so it also holds for a reader's mapping. */
    int own, policy;
    void *view = mmap(NULL, 1, PROT_READ, MAP_SHARED, rig.shm->segment.file, ICCL_EXTENT_BYTES);
    if (syscall(SYS_get_mempolicy, &own, NULL, 0, NULL, 0) == 0 && own == MPOL_DEFAULT) {
        assert_int_equal(syscall(SYS_get_mempolicy, &policy, NULL, 0, view, MPOL_F_ADDR), 0);
        assert_int_equal(policy, MPOL_PREFERRED);
    }
    munmap(view, 1);
    tear_down(&rig);
}

/* To ThreadSanitizer a reader in another process orders nothing, just like this relaxed store. */
static void *send_to_another_process(void *argument)
{
    static const char piece[ICCL_PIECE_BYTES];
    struct rig *rig = argument;
    rig->ends->wrong =
        !iccl_ring_put(&rig->writer, &(struct iccl_signature){0}, piece, sizeof piece);
    atomic_store_explicit(rig->ends->reader.cursor, 1, memory_order_relaxed);
    return NULL;
}

TEST(a_slot_passes_between_threads_whose_readers_are_in_other_processes)
{
    static char data[ICCL_EXTENT_BYTES];
    memset(data, 1, sizeof data);
    struct rig first, second;
    set_up(&first, ICCL_LANE_PAIR, 1);
    add_ring(&second, first.shm, ICCL_LANE_PAIR, 1, CELLS);
    /* The sanitizer does not watch non-temporal stores. */
    first.writer.mode = second.writer.mode = &(enum iccl_ring_mode){ICCL_RING_CACHED};
    assert_int_equal(pthread_create(&first.ends->thread, NULL, send_to_another_process, &first), 0);
    while (!atomic_load_explicit(first.ends->reader.cursor, memory_order_relaxed))
        sched_yield();
    pass_through(&second, data, sizeof data);
    pthread_join(first.ends->thread, NULL);
    assert_int_equal(first.ends->wrong, 0);
    assert_memory_equal(first.writer.lease.bytes - ICCL_PIECE_BYTES, data, ICCL_PIECE_BYTES);
    tear_down(&first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reader_gets_every_byte_in_order),
        cmocka_unit_test(small_sends_never_wait_for_their_reader),
        cmocka_unit_test(a_ring_that_nobody_reads_keeps_its_slots_and_holds_up_no_other),
        cmocka_unit_test(a_reader_that_keeps_up_needs_one_round_of_slots_on_the_writers_numa_node),
        cmocka_unit_test(cma_bytes_are_not_trusted_once_the_alarm_is_claimed),
        cmocka_unit_test(a_slot_passes_between_threads_whose_readers_are_in_other_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
