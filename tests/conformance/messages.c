/* Send and Recv, alone and in groups. */
#include <stdlib.h>

#include "tests/conformance/conformance.h"

/* Messages whose buffers wait to be checked. */
struct mailbag {
    struct rank *self;
    uint64_t seed;
    int count, capacity;
    struct message *messages;
};

static struct mailbag open_bag(struct rank *self, int capacity)
{
    return (struct mailbag){.self = self,
                            .seed = draw(self, UINT64_MAX),
                            .capacity = capacity,
                            .messages = allocate(self, capacity * sizeof(struct message))};
}

static void post(struct mailbag *bag, bool sending, int peer, int number, size_t bytes)
{
    if (bag->count == bag->capacity)
        give_up(bag->self, "the case", "posts more messages than it made room for");
    struct message *message = &bag->messages[bag->count++];
    *message =
        (struct message){.self = bag->self, .sending = sending, .peer = peer, .number = number};
    message_prepare(message, bag->seed, bytes);
    message_start(message);
}

static void post_send(struct mailbag *bag, int peer, int number, size_t bytes)
{
    post(bag, true, peer, number, bytes);
}

static void post_recv(struct mailbag *bag, int peer, int number, size_t bytes)
{
    post(bag, false, peer, number, bytes);
}

static void empty_bag(struct mailbag *bag)
{
    for (int i = 0; i < bag->count; i++)
        message_finish(&bag->messages[i]);
    bag->count = 0;
}

static void close_bag(struct mailbag *bag)
{
    empty_bag(bag);
    free(bag->messages);
}

static int next(const struct rank *self)
{
    return (self->rank + 1) % self->size;
}

static int previous(const struct rank *self)
{
    return (self->rank + self->size - 1) % self->size;
}

static size_t large_size(void)
{
    return options.quick ? MIB : 5 * MIB;
}

/* Small messages must not overtake large ones. Each rank in turn sends to the next. */
void test_send_order(struct rank *self, int variant)
{
    (void)variant;
    enum { MESSAGES = 32 };
    size_t sizes[MESSAGES] = {large_size() + 24, 8, 0, 4 * KIB, 4 * KIB + 8};
    for (int i = 5; i < MESSAGES; i++)
        sizes[i] = draw_size(self, options.quick ? 16 : 20);
    struct mailbag bag = open_bag(self, 2 * MESSAGES);
    for (int source = 0; source < self->size && self->size > 1; source++) {
        for (int i = 0; i < MESSAGES; i++) {
            if (source == self->rank)
                post_send(&bag, next(self), i, sizes[i]);
            else if (source == previous(self))
                post_recv(&bag, source, i, sizes[i]);
        }
    }
    close_bag(&bag);
}

/* Collectives separate all Sends from their Recvs, and the send buffers are gone by then. */
void test_send_early(struct rank *self, int variant)
{
    (void)variant;
    enum { MESSAGES = 300 };
    struct mailbag bag = open_bag(self, MESSAGES + self->size);
    for (int i = 0; i < MESSAGES; i++)
        post_send(&bag, next(self), i, i % 3 ? 4 * KIB : (size_t)i);
    for (int peer = 0; peer < self->size; peer++)
        post_send(&bag, peer, MESSAGES, 4 * KIB);
    empty_bag(&bag);
    exercise(self);
    for (int i = 0; i < MESSAGES; i++)
        post_recv(&bag, previous(self), i, i % 3 ? 4 * KIB : (size_t)i);
    for (int peer = self->size - 1; peer >= 0; peer--)
        post_recv(&bag, peer, MESSAGES, 4 * KIB);
    close_bag(&bag);
}

void test_send_self(struct rank *self, int variant)
{
    (void)variant;
    const size_t sizes[] = {0, 8, 4 * KIB, 40 * KIB, large_size() / 4};
    const int early = 3, all = LENGTH(sizes);
    struct mailbag bag = open_bag(self, 2 * all);
    for (int i = 0; i < early; i++)
        post_send(&bag, self->rank, i, sizes[i]);
    for (int i = 0; i < early; i++)
        post_recv(&bag, self->rank, i, sizes[i]);
    empty_bag(&bag);

    for (int send_first = 0; send_first < 2; send_first++) {
        MUST(self, infinicclGroupStart());
        for (int i = 0; i < 2 * all; i++)
            post(&bag, (i < all) == send_first, self->rank, all * (1 + send_first) + i % all,
                 sizes[i % all]);
        MUST(self, infinicclGroupEnd());
        empty_bag(&bag);
    }
    close_bag(&bag);
}

