/*
 * Random programs. All ranks draw the same numbered steps: collectives and messages on three
 * communicators. Each rank then draws by itself in which order it posts its calls, how it groups
 * them and how it waits.
 *
 * Two rules keep a program free of deadlock. Calls that the API matches in order are posted in the
 * order of their steps. And a rank blocks on a step only when it has posted all its calls up to
 * that step, so the lowest step that has not ended can always end.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "tests/conformance/conformance.h"

enum { COMMS = 3, STEPS = 48, MOST_ITEMS = 2 * STEPS, LARGEST_GROUP = 4 };

/* A call of this rank. */
struct item {
    enum { COLLECTIVE, BARRIER, MESSAGE } kind;
    const struct rank *comm;
    int step;
    int bundle;          /* the group that it is in where all ranks must form the same ones */
    struct batch *batch; /* NULL until it is posted */
    union {
        struct call call;
        struct message message;
    };
};

/* Calls that are posted together. */
struct batch {
    enum { BLOCKING, WAIT, TEST, NOTIFY, OTHER_THREAD, WAYS } way;
    int last_step;
    bool collected;
    infinicclRequest_t request;
    infinicclResult_t result;
    sem_t notified;
    pthread_t waiter;
};

struct program {
    struct rank *self;
    uint64_t random; /* this rank's own */
    int reach;       /* how many calls a call may overtake */
    int item_count, batch_count;
    struct item items[MOST_ITEMS]; /* in the order of their steps */
    struct batch batches[MOST_ITEMS];
};

static int choose(struct program *program, int limit)
{
    return (int)(reference_random(&program->random) % limit);
}

/* Thresholds tend to be powers of two, so half of the sizes lie on one or just beside it. */
static size_t draw_bytes(struct rank *comm)
{
    int bits = draw(comm, 4) ? 14 : options.quick ? 20 : 22;
    if (draw(comm, 2))
        return draw_size(comm, bits) - 1;
    size_t power = (size_t)8 << draw(comm, bits - 2);
    return power + 8 * draw(comm, 3) - 8;
}

static struct item *add(struct program *program, const struct rank *comm, int step, int bundle)
{
    struct item *item = &program->items[program->item_count++];
    item->comm = comm;
    item->step = step;
    item->bundle = bundle;
    return item;
}

static void draw_collective(struct item *item, struct rank *comm)
{
    int collective = (int)draw(comm, COLLECTIVES + 1);
    item->kind = collective == COLLECTIVES ? BARRIER : COLLECTIVE;
    if (item->kind == BARRIER)
        return;
    /* Tests name seeds for the programs that they draw, so the choice of types must not grow. */
    call_describe_among(&item->call, comm, collective, draw_bytes(comm), infinicclNumTypes);
    item->call.count--; /* it rounds up, past the power of two and past 0 */
    call_prepare(&item->call);
}

/* One rank, or every rank, sends to the one that is `shift` further on. */
static void draw_messages(struct program *program, struct rank *comm, int step, int bundle)
{
    int shift = (int)draw(comm, comm->size), only = (int)draw(comm, 2 * comm->size);
    size_t bytes = draw_bytes(comm);
    uint64_t seed = draw(comm, UINT64_MAX);
    for (int sending = 0; sending < 2; sending++) {
        int peer = (comm->rank + (sending ? shift : comm->size - shift)) % comm->size;
        if (only < comm->size && only != (sending ? comm->rank : peer))
            continue;
        struct item *item = add(program, comm, step, bundle);
        item->kind = MESSAGE;
        item->message =
            (struct message){.self = comm, .sending = sending, .peer = peer, .number = step};
        message_prepare(&item->message, seed, bytes);
    }
}

static void draw_steps(struct program *program, struct rank *comms[COMMS])
{
    struct rank *self = program->self;
    for (int step = 0, bundle = 0; step < STEPS; step++) {
        struct rank *comm = comms[draw(self, COMMS)];
        bundle += (int)draw(self, 2);
        if (draw(self, 2))
            draw_collective(add(program, comm, step, bundle), comm);
        else
            draw_messages(program, comm, step, bundle);
    }
}

static bool must_keep_order(const struct item *a, const struct item *b)
{
    if (a->comm != b->comm || (a->kind == MESSAGE) != (b->kind == MESSAGE))
        return false;
    return a->kind != MESSAGE ||
           (a->message.sending == b->message.sending && a->message.peer == b->message.peer);
}

/* NULL once all are posted. */
static struct item *first_unposted(struct program *program)
{
    for (int i = 0; i < program->item_count; i++)
        if (!program->items[i].batch)
            return &program->items[i];
    return NULL;
}

static struct item *pick(struct program *program, struct item *first)
{
    struct item *wish = first + choose(program, program->reach + 1);
    if (wish >= program->items + program->item_count || wish->batch)
        return first;
    while (first->batch || !must_keep_order(first, wish))
        first++;
    return first;
}

