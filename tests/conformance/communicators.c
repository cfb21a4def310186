/* Queries, CommSplit, and communicators side by side. */
#include <pthread.h>

#include "tests/conformance/conformance.h"

struct rank split(struct rank *parent, int color, int key)
{
    struct rank child = *parent;
    child.random = mix(draw(parent, UINT64_MAX), color);
    MUST(parent, infinicclCommSplit(parent->comm, color, key, &child.comm));
    if ((child.comm == NULL) != (color < 0))
        give_up(parent, "CommSplit", "must give NULL for a negative color, and only then");
    if (child.comm) {
        MUST(&child, infinicclCommUserRank(child.comm, &child.rank));
        MUST(&child, infinicclCommCount(child.comm, &child.size));
    }
    return child;
}

void exercise(struct rank *self)
{
    static const enum collective collectives[] = {ALL_REDUCE, ALL_TO_ALL, BROADCAST};
    struct call call;
    for (size_t i = 0; i < LENGTH(collectives); i++) {
        call_describe_any(&call, self, collectives[i], draw_size(self, 18));
        call_run(&call);
    }
}

void test_queries(struct rank *self, int variant)
{
    (void)variant;
    int rank = -1, size = -1, device = INT32_MIN, version = -1;
    infinicclResult_t error = infinicclInternalError;
    MUST(self, infinicclCommUserRank(self->comm, &rank));
    MUST(self, infinicclCommCount(self->comm, &size));
    MUST(self, infinicclCommDevice(self->comm, &device));
    MUST(self, infinicclCommGetAsyncError(self->comm, &error));
    MUST(self, infinicclGetVersion(&version));
    EXPECT(self, rank, self->rank);
    EXPECT(self, size, self->size);
    EXPECT(self, device != INT32_MIN, true);
    EXPECT(self, error, infinicclSuccess);
    EXPECT(self, version, INFINICCL_VERSION_CODE);
}

enum { HALVES_REVERSED, TIED_KEYS, SOME_LEFT_OUT, ALL_LEFT_OUT, EACH_ALONE, SCHEMES };

static int color_of(int scheme, int rank)
{
    const int colors[SCHEMES] = {rank % 2, INT32_MAX, rank % 3 == 1 ? -7 : 0, -1, rank};
    return colors[scheme];
}

static int key_of(int scheme, int rank)
{
    if (scheme == TIED_KEYS)
        return rank % 2 ? INT32_MIN : INT32_MAX;
    return scheme == HALVES_REVERSED ? -rank : 0;
}

static void check_place(const struct rank *parent, const struct rank *child, int scheme)
{
    int rank = 0, size = 0, key = key_of(scheme, parent->rank);
    for (int other = 0; other < parent->size; other++) {
        if (color_of(scheme, other) != color_of(scheme, parent->rank))
            continue;
        size++;
        int other_key = key_of(scheme, other);
        rank += other_key < key || (other_key == key && other < parent->rank);
    }
    EXPECT(parent, child->rank, rank);
    EXPECT(parent, child->size, size);
}

void test_split(struct rank *self, int variant)
{
    (void)variant;
    for (int scheme = 0; scheme < SCHEMES; scheme++) {
        struct rank child = split(self, color_of(scheme, self->rank), key_of(scheme, self->rank));
        exercise(self);
        if (!child.comm)
            continue;
        check_place(self, &child, scheme);
        exercise(&child);
        /* A communicator outlives the one that it came from. */
        struct rank grandchild =
            scheme == TIED_KEYS ? split(&child, child.rank / 3, 0) : (struct rank){0};
        MUST(self, infinicclCommDestroy(child.comm));
        if (grandchild.comm) {
            exercise(&grandchild);
            MUST(self, infinicclCommDestroy(grandchild.comm));
        }
    }
}

static void *exercise_often(void *self)
{
    for (int i = 0; i < (options.quick ? 3 : 20); i++)
        exercise(self);
    return NULL;
}

/* The second thread has no device of its own, so it uses host memory. */
void test_concurrent(struct rank *self, int variant)
{
    (void)variant;
    struct rank other = split(self, 0, -self->rank);
    other.device = false;
    pthread_t thread;
    if (pthread_create(&thread, NULL, exercise_often, &other) != 0)
        give_up(self, "pthread_create", "failed");
    exercise_often(self);
    pthread_join(thread, NULL);
    MUST(self, infinicclCommDestroy(other.comm));
}
