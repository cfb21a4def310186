#include "backends/native/shm/copy_tuner.h"

#include <math.h>
#include <string.h>

#include "common/util/log.h"

/* The program would rather find a smaller output in the cache. */
#define STREAM_FROM (8 * ICCL_MIB)
#define SETTLES_FROM ICCL_MIB
/* Nothing of a larger call is still cached at the next, so its trials need no warm-up. */
#define COLD_FROM (32 * ICCL_MIB)
/* In calls, for each call's time that a trial has lost: before the next trial, and its own next. */
#define PAUSE_FOR_LOSS 8
#define REST_FOR_LOSS 200
#define RING_BYTES (ICCL_RING_CELLS_MAX * ICCL_PIECE_BYTES)
#define SHORTEST_REST 32
#define LONGEST_REST 4096
#define MARGIN 0.97f /* by which a method must win, or noise would decide */

/* In the order of their first trials. The first holds until it is beaten. */
static const struct iccl_copy_method methods[ICCL_COPY_METHODS] = {
    {ICCL_RING_UNTUNED, false},    {ICCL_RING_CMA, true},  {ICCL_RING_NONTEMPORAL, true},
    {ICCL_RING_CACHED, true},      {ICCL_RING_CMA, false}, {ICCL_RING_CACHED, false},
    {ICCL_RING_NONTEMPORAL, false}};

/* The `length` calls that end with number `last` use method `tried`, and others the `best`. */
struct announcement {
    uint32_t last;
    uint8_t length, tried, best;
    bool is_open; /* the first rank has yet to read the trial's reports */
};

_Static_assert(sizeof(struct announcement) == sizeof(uint64_t), "it is read in one piece");

static bool is_candidate(const struct iccl_copy_tuner *tuner, const struct iccl_copy_call *call,
                         int method)
{
    /* With CMA a sender waits for its readers, which one that defers need not while it has room. */
    const size_t cma_from = call->defers ? RING_BYTES + 1 : ICCL_SINGLE_COPY_FROM;
    return (!methods[method].streams || call->output >= STREAM_FROM) &&
           (methods[method].mode != ICCL_RING_CMA || (tuner->may_cma && call->bytes >= cma_from));
}

/* How many calls another rank may have begun before it sees what is announced now. */
static uint32_t lead(const struct iccl_copy_call *call)
{
    return 1 + (call->defers ? iccl_min(ICCL_RING_CELLS_MAX, RING_BYTES / call->bytes) : 0);
}

/* Only the last call is timed. Those before it leave the caches as the method would. */
static uint8_t trial_length(const struct iccl_copy_class *class, const struct iccl_copy_call *call,
                            int best, int method)
{
    if (call->output >= COLD_FROM)
        return 1;
    if (methods[method].mode == ICCL_RING_CACHED) /* its slots have to come round */
        return 2 + iccl_min(ICCL_SHORTEST_ROUND / call->bytes, 4);
    /* An input that stays as it is takes many calls to settle in its readers' last cache. */
    if (methods[method].mode == ICCL_RING_CMA && method != best && call->output >= SETTLES_FROM &&
        class->costs[method] > 0 && class->costs[method] < 2 * class->costs[best])
        return 16;
    return methods[method].mode == ICCL_RING_NONTEMPORAL ? 2 : 3;
}

/* The time that a trial of the method loses, in calls of the best. */
static float loss_of(const struct iccl_copy_class *class, const struct iccl_copy_call *call,
                     int best, int method)
{
    const float share = class->costs[method] / class->costs[best] - 1;
    return fmaxf(share, 0) * (float)trial_length(class, call, best, method);
}

static void rest(struct iccl_copy_class *class, const struct iccl_copy_call *call,
                 const struct announcement *news, int method)
{
    const float calls = loss_of(class, call, news->best, method) * REST_FOR_LOSS;
    /* A recent loss may be due to cold buffers or a busy moment, so the rests grow step by step. */
    const size_t beaten_for = news->last - class->beaten_at[method];
    const float most = (float)iccl_min(3 * beaten_for, LONGEST_REST);
    class->due[method] = news->last + (uint32_t)fmaxf(fminf(calls, most), SHORTEST_REST);
}

static void log_first_trial(const struct iccl_copy_call *call, int method, float cost)
{
    static const char *const modes[] = {"the default way", "cached stores", "non-temporal stores",
                                        "process_vm_readv"};
    iccl_log(ICCL_LOG_DEBUG, "%s of %zu bytes takes %.1f us by %s%s", iccl_kind_names[call->kind],
             call->bytes, (double)cost * (double)call->bytes / 1e3, modes[methods[method].mode],
             methods[method].streams ? ", with the output written past the cache" : "");
}

