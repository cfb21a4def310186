#include "lib/handles.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/error.h"

/* A handle is a tag that no address has, a serial number, its slot, and a clear bit. */
#define SLOTS (1 << 20) /* as many as any MPI has communicators */
#define CHUNK_SLOTS 1024
#define SPINS 128
#define BUSY ((uintptr_t)1)
#define TAG ((uintptr_t)0xcc1 << 52)
#define SERIAL_UNIT ((uintptr_t)2 * SLOTS)

struct slot {
    _Alignas(64) _Atomic uintptr_t state; /* the handle, with BUSY while a thread is inside; or 0 */
    struct iccl_comm *comm;
    bool stepped_out; /* only for the thread inside */
};

/* Chunks are added as they are needed, and stay. */
static struct slot first_chunk[CHUNK_SLOTS];
static struct slot *_Atomic chunks[SLOTS / CHUNK_SLOTS] = {first_chunk};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t serial;
static size_t lowest_free; /* no slot below it is */
static atomic_size_t slots_used;

static struct handle_set {
    atomic_int count;
    _Atomic uint64_t bits[SLOTS / 64];
} marked[ICCL_HANDLE_MARKS];

static size_t index_of(infinicclComm_t handle)
{
    return (uintptr_t)handle / 2 % SLOTS;
}

/* Past the chunks that there are, some slot that holds no handle of this index. */
static struct slot *slot_at(size_t index)
{
    struct slot *chunk = index < CHUNK_SLOTS ? NULL : chunks[index / CHUNK_SLOTS];
    return &(chunk ? chunk : first_chunk)[index % CHUNK_SLOTS];
}

static struct slot *slot_of(infinicclComm_t handle)
{
    return slot_at(index_of(handle));
}

static bool is_live(infinicclComm_t handle)
{
    return handle && (slot_of(handle)->state & ~BUSY) == (uintptr_t)handle;
}

static infinicclResult_t make(struct iccl_comm *comm, infinicclComm_t *handle)
{
    while (lowest_free < slots_used && slot_at(lowest_free)->state)
        lowest_free++;
    const size_t index = lowest_free;
    if (index == SLOTS)
        return iccl_fail(infinicclInvalidUsage,
                         "this process has %d communicators, the most it can; destroy some", SLOTS);
    if (!chunks[index / CHUNK_SLOTS]) {
        struct slot *chunk = aligned_alloc(_Alignof(struct slot), sizeof first_chunk);
        if (!chunk)
            return iccl_fail_memory();
        chunks[index / CHUNK_SLOTS] = memset(chunk, 0, sizeof first_chunk);
    }
    slots_used = iccl_max(slots_used, index + 1);
    struct slot *slot = slot_at(index);
    slot->comm = comm;
    slot->state = TAG + ++serial * SERIAL_UNIT + 2 * index;
    *handle = (infinicclComm_t)slot->state;
    return infinicclSuccess;
}

infinicclResult_t iccl_handle_make(struct iccl_comm *comm, infinicclComm_t *handle)
{
    pthread_mutex_lock(&lock);
    infinicclResult_t result = make(comm, handle);
    pthread_mutex_unlock(&lock);
    return result;
}

struct iccl_comm *iccl_handle_try_enter(infinicclComm_t handle)
{
    struct slot *slot = slot_of(handle);
    uintptr_t idle = (uintptr_t)handle;
    if (!idle || idle & BUSY ||
        !atomic_compare_exchange_strong_explicit(&slot->state, &idle, idle | BUSY,
                                                 memory_order_acquire, memory_order_relaxed))
        return NULL;
    return slot->comm;
}

static void back_off(int tries)
{
    /* A thread that only polls the communicator's requests is out again at once. */
    if (tries % SPINS < SPINS - 1)
        iccl_relax();
    else
        iccl_sleep(20 * ICCL_MICROSECOND);
}

struct iccl_comm *iccl_handle_enter(infinicclComm_t handle)
{
    for (int tries = 0;; back_off(tries++)) {
        struct iccl_comm *comm = iccl_handle_try_enter(handle);
        if (comm ? !ICCL_UNLIKELY(slot_of(handle)->stepped_out) : !is_live(handle))
            return comm;
        if (comm)
            iccl_handle_leave(handle);
    }
}

void iccl_handle_step_out(infinicclComm_t handle)
{
    slot_of(handle)->stepped_out = true;
    iccl_handle_leave(handle);
}

void iccl_handle_step_in(infinicclComm_t handle)
{
    for (int tries = 0; !iccl_handle_try_enter(handle);)
        back_off(tries++);
    slot_of(handle)->stepped_out = false;
}

void iccl_handle_leave(infinicclComm_t handle)
{
    atomic_store_explicit(&slot_of(handle)->state, (uintptr_t)handle, memory_order_release);
}

void iccl_handle_retire(infinicclComm_t handle)
{
    for (enum iccl_handle_mark mark = 0; mark < ICCL_HANDLE_MARKS; mark++)
        iccl_handle_mark(handle, mark, false);
    pthread_mutex_lock(&lock);
    slot_of(handle)->state = 0;
    lowest_free = iccl_min(lowest_free, index_of(handle));
    pthread_mutex_unlock(&lock);
}

void iccl_handle_mark(infinicclComm_t handle, enum iccl_handle_mark mark, bool set)
{
    size_t index = index_of(handle);
    uint64_t bit = UINT64_C(1) << index % 64;
    if (set == !!(marked[mark].bits[index / 64] & bit))
        return;
    marked[mark].bits[index / 64] ^= bit;
    marked[mark].count += set ? 1 : -1;
}

bool iccl_handle_any_marked(enum iccl_handle_mark mark)
{
    return marked[mark].count;
}

infinicclComm_t iccl_handle_next_marked(infinicclComm_t handle, enum iccl_handle_mark mark)
{
    for (size_t i = handle ? index_of(handle) + 1 : 0; i < slots_used; i++) {
        uint64_t rest = marked[mark].bits[i / 64] >> i % 64;
        i = rest ? i + __builtin_ctzll(rest) : i | 63;
        uintptr_t state = rest ? slot_at(i)->state : 0;
        if (state)
            return (infinicclComm_t)(state & ~BUSY);
    }
    return NULL;
}

void iccl_handle_clear_marks(void)
{
    for (enum iccl_handle_mark mark = 0; mark < ICCL_HANDLE_MARKS; mark++) {
        marked[mark].count = 0;
        for (size_t i = 0; i < slots_used; i += 64)
            marked[mark].bits[i / 64] = 0;
    }
}

struct iccl_comm *iccl_handle_pin(infinicclComm_t handle)
{
    pthread_mutex_lock(&lock);
    if (is_live(handle))
        return slot_of(handle)->comm;
    pthread_mutex_unlock(&lock);
    return NULL;
}

void iccl_handle_unpin(void)
{
    pthread_mutex_unlock(&lock);
}

infinicclComm_t iccl_handle_next(infinicclComm_t handle)
{
    uintptr_t state = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = handle ? index_of(handle) + 1 : 0; i < slots_used && !state; i++)
        state = slot_at(i)->state;
    pthread_mutex_unlock(&lock);
    return (infinicclComm_t)(state & ~BUSY);
}

infinicclResult_t iccl_handle_fail(infinicclComm_t handle)
{
    return iccl_fail(infinicclInvalidArgument, handle
                                                   ? "the communicator was destroyed, or never made"
                                                   : "the communicator is NULL");
}
