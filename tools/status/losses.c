#include "tools/status/losses.h"

#include <string.h>

#define FOR_EACH_UP_TO(last_kind, it, views)    \
    for (const struct view *it = (views)->list; \
         it < (views)->list + (views)->count && it->kind <= (last_kind); it++)

/* Whether an earlier loss has the same node and, with `same_rank`, is that of the same rank. */
static bool has_come_before(const struct views *views, const struct view *loss, bool same_rank)
{
    for (const struct view *it = views->list; it < loss; it++)
        if (it->kind == VIEW_LOSS && strcmp(it->loss.node, loss->loss.node) == 0 &&
            (!same_rank || (it->step == loss->step && it->loss.rank == loss->loss.rank)))
            return true;
    return false;
}

const struct view *losses_next(const struct views *views, const struct view *loss, int step)
{
    for (loss = loss ? loss + 1 : views->list; loss < views->list + views->count; loss++)
        if (loss->kind == VIEW_LOSS && (step < 0 || loss->step == step) &&
            !has_come_before(views, loss, true))
            return loss;
    return NULL;
}

static bool is_lost_member(const struct views *views, const struct view *rank)
{
    FOR_EACH_UP_TO (VIEW_LOSS, it, views)
        if (it->kind == VIEW_LOSS && it->loss.communicator == rank->communicator &&
            it->loss.member == rank->rank)
            return true;
    return false;
}

static bool is_lost_process(const struct views *views, const struct view *rank)
{
    FOR_EACH_UP_TO (VIEW_RANK, it, views)
        if (it->kind == VIEW_RANK && it->pid == rank->pid && strcmp(it->node, rank->node) == 0 &&
            is_lost_member(views, it))
            return true;
    return false;
}

bool losses_cover(const struct views *views, const struct view *ranks, size_t count)
{
    while (count && is_lost_process(views, &ranks[count - 1]))
        count--;
    return !count;
}

int losses_count_silent_nodes(const struct views *views)
{
    int count = 0;
    FOR_EACH_UP_TO (VIEW_LOSS, it, views)
        count += it->kind == VIEW_LOSS && !views_have_node(views, it->loss.node) &&
                 !has_come_before(views, it, false);
    return count;
}
