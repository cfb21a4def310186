/*
 * The conformance suite uses the public API alone. Every rank runs the same cases, and works out by
 * itself what every other rank sends, so that no check relies on the library that it checks.
 */
#ifndef ICCL_TESTS_CONFORMANCE_H
#define ICCL_TESTS_CONFORMANCE_H

#include "tests/reference/reference.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum { MOST_RANKS = 256, MOST_CASES = 64 };
enum memory { MEMORY_HOST, MEMORY_DEVICE, MEMORY_MIXED };

struct options {
    int threads, processes;  /* both 0 under a launcher */
    int node_of[MOST_RANKS]; /* if node_count is not 0 */
    int node_count;
    int cpus; /* that the ranks pretend to be bound to, or 0 */
    enum memory memory;
    bool quick, vendor_arithmetic, verbose;
    uint64_t seed;
    bool selected[MOST_CASES];
};

extern struct options options;

/* One rank's view of one communicator. */
struct rank {
    infinicclComm_t comm;
    int rank, size;
    int job_rank;
    int test;               /* index of the running case */
    bool device;            /* whether its buffers come from MemAlloc */
    bool vendor_arithmetic; /* whether the reducing may be a vendor's */
    uint64_t random;        /* in step on all ranks of the communicator */
};

struct test {
    const char *name;
    void (*run)(struct rank *self, int variant);
    int variant;
    bool opt_in;
};

extern const struct test tests[];
extern const int test_count;

/* launch.c: starts the ranks, runs the selected cases, and returns the exit status. */
int launch(void);

/* report.c: outcomes, in memory that forked ranks share. */
void report_open(void);
void report_start(const struct rank *self);
/* Collective. Tells every rank whether the case failed on any. */
void report_finish(struct rank *self);
/* Fails the case that a rank was in, or was about to start, when its process ended. */
void report_lost(int job_rank, int wait_status);
/* Returns the exit status. */
int report_close(bool print);

/* The case fails and goes on, so the ranks stay in step. */
void fail(const struct rank *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* For when the ranks cannot stay in step: ends this process. */
_Noreturn void give_up(const struct rank *self, const char *what, const char *why);
void check_success(const struct rank *self, infinicclResult_t result, const char *what);
void check_equal(const struct rank *self, long long got, long long expected, const char *what);

#define MUST(self, call) check_success(self, call, #call)
#define EXPECT(self, got, expected) check_equal(self, got, expected, #got)

/* Zeroed, and never NULL. */
void *allocate(const struct rank *self, size_t bytes);

static inline uint64_t draw(struct rank *self, uint64_t limit)
{
    return reference_random(&self->random) % limit;
}

/* The 8-bit floats have our arithmetic on every backend. */
static inline bool vendor_may_reduce(const struct rank *self, infinicclDataType_t type)
{
    return self->vendor_arithmetic && !reference_types[type].saturation;
}

/* Below 2^bits, and as likely to lie in one octave as in another. */
static inline size_t draw_size(struct rank *self, int bits)
{
    size_t octave = (size_t)1 << draw(self, bits);
    return octave + draw(self, octave);
}

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    a = reference_random(&a) + b;
    return reference_random(&a);
}

/* buffer.c: an array between guard bytes, and a host image of what all those bytes should be. */
struct buffer {
    const struct rank *owner;
    infinicclDataType_t type;
    char *data; /* for the library only */
    char *allocation, *image;
    size_t start, bytes; /* of the array in the allocation; of the allocation */
};

/* Data repeats with this prime period, so that large arrays are quick to make and to check. */
enum { PERIOD = 251 };

/* Elements may differ from the image by this much. */
struct tolerance {
    bool any_nan;   /* one NaN is as good as another */
    uint64_t units; /* in the last place */
};

void *memory_allocate(const struct rank *self, size_t bytes);
void memory_free(const struct rank *self, void *memory);
void memory_copy(const struct rank *self, void *dst, const void *src, size_t bytes);

/* The array lies `skew` bytes past an aligned address. */
void buffer_create(struct buffer *buffer, const struct rank *owner, infinicclDataType_t type,
                   size_t count, size_t skew);
/* Repeats `pattern` in the image. Only its first `count` values are read. */
void buffer_paint(struct buffer *buffer, size_t offset, size_t count,
                  const uint64_t pattern[PERIOD]);
void buffer_upload(struct buffer *buffer);
/* Waits for the stream, compares with the image, and frees. A zeroed buffer passes. */
void buffer_finish(struct buffer *buffer, struct tolerance tolerance, const char *what);

