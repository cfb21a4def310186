/* The verdict, then the evidence. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/status/losses.h"
#include "tools/status/status.h"

#define ACTIVITY_MAX (ICCL_RECORD_MESSAGE_MAX + 160)

static const char *const verdict_names[VERDICTS] = {"healthy",       "slow",    "deadlocked",
                                                    "never entered", "failed",  "unreachable",
                                                    "dead",          "stopped", "mismatched"};

static const char *state_name(const struct view *view)
{
    if (view->stopped)
        return "stopped";
    if (view->state != ICCL_RECORD_READY)
        return view->state == ICCL_RECORD_FAILED ? "failed" : "starting";
    return !view->in_call ? "computing" : view->waited < 0 ? "communicating" : "waiting";
}

static bool has_call(const struct view *view, int index)
{
    return index < view->call_count && !view_call_is_blank(&view->calls[index]);
}

static void describe(const struct view *view, char text[ACTIVITY_MAX])
{
    snprintf(text, ACTIVITY_MAX, "%s", state_name(view));
    if (view->state == ICCL_RECORD_FAILED)
        iccl_text_append(text, ACTIVITY_MAX, ": %s", view->message);
    else if (view->in_call && view->waited >= 0)
        iccl_text_append(text, ACTIVITY_MAX, " in %s", iccl_signature_text(&view->awaited).text);
    else if (has_call(view, 0) && (view->in_call || !view->in_flight))
        iccl_text_append(text, ACTIVITY_MAX, " %s %s", view->in_call ? "in" : "after",
                         iccl_signature_text(&view->calls[0]).text);
    if (view->in_flight <= view->in_call)
        return;
    iccl_text_append(text, ACTIVITY_MAX, ", with %d call%s in flight", view->in_flight,
                     view->in_flight == 1 ? "" : "s");
    if (!view->in_call && !view_call_is_blank(&view->oldest))
        iccl_text_append(text, ACTIVITY_MAX, ", pending at %s",
                         iccl_signature_text(&view->oldest).text);
}

/* Neighbours that do the same share a line. */
static void print_ranks(const struct view *first, const struct view *end)
{
    for (const struct view *last; first < end; first = last + 1) {
        char activity[ACTIVITY_MAX], next[ACTIVITY_MAX];
        describe(first, activity);
        int64_t waited = first->waited;
        for (last = first; last + 1 < end && last[1].rank == last->rank + 1; last++) {
            describe(last + 1, next);
            if (strcmp(activity, next) != 0)
                break;
            waited = last[1].waited > waited ? last[1].waited : waited;
        }
        if (last == first)
            printf("  rank %d on %s, pid %d", first->rank, first->node, first->pid);
        else if (strcmp(first->node, last->node) == 0)
            printf("  ranks %d-%d on %s", first->rank, last->rank, first->node);
        else
            printf("  ranks %d-%d on %s to %s", first->rank, last->rank, first->node, last->node);
        printf(": %s", activity);
        printf(waited >= 1000 ? ", for %" PRId64 " s\n" : "\n", waited / 1000);
    }
}

void report_text(const struct survey *survey, const struct verdict *verdict, int step)
{
    const struct views *views = &survey->views;
    printf("%s: %s\n", verdict_names[verdict->kind], verdict->text);
    if (survey->silent_nodes)
        printf("\n%d of %d nodes did not answer\n", survey->silent_nodes, survey->nodes);
    const char *gap = "\n";
    for (const struct view *it = NULL; (it = losses_next(views, it, step)); gap = "")
        printf("%sstep %d lost rank %d on %s at %s: it %s; %u went on\n", gap, it->step,
               it->loss.rank, it->loss.node, iccl_loss_time(it->loss.wall).text,
               iccl_loss_reason(it->loss.cause), it->loss.survivors);
    for (size_t at = 0, length; at < views->count; at += length) {
        const struct view *first = &views->list[at];
        length = communicator_length(views, first);
        if (!communicator_is_in_step(first, length, step))
            continue;
        printf("\nstep %d, communicator %08" PRIx32 ", %zu of %d ranks%s\n", first->step,
               (uint32_t)first->communicator, length, first->size,
               verdict->kind != HEALTHY && first == verdict->communicator ? " (the verdict's)"
                                                                          : "");
        print_ranks(first, first + length);
    }
}

static json_t *call_json(const struct iccl_signature *call, bool known)
{
    return known && !view_call_is_blank(call) ? json_string(iccl_signature_text(call).text)
                                              : json_null();
}

static json_t *rank_json(const struct view *view)
{
    json_t *calls = json_array();
    for (int i = 0; has_call(view, i); i++)
        json_array_append_new(calls, json_string(iccl_signature_text(&view->calls[i]).text));
    return json_pack("{si ss si si ss sf so ss si so so}", "rank", view->rank, "node", view->node,
                     "step", view->step, "pid", view->pid, "state", state_name(view), "waited_s",
                     view->waited < 0 ? 0 : (double)view->waited / 1000, "calls", calls, "error",
                     view->message, "in_flight", view->in_flight, "awaited",
                     call_json(&view->awaited, view->waited >= 0), "oldest",
                     call_json(&view->oldest, true));
}

static json_t *id_json(const struct view *view)
{
    char id[16];
    snprintf(id, sizeof id, "%08" PRIx32, (uint32_t)view->communicator);
    return json_string(id);
}

static json_t *losses_json(const struct views *views, int step)
{
    json_t *all = json_array();
    for (const struct view *it = NULL; (it = losses_next(views, it, step));)
        json_array_append_new(all, json_pack("{si ss si ss ss si}", "rank", it->loss.rank, "node",
                                             it->loss.node, "step", it->step, "cause",
                                             iccl_loss_name(it->loss.cause), "time",
                                             iccl_loss_time(it->loss.wall).text, "survivors",
                                             (int)it->loss.survivors));
    return all;
}

void report_json(const struct survey *survey, const struct verdict *verdict, int step)
{
    const struct views *views = &survey->views;
    json_t *all = json_array();
    for (size_t at = 0, length; at < views->count; at += length) {
        const struct view *first = &views->list[at];
        length = communicator_length(views, first);
        if (!communicator_is_in_step(first, length, step))
            continue;
        json_t *ranks = json_array();
        for (size_t i = 0; i < length; i++)
            json_array_append_new(ranks, rank_json(first + i));
        json_array_append_new(all, json_pack("{so si so}", "id", id_json(first), "size",
                                             first->size, "ranks", ranks));
    }
    json_t *json = json_pack(
        "{ss ss so so so si so so}", "verdict", verdict_names[verdict->kind], "summary",
        verdict->text, "rank", verdict->rank < 0 ? json_null() : json_integer(verdict->rank),
        "node", *verdict->node ? json_string(verdict->node) : json_null(), "communicator",
        verdict->kind == HEALTHY ? json_null() : id_json(verdict->communicator), "silent_nodes",
        survey->silent_nodes, "lost", losses_json(views, step), "communicators", all);
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(json);
}
