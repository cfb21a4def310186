/* Encodes a thread's events. This is the path of every profiled call. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/trace/lane.h"

#define EVENT_MAX (ICCL_TRACE_NAME_MAX + 80)
#define ALGORITHM_SLOT 0
#define TIMED_PIECE_EVERY 16
/* A shorter reduction takes less time than timing it would. */
#define LEAST_TIMED_BYTES ICCL_KIB

static _Thread_local struct iccl_lane_buffer *own;
static pthread_key_t ending;

static inline unsigned char *put(unsigned char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (unsigned char)(number | 0x80);
    *at++ = (unsigned char)number;
    return at;
}

static inline unsigned char *begin_event(struct iccl_lane_buffer *lane, enum iccl_event event)
{
    if (ICCL_UNLIKELY(atomic_load_explicit(&lane->used, memory_order_relaxed) >
                      sizeof lane->events - EVENT_MAX))
        iccl_lane_drain(lane);
    unsigned char *at = lane->events + atomic_load_explicit(&lane->used, memory_order_relaxed);
    *at = (unsigned char)event;
    return at + 1;
}

/* A thread that changes processors may find the counter a few ticks behind. */
static inline unsigned char *begin_timed(struct iccl_lane_buffer *lane, enum iccl_event event,
                                         uint64_t now)
{
    uint64_t passed = now > lane->time ? now - lane->time : 0;
    lane->time += passed;
    return put(begin_event(lane, event), passed);
}

static inline void end_event(struct iccl_lane_buffer *lane, const unsigned char *end)
{
    atomic_store_explicit(&lane->used, (size_t)(end - lane->events), memory_order_release);
}

static void end_thread(void *lane)
{
    while (own->depth)
        iccl_trace_range_end();
    own = NULL;
    iccl_lane_give_back(lane);
}

static void forget_lane(void)
{
    own = NULL;
    pthread_setspecific(ending, NULL);
}

static void watch_threads(void)
{
    pthread_key_create(&ending, end_thread);
    pthread_atfork(NULL, NULL, forget_lane);
}

static __attribute__((cold)) struct iccl_lane_buffer *adopt_lane(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_threads);
    own = iccl_lane_take();
    pthread_setspecific(ending, own);
    return own;
}

static inline struct iccl_lane_buffer *own_lane(void)
{
    struct iccl_lane_buffer *lane = own;
    return ICCL_UNLIKELY(!lane) ? adopt_lane() : lane;
}

static void fill_slot(struct iccl_lane_buffer *lane, unsigned slot, const char *name, size_t length)
{
    memcpy(lane->names[slot], name, length);
    lane->names[slot][length] = '\0';
    unsigned char *at = put(put(begin_event(lane, ICCL_EVENT_NAME), slot), length);
    end_event(lane, mempcpy(at, name, length));
}

/* A name takes the slot that it hashes to, so any number of names fits in the same memory. */
static inline unsigned intern(struct iccl_lane_buffer *lane, const char *name)
{
    unsigned hash = 0;
    size_t length = 0;
    for (; name[length] && length < ICCL_TRACE_NAME_MAX - 1; length++)
        hash = hash * 31 + (unsigned char)name[length];
    length = iccl_trace_name_cut(name, length);
    unsigned slot = 1 + hash % (ICCL_TRACE_SLOTS - 1);
    if (ICCL_UNLIKELY(lane->names[slot][length] || memcmp(lane->names[slot], name, length) != 0))
        fill_slot(lane, slot, name, length);
    return slot;
}

void iccl_trace_range(const char *name, size_t bytes)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (!lane)
        return;
    unsigned slot = intern(lane, name);
    lane->depth++;
    end_event(lane, put(put(begin_timed(lane, ICCL_EVENT_RANGE, iccl_ticks()), slot), bytes));
}

void iccl_trace_range_end(void)
{
    struct iccl_lane_buffer *lane = own;
    if (!lane || !lane->depth)
        return;
    lane->depth--;
    end_event(lane, begin_timed(lane, ICCL_EVENT_RANGE_END, iccl_ticks()));
}

void iccl_trace_step(void)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (lane)
        end_event(lane, begin_timed(lane, ICCL_EVENT_STEP, iccl_ticks()));
}

void iccl_trace_call(uint32_t comm, const struct iccl_signature *signature, size_t bytes)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (!lane)
        return;
    /* A thread also waits between calls, as in RequestWait and CommDestroy. */
    if (!lane->in_call)
        lane->meter = (struct iccl_meter){0};
    lane->in_call = true;
    unsigned char *at = put(begin_timed(lane, ICCL_EVENT_CALL, iccl_ticks()), comm);
    end_event(lane, put(put(put(at, signature->what), signature->sequence), bytes));
}

