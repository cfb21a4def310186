#include "tools/report/requests.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"

struct open_request {
    struct span post, end, wait; /* each without a trace until it has come */
    struct member *members;
    char algorithm[ICCL_TRACE_NAME_MAX];
};

static void visit_flight(const struct requests *requests, const struct open_request *request)
{
    const struct span *end = &request->end;
    struct span span = request->post;
    span.kind = SPAN_REQUEST;
    span.end = fmax(span.begin, end->end);
    span.unfinished = end->unfinished;
    span.result = end->result;
    span.wire = end->wire;
    if (*request->algorithm)
        span.algorithm = request->algorithm;
    double left = span.end - span.begin;
    left -= span.phases[ICCL_PHASE_CODEC] = fmin(end->phases[ICCL_PHASE_CODEC], left);
    span.phases[ICCL_PHASE_REDUCE] = fmin(end->phases[ICCL_PHASE_REDUCE], left);
    requests->visit(&span, requests->context);
}

static void visit_wait(const struct requests *requests, const struct open_request *request)
{
    struct span span = request->wait;
    if (span.kind != SPAN_WAIT)
        return;
    char name[ICCL_TRACE_NAME_MAX];
    snprintf(name, sizeof name, "RequestWait for %s", request->post.name);
    span.name = name;
    span.rank = request->post.rank;
    span.members = request->members;
    span.member_count = request->post.member_count;
    requests->visit(&span, requests->context);
}

static bool add(struct requests *requests, const struct span *span, size_t offset)
{
    uint64_t key = mix(0, span->request);
    requests->open.value_size = sizeof(struct open_request);
    struct open_request *request = map_add(&requests->open, key);
    struct span *part = (struct span *)((char *)request + offset);
    if (part->trace)
        return false;
    *part = *span;
    if (part == &request->post) {
        request->members = zeroed(span->member_count, sizeof *span->members);
        part->members =
            memcpy(request->members, span->members, span->member_count * sizeof *span->members);
    } else if (part == &request->end) {
        snprintf(request->algorithm, sizeof request->algorithm, "%s", span->algorithm);
    }
    if (!request->post.trace)
        return true;
    if (request->end.trace && part != &request->wait)
        visit_flight(requests, request);
    if (request->wait.trace && part != &request->end)
        visit_wait(requests, request);
    if (request->end.trace && request->wait.trace) {
        free(request->members);
        map_remove(&requests->open, key);
    }
    return true;
}

bool requests_post(struct requests *requests, const struct span *post)
{
    return add(requests, post, offsetof(struct open_request, post));
}

bool requests_end(struct requests *requests, const struct span *end)
{
    return add(requests, end, offsetof(struct open_request, end));
}

bool requests_release(struct requests *requests, const struct span *wait)
{
    return add(requests, wait, offsetof(struct open_request, wait));
}

void requests_finish(struct requests *requests, double end)
{
    for (struct open_request *request = NULL; (request = map_next(&requests->open, request));) {
        if (request->post.trace && !request->end.trace) {
            request->end = (struct span){.end = end, .unfinished = true};
            visit_flight(requests, request);
        }
        free(request->members);
    }
    map_free(&requests->open);
}
