#include "common/config/hosts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS_MAX 9

struct host_walk {
    const char *list;
    iccl_host_visitor *visit;
    void *context;
    char host[ICCL_HOST_MAX + DIGITS_MAX];
    const char *end; /* of the pattern last walked */
};

static infinicclResult_t refuse(const struct host_walk *walk)
{
    return iccl_fail(infinicclInvalidArgument,
                     "'%.100s' is not a host name, an address or a range such as n[1-4]",
                     walk->list);
}

/* Returns the number of digits, or 0 if there is no such number. */
static int read_number(const char **at, long *number)
{
    size_t digits = strspn(*at, "0123456789");
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return digits <= DIGITS_MAX ? (int)digits : 0;
}

static infinicclResult_t walk_pattern(struct host_walk *walk, const char *at, size_t used);

static infinicclResult_t walk_ranges(struct host_walk *walk, const char *at, size_t used)
{
    const char *close = strchr(at, ']');
    while (at != close) {
        long first, last;
        at++;
        int width = read_number(&at, &first), last_width = width;
        last = first;
        if (*at == '-') {
            at++;
            last_width = read_number(&at, &last);
        }
        if (!close || !width || !last_width || last < first || (*at != ',' && at != close))
            return refuse(walk);
        for (long number = first; number <= last; number++) {
            int length = snprintf(walk->host + used, DIGITS_MAX + 1, "%0*ld", width, number);
            ICCL_TRY(walk_pattern(walk, close + 1, used + (size_t)length));
        }
    }
    return infinicclSuccess;
}

static infinicclResult_t walk_pattern(struct host_walk *walk, const char *at, size_t used)
{
    while (used < ICCL_HOST_MAX && *at && (isalnum((unsigned char)*at) || strchr("._-:", *at)))
        walk->host[used++] = *at++;
    if (used >= ICCL_HOST_MAX)
        return refuse(walk);
    if (*at == '[')
        return walk_ranges(walk, at, used);
    if (!used || walk->host[0] == '-' || (*at && *at != ','))
        return refuse(walk);
    walk->host[used] = '\0';
    walk->end = at;
    return walk->visit(walk->context, walk->host);
}

infinicclResult_t iccl_hosts_visit(const char *list, iccl_host_visitor *visit, void *context)
{
    struct host_walk walk = {.list = list, .visit = visit, .context = context, .end = ""};
    for (const char *at = list;; at = walk.end + 1 + strspn(walk.end + 1, " ")) {
        ICCL_TRY(walk_pattern(&walk, at, 0));
        if (!*walk.end)
            return infinicclSuccess;
    }
}