static void conclude(const struct iccl_copy_tuner *tuner, struct iccl_copy_class *class,
                     const struct iccl_copy_call *call, struct announcement *news)
{
    const int tried = news->tried, before = news->best;
    /* What ranks do while another is late is free, unless it is their CPU that it waits for. */
    const uint64_t began = tuner->oversubscribed ? ~class->first_began : class->began;
    const float cost = (float)(class->ended - began + 1) / (float)class->timed_bytes;
    if (class->costs[tried] <= 0)
        log_first_trial(call, tried, cost);
    /* One call may have been interrupted, so the best keeps the better of its latest two. */
    class->costs[tried] = tried == before && class->latest > 0 ? fminf(class->latest, cost) : cost;
    float least = class->costs[before] > 0 ? MARGIN * class->costs[before] : INFINITY;
    for (int i = 0; i < ICCL_COPY_METHODS; i++) {
        if (class->costs[i] > 0 && class->costs[i] < least) {
            least = class->costs[i];
            news->best = i;
        }
    }
    if (news->best == tried)
        class->latest = cost;
    rest(class, call, news, tried);
    class->quiet_until =
        news->last +
        (uint32_t)fminf(loss_of(class, call, news->best, tried) * PAUSE_FOR_LOSS, SHORTEST_REST);
    if (news->best == before)
        return;
    class->beaten_at[before] = news->last;
    rest(class, call, news, before);
    /* It has won by an old result, because the one before has become slower. */
    if (news->best != tried) {
        class->latest = 0;
        class->due[news->best] = news->last;
    }
}

/* The method that has been due for longest, or -1. */
static int find_due(const struct iccl_copy_tuner *tuner, const struct iccl_copy_class *class,
                    const struct iccl_copy_call *call, uint32_t number)
{
    int found = -1;
    for (int i = 0; i < ICCL_COPY_METHODS; i++)
        if (!iccl_sequence_before(number, class->due[i]) && is_candidate(tuner, call, i) &&
            (found < 0 || iccl_sequence_before(class->due[i], class->due[found])))
            found = i;
    return found;
}

static void decide(const struct iccl_copy_tuner *tuner, struct iccl_copy_class *class,
                   const struct iccl_copy_call *call, uint32_t number, struct announcement *news)
{
    const int32_t since = (int32_t)(number - news->last);
    if (news->is_open) {
        if (!since)
            class->timed_bytes = call->bytes;
        if (since <= 0)
            return;
        if (class->reports == tuner->ranks)
            conclude(tuner, class, call, news);
        else if (since > (int32_t)lead(call) + 1)
            class->due[news->tried] = number + LONGEST_REST / 16;
        else
            return;
    }
    const int due = iccl_sequence_before(number, class->quiet_until)
                        ? -1
                        : find_due(tuner, class, call, number);
    if (due < 0 && !news->is_open)
        return;
    if ((news->is_open = due >= 0)) {
        class->reports = 0;
        class->first_began = 0;
        news->tried = due;
        news->length = trial_length(class, call, news->best, due);
        news->last = number + lead(call) + news->length - 1;
    } else {
        news->length = 0;
    }
    uint64_t word;
    memcpy(&word, news, sizeof word);
    atomic_store_explicit(&class->announcement, word, memory_order_release);
}

struct iccl_copy_method iccl_copy_tuner_begin(struct iccl_copy_tuner *tuner,
                                              const struct iccl_copy_call *call)
{
    const int size = __builtin_clzl(ICCL_NONTEMPORAL_FROM) - __builtin_clzl(call->bytes);
    const size_t index = (size_t)(call->kind - ICCL_ALL_REDUCE) * ICCL_COPY_SIZES +
                         iccl_min(size, ICCL_COPY_SIZES - 1);
    struct iccl_copy_class *class = &tuner->classes[index];
    const uint32_t number = tuner->calls[index]++;
    const uint64_t word = atomic_load_explicit(&class->announcement, memory_order_acquire);
    struct announcement news;
    memcpy(&news, &word, sizeof news);
    if (tuner->decides)
        decide(tuner, class, call, number, &news);
    const bool is_trial = news.last - number < news.length;
    tuner->timed = is_trial && number == news.last ? class : NULL;
    return methods[is_trial ? news.tried : news.best];
}

static void raise_to(_Atomic uint64_t *latest, uint64_t time)
{
    for (uint64_t seen = *latest; seen < time;)
        if (atomic_compare_exchange_weak(latest, &seen, time))
            break;
}

void iccl_copy_tuner_report(struct iccl_copy_tuner *tuner, uint64_t began, uint64_t ended)
{
    raise_to(&tuner->timed->ended, ended);
    raise_to(&tuner->timed->began, began);
    raise_to(&tuner->timed->first_began, ~began);
    tuner->timed->reports++;
    tuner->timed = NULL;
}
