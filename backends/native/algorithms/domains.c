#include "backends/native/algorithms/domains.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/macros.h"

#define NO_DOMAIN UCHAR_MAX

/* Of the domains at one depth. */
struct census {
    int fewest_ranks, most_ranks;
    int fewest_parts, most_parts; /* how many of them lie in one that is further out */
};

static int compare_ranks(const void *a, const void *b, void *argument)
{
    const struct iccl_locality *localities = argument;
    const int left = *(const int *)a, right = *(const int *)b;
    for (int i = 0; i < ICCL_LOCALITY_DEPTH; i++)
        if (localities[left].domains[i] != localities[right].domains[i])
            return localities[left].domains[i] - localities[right].domains[i];
    return left - right;
}

static struct census take_census(const struct iccl_domains *domains, int depth, int size)
{
    struct census census = {.fewest_ranks = INT_MAX, .fewest_parts = INT_MAX};
    for (int place = 0, parts = 0; place < size;) {
        const int ranks = iccl_domain_from(domains, depth, place).count;
        census.fewest_ranks = (int)iccl_min(census.fewest_ranks, ranks);
        census.most_ranks = (int)iccl_max(census.most_ranks, ranks);
        census.most_parts = (int)iccl_max(census.most_parts, ++parts);
        place += ranks;
        if (domains->begins[place] < depth) {
            census.fewest_parts = (int)iccl_min(census.fewest_parts, parts);
            parts = 0;
        }
    }
    return census;
}

/* The smallest domain sets how many ranks share the work in all, so one that is half empty joins a
 * neighbour. */
static void merge_small(struct iccl_domains *domains, int depth, int size)
{
    const int most = take_census(domains, depth, size).most_ranks;
    for (int place = 0; place < size;) {
        const int ranks = iccl_domain_from(domains, depth, place).count;
        if (2 * ranks < most && domains->begins[place + ranks] == depth) {
            domains->begins[place + ranks] = NO_DOMAIN;
            continue;
        }
        if (2 * ranks < most && domains->begins[place] == depth)
            domains->begins[place] = NO_DOMAIN;
        place += ranks;
    }
}

/* Adds a depth where the localities differ in their first `count` domains, if that is worth it. */
static void divide(struct iccl_domains *domains, const int *order, int size,
                   const struct iccl_locality *localities, int count)
{
    const int depth = domains->depth + 1;
    for (int place = 1; place < size; place++)
        if (domains->begins[place] == NO_DOMAIN &&
            memcmp(&localities[order[place - 1]], &localities[order[place]],
                   count * sizeof *localities->domains) != 0)
            domains->begins[place] = depth;
    merge_small(domains, depth, size);
    const struct census census = take_census(domains, depth, size);
    if (census.most_parts > 1 && census.most_parts <= ICCL_PARTS_MAX && census.fewest_ranks > 1 &&
        3 * census.fewest_ranks >= census.most_ranks) {
        domains->depth = depth;
        return;
    }
    for (int place = 1; place < size; place++)
        if (domains->begins[place] == depth)
            domains->begins[place] = NO_DOMAIN;
}

infinicclResult_t iccl_domains_init(struct iccl_domains *domains, int *order, const int *start,
                                    int nodes, const struct iccl_locality *localities, int rank)
{
    const int size = start[nodes];
    *domains = (struct iccl_domains){.begins = malloc(size + 1)};
    if (!domains->begins)
        return iccl_fail_memory();
    memset(domains->begins, NO_DOMAIN, size + 1);
    for (int node = 0; node <= nodes; node++)
        domains->begins[start[node]] = 0;
    for (int node = 0; localities && node < nodes; node++)
        qsort_r(order + start[node], start[node + 1] - start[node], sizeof *order, compare_ranks,
                (void *)localities);
    for (int count = 1; localities && count <= ICCL_LOCALITY_DEPTH; count++)
        divide(domains, order, size, localities, count);

    int self = 0;
    for (int place = 0; place < size; place++) {
        domains->begins[place] = iccl_min(domains->begins[place], domains->depth + 1);
        self = order[place] == rank ? place : self;
    }
    for (int depth = domains->depth + 1; depth >= 0; depth--) {
        while (domains->begins[self] > depth)
            self--;
        domains->own[depth] = iccl_domain_from(domains, depth, self);
        const struct census census = take_census(domains, depth, size);
        if (depth)
            domains->fewest_parts[depth - 1] = census.fewest_parts;
        if (depth <= domains->depth)
            domains->fewest_ranks[depth] = census.fewest_ranks;
        if (depth == domains->depth)
            domains->most_ranks = census.most_ranks;
    }
    return infinicclSuccess;
}

void iccl_domains_release(struct iccl_domains *domains)
{
    free(domains->begins);
    domains->begins = NULL;
}

int iccl_domain_parts(const struct iccl_domains *domains, struct iccl_places whole, int depth,
                      struct iccl_places parts[ICCL_PARTS_MAX])
{
    int count = 0;
    for (int place = whole.first; iccl_places_hold(whole, place); place += parts[count++].count)
        parts[count] = iccl_domain_from(domains, depth, place);
    return count;
}