/* call.c: one collective call, from its inputs to its verdict. */
enum collective {
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_V,
    BROADCAST,
    BCAST,
    ALL_GATHER,
    ALL_GATHER_V,
    GATHER,
    GATHER_V,
    SCATTER,
    SCATTER_V,
    ALL_TO_ALL,
    ALL_TO_ALL_V,
    COLLECTIVES
};

struct shape {
    const char *name;
    bool reduces, variable;
    bool send_split, recv_split;    /* the buffer has a block for each rank */
    bool root_sends, root_receives; /* and no other rank does */
};

extern const struct shape shapes[COLLECTIVES];

enum placement { OUT_OF_PLACE, IN_PLACE, ONE_IN_PLACE, PLACEMENTS };

struct call;
/* The bits of element `index` (below PERIOD) of a block that `source` sends. */
typedef uint64_t input_function(const struct call *call, int source, int block, size_t index);

struct side {
    struct buffer buffer;
    char *pointer;
    size_t counts[MOST_RANKS], offsets[MOST_RANKS], extent;
};

struct call {
    /* The same on every rank. call_describe draws what it is not given; a case may change any. */
    enum collective collective;
    infinicclDataType_t type;
    infinicclRedOp_t op;
    size_t count; /* the blocks of a V call have up to twice as many, unless `even` */
    int root;
    enum placement placement;
    bool null_unused; /* buffers that a rank does not need are NULL */
    bool packed;      /* NULL offsets; otherwise blocks have gaps, and may be in reverse */
    bool even;
    size_t skew;
    uint64_t seed;
    input_function *input;
    const void *context; /* for `input` */
    struct tolerance tolerance;

    const struct rank *self;
    bool in_place;
    struct side send, recv;
};

void call_describe(struct call *call, struct rank *self, enum collective collective,
                   infinicclDataType_t type, infinicclRedOp_t op, size_t count);
/* Fill the buffers; make the call, which a group may queue; check and free. Or all three. */
void call_prepare(struct call *call);
void call_start(struct call *call);
void call_finish(struct call *call);
void call_run(struct call *call);
/* Only the API call, with the pointers and counts as they stand. */
infinicclResult_t call_invoke(const struct call *call);
/* One call of any type and op, with about `bytes` in its larger buffer. */
void call_describe_any(struct call *call, struct rank *self, enum collective collective,
                       size_t bytes);
/* The same, with one of the first `types` of reference_type_at. */
void call_describe_among(struct call *call, struct rank *self, enum collective collective,
                         size_t bytes, int types);

/* message.c: one end of a Send and its Recv, in the same three steps. */
struct message {
    const struct rank *self;
    bool sending;
    int peer, number;

    size_t count;
    struct buffer buffer;
};

/* Both ends derive the type and the contents from the seed, their ranks and the number. */
void message_prepare(struct message *message, uint64_t seed, size_t bytes);
void message_start(const struct message *message);
void message_finish(struct message *message);

/* inputs.c */
/* Values whose reduction is the same in any order. */
input_function exact_input;
/* Positive floats that use their whole mantissa, so that order and rounding show. */
input_function inexact_input;

/* The cases. */
void test_grid(struct rank *self, int collective);
void test_roots(struct rank *self, int variant);
void test_repeats(struct rank *self, int variant);
void test_sizes(struct rank *self, int variant);
void test_back_to_back(struct rank *self, int variant);
void test_barrier(struct rank *self, int variant);
void test_known_values(struct rank *self, int variant);
void test_nan(struct rank *self, int variant);
void test_float8(struct rank *self, int variant);
void test_same_bits(struct rank *self, int variant);
void test_deterministic(struct rank *self, int variant);
enum { LOSSY_BOUNDED, LOSSY_QUANTISED, LOSSY_LAUNCHED };
void test_lossy(struct rank *self, int variant);
void test_huge(struct rank *self, int variant);
void test_send_order(struct rank *self, int variant);
void test_send_early(struct rank *self, int variant);
void test_send_self(struct rank *self, int variant);
void test_group_ring(struct rank *self, int variant);
void test_group_all_to_all(struct rank *self, int variant);
void test_group_nested(struct rank *self, int variant);
void test_group_mixed(struct rank *self, int communicators);
void test_random_program(struct rank *self, int variant);
void test_queries(struct rank *self, int variant);
void test_split(struct rank *self, int variant);
void test_concurrent(struct rank *self, int variant);
void test_invalid_arguments(struct rank *self, int variant);

/* communicators.c: collective. A negative color gets a rank whose `comm` is NULL. */
struct rank split(struct rank *parent, int color, int key);
/* Collective: a few calls show that a communicator works. */
void exercise(struct rank *self);

#endif
