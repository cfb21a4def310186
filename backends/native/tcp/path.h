/* The pairs of addresses that may lead from this process to another, and which is best. */
#ifndef ICCL_TCP_PATH_H
#define ICCL_TCP_PATH_H

#include "backends/native/tcp/address.h"

struct iccl_path {
    struct in6_addr from, to;
    int error;           /* why it cannot even be tried, or 0 */
    bool must_bind;      /* `from` is not the routing table's choice */
    bool is_on_link;     /* the two share a subnet */
    bool is_launcher;    /* `to` is the address by which the launcher knows the node */
    uint32_t speed, mtu; /* the lower of the two ends' */
};

struct iccl_path iccl_path_to(const struct iccl_tcp_address *own,
                              const struct iccl_tcp_address *peer, const struct in6_addr *to);

#define ICCL_PATHS_MAX (ICCL_INTERFACES_MAX + 1)

/*
 * One for each address of the peer, and for the launcher's if that needs no lookup. The best comes
 * first: by speed, then without a router, then by MTU, then the launcher's. Returns how many.
 */
int iccl_paths_list(const struct iccl_tcp_address *own, const struct iccl_tcp_address *peer,
                    struct iccl_path paths[ICCL_PATHS_MAX]);

/* "10.0.0.1 (eth0) to 10.0.0.2 (eth0)". `peer` may be NULL. */
struct iccl_path_text {
    char text[2 * (INET6_ADDRSTRLEN + IF_NAMESIZE + 4) + 4];
};
struct iccl_path_text iccl_path_name(const struct iccl_tcp_address *own,
                                     const struct iccl_tcp_address *peer,
                                     const struct iccl_path *path);

#endif
