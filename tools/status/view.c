#include "tools/status/view.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "common/util/clock.h"
#include "pmix/boot.h"

/* A waiting rank looks up every few milliseconds, unless it is frozen or traces a time-out. */
#define SILENT_AFTER (5 * ICCL_SECOND)
#define MOMENT (2 * ICCL_SECOND)
#define FORMAT "[isiiii iiiiii IIIII ss o]"
#define LOSS_FORMAT "[ii IIiiiis]"

void view_copy_text(char *to, size_t capacity, const char *from)
{
    size_t length = strnlen(from, capacity - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = from[i] >= ' ' && from[i] <= '~' ? from[i] : '?';
    to[length] = '\0';
}

bool views_have_node(const struct views *views, const char *node)
{
    for (size_t i = 0; i < views->count && views->list[i].kind == VIEW_NODE; i++)
        if (strcmp(views->list[i].node, node) == 0)
            return true;
    return false;
}

static bool is_sound(const struct view *view)
{
    if (view->kind == VIEW_LOSS)
        return view->loss.wall && view->loss.rank >= 0 && view->loss.cause < ICCL_LOSS_CAUSES;
    if (view->kind != VIEW_RANK)
        return view->kind >= 0 && view->kind < VIEW_KINDS;
    return view->state > ICCL_RECORD_FREE && view->state < ICCL_RECORD_STATES && view->rank >= 0 &&
           view->rank < view->size && view->size <= ICCL_RANKS_MAX;
}

static uint64_t age(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}

static int64_t milliseconds(uint64_t time)
{
    return (int64_t)(time / ICCL_MILLISECOND);
}

bool view_of_record(struct view *view, const struct iccl_record *record, uint64_t now)
{
    view->kind = VIEW_RANK;
    view->state = (int)record->state;
    view->rank = record->rank;
    view->size = record->size;
    view->error = record->error;
    view->communicator = record->communicator;
    view->sequence = record->sequence;
    view->callers_only = record->callers_only != 0;
    view->in_flight = (int)iccl_min(record->begun - record->ended, INT_MAX);
    view->oldest = view->in_flight ? record->oldest : (struct iccl_signature){0};
    bool blocked = (uint32_t)view->in_flight > record->unawaited;
    bool on_stream = !blocked && record->wait_on_stream.since && view->state == ICCL_RECORD_READY;
    const struct iccl_wait *wait = on_stream ? &record->wait_on_stream : &record->wait;
    view->awaited = wait->awaited;
    view->in_call = blocked || on_stream;
    bool polls = view->in_flight && age(wait->looked_at, now) < MOMENT;
    bool waits = wait->since && (view->in_call || polls || view->state == ICCL_RECORD_STARTING);
    view->waited = waits ? milliseconds(age(wait->since, now)) : -1;
    view->stopped |= waits && view->in_call && age(wait->looked_at, now) > SILENT_AFTER;
    view->just_waited =
        age(record->last_wait_end, now) < MOMENT ? milliseconds(record->last_wait) : 0;
    view->longest_wait = milliseconds(record->longest_wait);
    /* A message takes the room of the calls in the line. */
    bool failed = view->state == ICCL_RECORD_FAILED;
    view->call_count = (int)iccl_min(record->begun, failed ? 1 : ICCL_RECORD_CALLS);
    for (int i = 0; i < view->call_count; i++)
        view->calls[i] = record->calls[(record->begun - 1 - i) % ICCL_RECORD_CALLS];
    view_copy_text(view->next_node, sizeof view->next_node, record->next_node);
    view_copy_text(view->message, sizeof view->message, failed ? record->message : "");
    return is_sound(view);
}

bool view_of_loss(struct view *view, const struct iccl_loss *loss)
{
    view->kind = VIEW_LOSS;
    view->loss = *loss;
    view_copy_text(view->loss.node, sizeof view->loss.node, loss->node);
    return is_sound(view);
}

static json_t *pack_loss(const struct view *view)
{
    const struct iccl_loss *loss = &view->loss;
    return json_pack(LOSS_FORMAT, view->kind, view->step, (json_int_t)loss->wall,
                     (json_int_t)loss->communicator, loss->member, loss->rank, (int)loss->cause,
                     (int)loss->survivors, loss->node);
}

static bool unpack_loss(struct view *view, json_t *json)
{
    struct iccl_loss loss = {0};
    json_int_t wall, communicator;
    int kind, cause, survivors;
    const char *node;
    if (json_unpack(json, LOSS_FORMAT, &kind, &view->step, &wall, &communicator, &loss.member,
                    &loss.rank, &cause, &survivors, &node) != 0 ||
        kind != VIEW_LOSS)
        return false;
    loss.wall = (uint64_t)wall;
    loss.communicator = (uint64_t)communicator;
    loss.cause = (uint32_t)cause;
    loss.survivors = (uint32_t)survivors;
    view_copy_text(loss.node, sizeof loss.node, node);
    return view_of_loss(view, &loss);
}

static json_t *pack(const struct view *v)
{
    json_t *signatures = json_array();
    for (int i = -2; i < v->call_count; i++) {
        const struct iccl_signature *signature = i >= 0    ? &v->calls[i]
                                                 : i == -1 ? &v->awaited
                                                           : &v->oldest;
        json_array_append_new(signatures,
                              json_pack("[III]", (json_int_t)signature->sequence,
                                        (json_int_t)signature->what, (json_int_t)signature->count));
    }
    return json_pack(FORMAT, v->kind, v->node, v->step, v->pid, v->rank, v->stopped, v->state,
                     v->size, v->error, v->callers_only, v->in_flight, v->in_call,
                     (json_int_t)v->communicator, (json_int_t)v->sequence, (json_int_t)v->waited,
                     (json_int_t)v->just_waited, (json_int_t)v->longest_wait, v->next_node,
                     v->message, signatures);
}

char *view_format(const struct view *view)
{
    json_t *json = view->kind == VIEW_LOSS ? pack_loss(view) : pack(view);
    char *line = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return line;
}

static bool parse_signatures(struct view *view, json_t *signatures)
{
    view->call_count = (int)iccl_min(json_array_size(signatures), ICCL_RECORD_CALLS + 2) - 2;
    for (int i = -2; i < view->call_count; i++) {
        json_int_t sequence, what, count;
        if (json_unpack(json_array_get(signatures, i + 2), "[III]", &sequence, &what, &count) != 0)
            return false;
        *(i >= 0    ? &view->calls[i]
          : i == -1 ? &view->awaited
                    : &view->oldest) =
            (struct iccl_signature){(uint32_t)sequence, (uint32_t)what, (uint64_t)count};
    }
    return view->call_count >= 0;
}

bool view_parse(struct view *v, const char *line, size_t bytes)
{
    memset(v, 0, sizeof *v);
    json_t *json = json_loadb(line, bytes, 0, NULL), *signatures;
    json_int_t communicator, sequence, waited, just_waited, longest_wait;
    const char *node, *next_node, *message;
    bool whole =
        json && json_unpack(json, FORMAT, &v->kind, &node, &v->step, &v->pid, &v->rank, &v->stopped,
                            &v->state, &v->size, &v->error, &v->callers_only, &v->in_flight,
                            &v->in_call, &communicator, &sequence, &waited, &just_waited,
                            &longest_wait, &next_node, &message, &signatures) == 0;
    if (whole) {
        v->communicator = (uint64_t)communicator;
        v->sequence = (uint32_t)sequence;
        v->waited = waited;
        v->just_waited = just_waited;
        v->longest_wait = longest_wait;
        view_copy_text(v->node, sizeof v->node, node);
        view_copy_text(v->next_node, sizeof v->next_node, next_node);
        view_copy_text(v->message, sizeof v->message, message);
        whole = parse_signatures(v, signatures) && is_sound(v);
    } else if (json) {
        whole = unpack_loss(v, json);
    }
    json_decref(json);
    return whole;
}