/* A vendor's library needs the same groups in the same order on all ranks. */
static int fill(struct program *program, struct batch *batch, struct item *members[MOST_ITEMS])
{
    bool in_step = options.vendor_arithmetic;
    int count = 0, wanted = choose(program, 2) ? 1 : 1 + choose(program, LARGEST_GROUP);
    for (struct item *first; (first = first_unposted(program)); count++) {
        if (count && (in_step ? first->bundle != members[0]->bundle : count == wanted))
            break;
        struct item *item = members[count] = in_step ? first : pick(program, first);
        item->batch = batch;
        if (item->step > batch->last_step)
            batch->last_step = item->step;
    }
    return count;
}

static bool may_block_on(struct program *program, const struct batch *batch)
{
    const struct item *next = first_unposted(program);
    return !next || next->step > batch->last_step;
}

static void forget_layout(struct side *side)
{
    memset(side->counts, 0xff, sizeof side->counts);
    memset(side->offsets, 0xff, sizeof side->offsets);
}

static void start(struct item *item)
{
    if (item->kind == BARRIER) {
        MUST(item->comm, infinicclBarrier(item->comm->comm, NULL));
    } else if (item->kind == MESSAGE) {
        message_start(&item->message);
    } else {
        call_start(&item->call);
        forget_layout(&item->call.send);
        forget_layout(&item->call.recv);
    }
}

static void note_end(void *argument, infinicclResult_t result)
{
    struct batch *batch = argument;
    batch->result = result;
    sem_post(&batch->notified);
}

static void *wait_for(void *argument)
{
    struct batch *batch = argument;
    batch->result = infinicclRequestWait(batch->request);
    return NULL;
}

static void post_batch(struct program *program)
{
    const struct rank *self = program->self;
    struct batch *batch = &program->batches[program->batch_count++];
    struct item *members[MOST_ITEMS];
    int count = fill(program, batch, members);
    bool blocks = may_block_on(program, batch) && choose(program, 2);
    batch->way = blocks ? BLOCKING : WAIT + choose(program, WAYS - WAIT);
    bool grouped = !blocks || count > 1;

    if (grouped)
        MUST(self, infinicclGroupStart());
    for (int i = 0; i < count; i++)
        start(members[i]);
    if (grouped)
        MUST(self, blocks ? infinicclGroupEnd() : infinicclGroupEndAsync(&batch->request));

    sem_init(&batch->notified, 0, 0);
    if (batch->way == NOTIFY)
        MUST(self, infinicclRequestNotify(batch->request, note_end, batch));
    if (batch->way == OTHER_THREAD && pthread_create(&batch->waiter, NULL, wait_for, batch) != 0)
        give_up(self, "pthread_create", "failed");
}

/* Returns whether the batch has ended. */
static bool await(struct batch *batch, bool block)
{
    int done = block || batch->way == BLOCKING;
    if (batch->way == TEST) {
        do
            batch->result = infinicclRequestTest(batch->request, &done);
        while (block && !done && batch->result == infinicclSuccess && sched_yield() == 0);
        return done || batch->result != infinicclSuccess;
    }
    if (block && batch->way == WAIT)
        wait_for(batch);
    if (block && batch->way == NOTIFY)
        sem_wait(&batch->notified);
    if (block && batch->way == OTHER_THREAD)
        pthread_join(batch->waiter, NULL);
    return done;
}

/* Checks and frees the buffers of one batch, or for NULL all that are left. */
static void finish(struct program *program, const struct batch *batch)
{
    for (struct item *item = program->items; item < program->items + program->item_count; item++) {
        if (batch && item->batch != batch)
            continue;
        if (item->kind == COLLECTIVE)
            call_finish(&item->call);
        if (item->kind == MESSAGE)
            message_finish(&item->message);
    }
}

static void collect(struct program *program, struct batch *batch, bool block)
{
    if (batch->collected || !await(batch, block))
        return;
    batch->collected = true;
    check_success(program->self, batch->result, "a request");
    /* Reading device memory would wait for the stream, and so for later steps. */
    if (!program->self->device)
        finish(program, batch);
}

static void run(struct program *program)
{
    int patience = 2 << choose(program, 5);
    while (first_unposted(program)) {
        post_batch(program);
        for (int i = 0; i < program->batch_count; i++) {
            struct batch *batch = &program->batches[i];
            collect(program, batch, may_block_on(program, batch) && !choose(program, patience));
        }
    }
    for (int i = program->batch_count; i-- > 0;)
        collect(program, &program->batches[i], true);
    finish(program, NULL);
    for (int i = 0; i < program->batch_count; i++) {
        if (sem_trywait(&program->batches[i].notified) == 0)
            fail(program->self, "a callback ran twice");
        sem_destroy(&program->batches[i].notified);
    }
}

void test_random_program(struct rank *self, int variant)
{
    (void)variant;
    struct rank reversed = split(self, 0, -self->rank), half = split(self, self->rank % 2, 0);
    for (int i = 0; i < (options.quick ? 6 : 24); i++) {
        struct program *program = allocate(self, sizeof *program);
        program->self = self;
        program->random = mix(draw(self, UINT64_MAX), self->rank);
        program->reach = 1 << choose(program, 6);
        draw_steps(program, (struct rank *[COMMS]){self, &reversed, &half});
        run(program);
        free(program);
    }
    MUST(self, infinicclCommDestroy(half.comm));
    MUST(self, infinicclCommDestroy(reversed.comm));
}
