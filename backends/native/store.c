#include "backends/native/store.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/net/mailbox.h"
#include "backends/native/shm/journal.h"

#define FATE_INTERVAL (10 * ICCL_MILLISECOND) /* as a look takes system calls for each rank */
/* A partner is asked again after a share of the topic's age. */
#define ASK_SHARE 8
#define SHORTEST_ASK_INTERVAL (20 * ICCL_MILLISECOND)
#define LONGEST_ASK_INTERVAL ICCL_SECOND

enum { IS_QUESTION = 1, HAS_VALUE = 2, LACKS_COMM = 4 };

/* A piece of the sender's value follows. Each question is answered with the receiver's own. */
struct store_message {
    uint64_t key, comm;
    uint32_t bytes, offset; /* of the value, and of the piece in it */
    uint64_t flags;
};

#define PIECE_BYTES (ICCL_MAILBOX_MESSAGE_MAX - sizeof(struct store_message))

/* A rank's latest message about a key, until the topic takes it. */
struct store_arrival {
    struct store_arrival *next;
    int source;
    struct store_message message; /* `offset` is how much has come */
    _Alignas(16) char value[];
};

struct store_partner {
    uint64_t seen;                 /* in its journal, if it is on this node */
    struct store_arrival *arrival; /* otherwise, what holds its value */
    uint64_t asked_at;
    unsigned sent_version;
    bool has_answered;
};

struct store_topic {
    struct iccl_topic topic;
    struct store_topic *next;
    struct iccl_store *store;
    const struct iccl_team *team;
    uint64_t key, opened_at, next_fates;
    unsigned version;
    struct store_partner *partners;
    int *rank_of; /* by world rank; -1 outside the team */
};

struct iccl_store {
    struct iccl_mailbox mailbox; /* its network is NULL on one node */
    pthread_mutex_t *lock, own_lock;
    const struct iccl_neighbours *neighbours;
    struct iccl_journal journal;
    struct iccl_journal_head **heads; /* by world rank; NULL on other nodes */
    bool *has_closed;                 /* likewise, for those */
    struct store_topic *topics;
    struct store_arrival *arrivals;
};

static struct iccl_blob own_value(const struct iccl_store *store, uint64_t key)
{
    struct iccl_blob value = {0};
    iccl_journal_find(store->journal.shm, store->journal.head, key, &(uint64_t){0}, &value);
    return value;
}

static void send_value(struct iccl_store *store, int rank, struct store_message message,
                       struct iccl_blob value)
{
    message.flags |= value.data ? HAS_VALUE : 0;
    message.bytes = value.bytes;
    do {
        const size_t piece = iccl_min(value.bytes - message.offset, PIECE_BYTES);
        iccl_mailbox_send(
            &store->mailbox, rank, (struct iccl_blob){&message, sizeof message},
            (struct iccl_blob){piece ? (const char *)value.data + message.offset : NULL, piece});
        message.offset += piece;
    } while (message.offset < value.bytes);
}

static bool is_open(const struct iccl_store *store, uint64_t key)
{
    const struct store_topic *topic = store->topics;
    while (topic && topic->key != key)
        topic = topic->next;
    return topic;
}

/* A piece that does not fit is dropped, and the value comes again with the next question. */
static void keep_piece(struct iccl_store *store, int source, const struct store_message *message,
                       struct iccl_blob piece)
{
    struct store_arrival **link = &store->arrivals, *arrival;
    while ((arrival = *link) && (arrival->source != source || arrival->message.key != message->key))
        link = &arrival->next;
    if (!message->offset) {
        struct store_arrival *fresh = malloc(sizeof *fresh + message->bytes);
        if (!fresh)
            return;
        *fresh = (struct store_arrival){arrival ? arrival->next : NULL, source, *message};
        free(arrival);
        *link = arrival = fresh;
    }
    if (!arrival || arrival->message.offset != message->offset ||
        arrival->message.bytes != message->bytes)
        return;
    memcpy(arrival->value + message->offset, piece.data, piece.bytes);
    arrival->message.offset += piece.bytes;
}

static void receive(struct iccl_mailbox *mailbox, int source, struct iccl_blob blob)
{
    struct iccl_store *store = (struct iccl_store *)mailbox;
    struct store_message message;
    store->has_closed[source] |= !blob.bytes;
    if (blob.bytes < sizeof message)
        return;
    memcpy(&message, blob.data, sizeof message);
    const struct iccl_blob piece = {(const char *)blob.data + sizeof message,
                                    blob.bytes - sizeof message};
    if (message.bytes > ICCL_JOURNAL_VALUE_MAX || message.offset + piece.bytes > message.bytes)
        return;
    const struct iccl_blob own = own_value(store, message.key);
    if (is_open(store, message.key) || (!own.data && message.flags & HAS_VALUE))
        keep_piece(store, source, &message, piece);
    if (message.flags & IS_QUESTION && message.offset + piece.bytes == message.bytes) {
        const bool has_comm = iccl_journal_has_comm(store->journal.head, message.comm);
        send_value(
            store, source,
            (struct store_message){message.key, message.comm, .flags = has_comm ? 0 : LACKS_COMM},
            own);
    }
}

