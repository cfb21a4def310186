/*
 * Puts a request together for walk.c. Three threads may post it, end it and wait for it, and their
 * lanes reach the file in any order.
 */
#ifndef ICCL_REPORT_REQUESTS_H
#define ICCL_REPORT_REQUESTS_H

#include "tools/report/map.h"
#include "tools/report/trace.h"

struct requests {
    span_visitor *visit;
    void *context;
    struct map open;
};

/* Each takes a span with a `request`, and returns false if that request has had one already. */

/* Has the calls, and the time of posting. */
bool requests_post(struct requests *requests, const struct span *post);
/* Has the time of its end and the outcome, with an empty algorithm if none was named. */
bool requests_end(struct requests *requests, const struct span *end);
/* Of the kind SPAN_WAIT, unless the program has given the request up without waiting. */
bool requests_release(struct requests *requests, const struct span *wait);

/* Visits those that are in flight at the time `end`, and frees. */
void requests_finish(struct requests *requests, double end);

#endif
