/* The ranks that CommShrink has left out, among views that `judge` has sorted. */
#ifndef ICCL_STATUS_LOSSES_H
#define ICCL_STATUS_LOSSES_H

#include "tools/status/view.h"

/* Each lost rank once, the earliest first; the first after NULL. A `step` of -1 means all. */
const struct view *losses_next(const struct views *views, const struct view *loss, int step);
/* Whether all these ranks belong to processes that have been left out, and hold nobody up. */
bool losses_cover(const struct views *views, const struct view *ranks, size_t count);
/* How many of the nodes that have not answered have lost a rank. */
int losses_count_silent_nodes(const struct views *views);

#endif