infinicclResult_t iccl_store_open(const struct iccl_team *team,
                                  const struct iccl_store_setup *setup, struct iccl_store **out,
                                  uint64_t *offset)
{
    struct iccl_store *store = *out = malloc(sizeof *store);
    if (!store)
        return iccl_fail_memory();
    *store = (struct iccl_store){
        .mailbox = {NULL, setup->connections, team->id, team->rank, team->size, receive},
        .lock = &store->own_lock,
        .own_lock = PTHREAD_MUTEX_INITIALIZER,
        .neighbours = setup->neighbours,
        .heads = calloc(team->size, sizeof *store->heads),
        .has_closed = calloc(team->size, sizeof *store->has_closed)};
    if (!store->heads || !store->has_closed)
        return iccl_fail_memory();
    ICCL_TRY(iccl_journal_open(&store->journal, setup->neighbours->shm, setup->local_count));
    iccl_journal_add_comm(&store->journal, team->id);
    *offset = store->journal.block->offset;
    if ((store->mailbox.network = setup->network))
        store->lock = iccl_mailbox_open(&store->mailbox);
    return infinicclSuccess;
}

infinicclResult_t iccl_store_connect(struct iccl_store *store, int rank, uint64_t offset)
{
    store->heads[rank] =
        (struct iccl_journal_head *)iccl_segment_at(&store->journal.shm->segment, offset);
    return store->heads[rank] ? infinicclSuccess : infinicclSystemError;
}

void iccl_store_close(struct iccl_store *store)
{
    if (!store)
        return;
    if (store->mailbox.network)
        iccl_mailbox_close(&store->mailbox);
    for (int rank = 0; store->heads && rank < store->mailbox.size; rank++)
        if (store->heads[rank] && rank != store->mailbox.rank)
            store->heads[rank]->users--;
    iccl_journal_close(&store->journal);
    for (struct store_arrival *arrival; (arrival = store->arrivals); free(arrival))
        store->arrivals = arrival->next;
    pthread_mutex_destroy(&store->own_lock);
    free(store->has_closed);
    free(store->heads);
    free(store);
}

static void change_comms(struct iccl_store *store, uint64_t id,
                         void (*change)(struct iccl_journal *journal, uint64_t id))
{
    if (!store)
        return;
    pthread_mutex_lock(store->lock);
    change(&store->journal, id);
    pthread_mutex_unlock(store->lock);
}

void iccl_store_add_comm(struct iccl_store *store, uint64_t id)
{
    change_comms(store, id, iccl_journal_add_comm);
}

void iccl_store_remove_comm(struct iccl_store *store, uint64_t id)
{
    change_comms(store, id, iccl_journal_remove_comm);
}

static void free_topic(struct store_topic *topic)
{
    for (int rank = 0; topic->partners && rank < topic->team->size; rank++)
        free(topic->partners[rank].arrival);
    free(topic->topic.values);
    free(topic->topic.fates);
    free(topic->partners);
    free(topic->rank_of);
    free(topic);
}

infinicclResult_t iccl_topic_open(const struct iccl_team *team, uint64_t key,
                                  struct iccl_topic **out)
{
    struct iccl_store *store = team->world->store;
    struct store_topic *topic = malloc(sizeof *topic);
    if (!topic)
        return iccl_fail_memory();
    *topic = (struct store_topic){.topic = {calloc(team->size, sizeof *topic->topic.values),
                                            calloc(team->size, sizeof *topic->topic.fates)},
                                  .store = store,
                                  .team = team,
                                  .key = key,
                                  .opened_at = iccl_now(),
                                  .version = 1,
                                  .partners = calloc(team->size, sizeof *topic->partners),
                                  .rank_of = malloc(team->world->size * sizeof *topic->rank_of)};
    if (!topic->topic.values || !topic->topic.fates || !topic->partners || !topic->rank_of) {
        free_topic(topic);
        return iccl_fail_memory();
    }
    memset(topic->rank_of, -1, team->world->size * sizeof *topic->rank_of);
    for (int rank = 0; rank < team->size; rank++)
        topic->rank_of[team->members[rank]->world_rank] = rank;
    pthread_mutex_lock(store->lock);
    topic->next = store->topics;
    store->topics = topic;
    pthread_mutex_unlock(store->lock);
    *out = &topic->topic;
    return infinicclSuccess;
}

static void take_arrivals(struct store_topic *topic)
{
    for (struct store_arrival **link = &topic->store->arrivals, *arrival; (arrival = *link);) {
        const struct store_message *message = &arrival->message;
        const int rank = topic->rank_of[arrival->source];
        if (message->key != topic->key || message->offset < message->bytes || rank < 0) {
            link = &arrival->next;
            continue;
        }
        *link = arrival->next;
        struct store_partner *partner = &topic->partners[rank];
        free(partner->arrival);
        partner->arrival = arrival;
        partner->has_answered = true;
        topic->topic.values[rank] =
            (struct iccl_blob){message->flags & HAS_VALUE ? arrival->value : NULL, message->bytes};
        if (message->flags & LACKS_COMM && !topic->topic.fates[rank])
            topic->topic.fates[rank] = ICCL_FATE_LEFT;
    }
}