/* Ends `request`, or with 0 the lane's calls. */
static inline void put_outcome(struct iccl_lane_buffer *lane, uint64_t request,
                               infinicclResult_t result, const struct iccl_meter *meter)
{
    uint64_t now = iccl_ticks();
    if (ICCL_UNLIKELY(meter->algorithm != lane->named_algorithm)) {
        const char *name = meter->algorithm ? meter->algorithm : "";
        fill_slot(lane, ALGORITHM_SLOT, name, strnlen(name, ICCL_TRACE_NAME_MAX - 1));
        lane->named_algorithm = meter->algorithm;
    }
    uint64_t reducing = meter->ticks[ICCL_PHASE_REDUCE];
    if (meter->timed_bytes < meter->piece_bytes)
        reducing =
            (uint64_t)((double)reducing * (double)meter->piece_bytes / (double)meter->timed_bytes);
    unsigned char *at = request ? put(begin_timed(lane, ICCL_EVENT_REQUEST_END, now), request)
                                : begin_timed(lane, ICCL_EVENT_CALL_END, now);
    at = put(put(at, ALGORITHM_SLOT), result);
    for (int phase = 0; phase < ICCL_PHASES; phase++)
        at = put(at, phase == ICCL_PHASE_REDUCE ? reducing : meter->ticks[phase]);
    end_event(lane, put(at, meter->wire));
    /* The program is likely to abort next. */
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_trace_flush();
}

void iccl_trace_call_end(infinicclResult_t result)
{
    struct iccl_lane_buffer *lane = own;
    if (!lane || !lane->in_call)
        return;
    lane->in_call = false;
    put_outcome(lane, 0, result, &lane->meter);
}

static void put_request(enum iccl_event event, uint64_t request)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (lane)
        end_event(lane, put(begin_timed(lane, event, iccl_ticks()), request));
}

void iccl_trace_post(uint64_t request)
{
    if (!own || !own->in_call)
        return;
    own->in_call = false;
    put_request(ICCL_EVENT_POST, request);
}

void iccl_trace_request_end(uint64_t request, infinicclResult_t result,
                            const struct iccl_meter *meter)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (lane)
        put_outcome(lane, request, result, meter);
}

void iccl_trace_wait(uint64_t request)
{
    put_request(ICCL_EVENT_WAIT, request);
}

void iccl_trace_wait_end(infinicclResult_t result)
{
    if (own)
        end_event(own, begin_timed(own, ICCL_EVENT_WAIT_END, iccl_ticks()));
    if (result != infinicclSuccess)
        iccl_trace_flush();
}

void iccl_trace_release(uint64_t request)
{
    put_request(ICCL_EVENT_RELEASE, request);
}

void iccl_trace_sample(uint64_t ticks, const char *name, const char *unit, double value)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (!lane)
        return;
    char label[ICCL_TRACE_NAME_MAX];
    snprintf(label, sizeof label, "%.78s\t%.15s", name, unit);
    unsigned slot = intern(lane, label);
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    end_event(lane, put(put(begin_timed(lane, ICCL_EVENT_SAMPLE, ticks), slot), bits));
}

void iccl_meter_swap(struct iccl_meter *other)
{
    struct iccl_lane_buffer *lane = own_lane();
    if (!lane)
        return;
    struct iccl_meter before = lane->meter;
    lane->meter = *other;
    *other = before;
}

void iccl_meter_merge(struct iccl_meter *sum, const struct iccl_meter *part)
{
    for (int phase = 0; phase < ICCL_PHASES; phase++)
        sum->ticks[phase] += part->ticks[phase];
    sum->wire += part->wire;
    sum->piece_bytes += part->piece_bytes;
    sum->timed_bytes += part->timed_bytes;
    if (part->algorithm)
        sum->algorithm = part->algorithm;
}

void iccl_meter_add(enum iccl_phase phase, uint64_t ticks)
{
    if (own)
        own->meter.ticks[phase] += ticks;
}

void iccl_meter_add_wire(size_t bytes)
{
    if (own)
        own->meter.wire += bytes;
}

void iccl_meter_name_algorithm(const char *name)
{
    if (own)
        own->meter.algorithm = name;
}

uint64_t iccl_meter_begin_piece(size_t bytes)
{
    if (bytes < LEAST_TIMED_BYTES || !own)
        return 0;
    own->meter.piece_bytes += bytes;
    return own->meter.pieces++ % TIMED_PIECE_EVERY ? 0 : iccl_ticks();
}

void iccl_meter_end_piece(uint64_t since, size_t bytes)
{
    own->meter.ticks[ICCL_PHASE_REDUCE] += iccl_ticks() - since;
    own->meter.timed_bytes += bytes;
}