/* Every rank sends first, or every rank receives first: outside a group, either would block. */
void test_group_ring(struct rank *self, int variant)
{
    (void)variant;
    struct mailbag bag = open_bag(self, 2);
    int number = 0;
    for (size_t bytes = large_size(); bytes; bytes /= 3, number++) {
        MUST(self, infinicclGroupStart());
        if (number % 2)
            post_recv(&bag, previous(self), number, bytes);
        post_send(&bag, next(self), number, bytes);
        if (number % 2 == 0)
            post_recv(&bag, previous(self), number, bytes);
        MUST(self, infinicclGroupEnd());
        empty_bag(&bag);
    }
    close_bag(&bag);
}

static size_t pair_size(const struct mailbag *bag, int source, int target, int number)
{
    uint64_t bits = mix(bag->seed + number, source * MOST_RANKS + target);
    return bits % (bits >> 63 ? large_size() / bag->self->size : 8 * KIB);
}

/* Several messages for each pair, and each rank takes its peers in an order of its own. */
void test_group_all_to_all(struct rank *self, int variant)
{
    (void)variant;
    enum { EACH = 3 };
    struct mailbag bag = open_bag(self, 2 * EACH * self->size);
    MUST(self, infinicclGroupStart());
    for (int phase = 0; phase < 2; phase++) {
        for (int i = 0; i < EACH * self->size; i++) {
            int peer = (int)((mix(bag.seed, self->rank) % self->size + i / EACH) % self->size);
            if (phase == self->rank % 2)
                post_send(&bag, peer, i % EACH, pair_size(&bag, self->rank, peer, i % EACH));
            else
                post_recv(&bag, peer, i % EACH, pair_size(&bag, peer, self->rank, i % EACH));
        }
    }
    MUST(self, infinicclGroupEnd());
    close_bag(&bag);
}

/* If an inner GroupEnd ran its calls, every rank would wait there in its Recv. */
void test_group_nested(struct rank *self, int variant)
{
    (void)variant;
    struct mailbag bag = open_bag(self, 2);
    MUST(self, infinicclGroupStart());
    MUST(self, infinicclGroupEnd());

    MUST(self, infinicclGroupStart());
    MUST(self, infinicclGroupStart());
    post_recv(&bag, previous(self), 0, 100 * KIB);
    MUST(self, infinicclGroupEnd());
    MUST(self, infinicclGroupStart());
    MUST(self, infinicclGroupStart());
    post_send(&bag, next(self), 0, 100 * KIB);
    MUST(self, infinicclGroupEnd());
    MUST(self, infinicclGroupEnd());
    MUST(self, infinicclGroupEnd());
    close_bag(&bag);
}

/* Every collective in one group, between the two halves of a ring on each communicator. */
void test_group_mixed(struct rank *self, int communicators)
{
    struct rank reversed = communicators == 2 ? split(self, 0, -self->rank) : (struct rank){0};
    struct rank *ranks[] = {self, communicators == 2 ? &reversed : self};
    struct call *calls = allocate(self, COLLECTIVES * sizeof *calls);
    for (int round = 0; round < (options.quick ? 1 : 4); round++) {
        struct mailbag bags[] = {open_bag(ranks[0], 2), open_bag(ranks[1], 2)};
        size_t bytes = round % 2 ? 64 : 300 * KIB;
        MUST(self, infinicclGroupStart());
        for (int i = 0; i < 2; i++)
            post_recv(&bags[i], previous(ranks[i]), 0, bytes);
        for (int i = 0; i < COLLECTIVES; i++) {
            call_describe_any(&calls[i], ranks[draw(self, 2)], i, draw_size(self, 19));
            call_prepare(&calls[i]);
            call_start(&calls[i]);
        }
        MUST(self, infinicclBarrier(ranks[round % 2]->comm, NULL));
        for (int i = 0; i < 2; i++)
            post_send(&bags[i], next(ranks[i]), 0, bytes);
        MUST(self, infinicclGroupEnd());
        for (int i = 0; i < COLLECTIVES; i++)
            call_finish(&calls[i]);
        for (int i = 0; i < 2; i++)
            close_bag(&bags[i]);
    }
    free(calls);
    if (reversed.comm)
        MUST(self, infinicclCommDestroy(reversed.comm));
}