void iccl_topic_close(struct iccl_topic *view)
{
    struct store_topic *topic = (struct store_topic *)view;
    if (!topic)
        return;
    pthread_mutex_lock(topic->store->lock);
    take_arrivals(topic);
    struct store_topic **link = &topic->store->topics;
    while (*link != topic)
        link = &(*link)->next;
    *link = topic->next;
    pthread_mutex_unlock(topic->store->lock);
    free_topic(topic);
}

infinicclResult_t iccl_topic_put(struct iccl_topic *view, struct iccl_blob value)
{
    struct store_topic *topic = (struct store_topic *)view;
    struct iccl_store *store = topic->store;
    pthread_mutex_lock(store->lock);
    const infinicclResult_t result = iccl_journal_append(&store->journal, topic->key, value);
    view->values[topic->team->rank] = own_value(store, topic->key);
    pthread_mutex_unlock(store->lock);
    topic->version++;
    return result;
}

static void send_own(const struct store_topic *topic, int world_rank, uint64_t flags)
{
    send_value(topic->store, world_rank,
               (struct store_message){topic->key, topic->team->id, .flags = flags},
               topic->topic.values[topic->team->rank]);
}

/* Questions must not pile up for a rank that is stopped. */
static void ask(struct store_topic *topic, int rank, uint64_t now)
{
    struct store_partner *partner = &topic->partners[rank];
    const int world_rank = topic->team->members[rank]->world_rank;
    const uint64_t interval =
        iccl_min(iccl_max((now - topic->opened_at) / ASK_SHARE, SHORTEST_ASK_INTERVAL),
                 LONGEST_ASK_INTERVAL);
    if (partner->sent_version == topic->version &&
        (now - partner->asked_at < interval ||
         (!partner->has_answered &&
          iccl_mailbox_reach(&topic->store->mailbox, world_rank) == ICCL_REACH_PENDING)))
        return;
    partner->sent_version = topic->version;
    partner->asked_at = now;
    partner->has_answered = false;
    send_own(topic, world_rank, IS_QUESTION);
}

static void poll_other_nodes(struct store_topic *topic, int partner, uint64_t now)
{
    struct iccl_store *store = topic->store;
    pthread_mutex_lock(store->lock);
    iccl_network_progress(store->mailbox.network);
    take_arrivals(topic);
    for (int rank = 0; rank < topic->team->size; rank++) {
        const int world_rank = topic->team->members[rank]->world_rank;
        if (store->heads[world_rank])
            continue;
        if (store->has_closed[world_rank] ||
            iccl_mailbox_reach(&store->mailbox, world_rank) == ICCL_REACH_DEAD)
            topic->topic.fates[rank] = ICCL_FATE_DEAD;
        else if (partner == rank || partner == ICCL_ALL_RANKS)
            ask(topic, rank, now);
    }
    pthread_mutex_unlock(store->lock);
}

static enum iccl_fate local_fate(const struct store_topic *topic, int world_rank)
{
    const struct iccl_journal_head *head = topic->store->heads[world_rank];
    if (head->closed || iccl_neighbours_has_exited(topic->store->neighbours, world_rank))
        return ICCL_FATE_DEAD;
    return iccl_journal_has_comm(head, topic->team->id) ? ICCL_FATE_UNKNOWN : ICCL_FATE_LEFT;
}

infinicclResult_t iccl_topic_poll(struct iccl_topic *view, int partner)
{
    struct store_topic *topic = (struct store_topic *)view;
    const struct iccl_store *store = topic->store;
    const uint64_t now = iccl_now();
    const bool looks_at_fates = now >= topic->next_fates;
    if (looks_at_fates)
        topic->next_fates = now + FATE_INTERVAL;
    if (store->mailbox.network)
        poll_other_nodes(topic, partner, now);
    for (int rank = 0; rank < topic->team->size; rank++) {
        const int world_rank = topic->team->members[rank]->world_rank;
        if (!store->heads[world_rank] || rank == topic->team->rank)
            continue;
        if (looks_at_fates && !view->fates[rank])
            view->fates[rank] = local_fate(topic, world_rank);
        ICCL_TRY(iccl_journal_find(store->journal.shm, store->heads[world_rank], topic->key,
                                   &topic->partners[rank].seen, &view->values[rank]));
    }
    return infinicclSuccess;
}

void iccl_topic_give_up(struct iccl_topic *view, int rank)
{
    struct store_topic *topic = (struct store_topic *)view;
    struct iccl_store *store = topic->store;
    const int world_rank = topic->team->members[rank]->world_rank;
    if (store->heads[world_rank])
        return;
    pthread_mutex_lock(store->lock);
    if (iccl_mailbox_give_up(&store->mailbox, world_rank))
        send_own(topic, world_rank, 0);
    pthread_mutex_unlock(store->lock);
}
