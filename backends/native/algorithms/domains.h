/*
 * How the ranks of each node divide into *domains* that share a socket, a NUMA node or a last-level
 * cache. Domains nest, and each is a run of places in the layout's order. Nodes are at depth 0,
 * and single ranks one deeper than the innermost domains.
 *
 * All nodes have the same depths, so that their waves line up. A kind of domain is left out if it
 * divides nothing, holds single ranks, or holds very unequal numbers of them.
 */
#ifndef ICCL_NATIVE_DOMAINS_H
#define ICCL_NATIVE_DOMAINS_H

#include <stdbool.h>

#include "common/util/error.h"
#include "devices/topology/locality.h"

#define ICCL_PARTS_MAX 32 /* the most domains that another divides into */

struct iccl_places {
    int first, count;
};

struct iccl_domains {
    int depth; /* of the innermost */
    /* By place, and one more: the depth of the outermost domain that begins there. */
    unsigned char *begins;
    /* By depth, over all nodes: the fewest ranks in a domain, and the fewest parts of one. */
    int fewest_ranks[ICCL_LOCALITY_DEPTH + 1], fewest_parts[ICCL_LOCALITY_DEPTH + 1];
    int most_ranks;                                  /* in an innermost domain */
    struct iccl_places own[ICCL_LOCALITY_DEPTH + 2]; /* by depth: those around this rank */
};

/*
 * `order` lists the ranks by node, and `start` has the place where each node begins and one more.
 * This sorts each node's by their `localities`, which are by rank and may be NULL.
 */
infinicclResult_t iccl_domains_init(struct iccl_domains *domains, int *order, const int *start,
                                    int nodes, const struct iccl_locality *localities, int rank);
void iccl_domains_release(struct iccl_domains *domains);

/* The domain of that depth which begins at a place. */
static inline struct iccl_places iccl_domain_from(const struct iccl_domains *domains, int depth,
                                                  int first)
{
    int end = first + 1;
    while (domains->begins[end] > depth)
        end++;
    return (struct iccl_places){first, end - first};
}

/* Lists the domains of `depth`, which is not that of ranks, in one that is further out. */
int iccl_domain_parts(const struct iccl_domains *domains, struct iccl_places whole, int depth,
                      struct iccl_places parts[ICCL_PARTS_MAX]);

static inline bool iccl_places_hold(struct iccl_places places, int place)
{
    return place >= places.first && place < places.first + places.count;
}

/*
 * The place in a domain that handles the data of another place. That is itself in its own domain,
 * and the work is spread evenly in the others.
 */
static inline int iccl_places_agent(struct iccl_places places, int place)
{
    const int offset = (place - places.first) % places.count;
    return places.first + (offset < 0 ? offset + places.count : offset);
}

#endif
