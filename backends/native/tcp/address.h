/* What a process publishes so that others can reach it over TCP. */
#ifndef ICCL_TCP_ADDRESS_H
#define ICCL_TCP_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>

#include "pmix/boot.h"

#define ICCL_INTERFACES_MAX 16 /* addresses; a node with more publishes its fastest */
#define ICCL_PROOF_BYTES 16

/* One address of an interface. */
struct iccl_interface {
    struct in6_addr ip; /* IPv4 is mapped */
    uint32_t speed;     /* Mbit/s */
    uint32_t mtu;
    uint32_t prefix; /* the bits of `ip` that name its subnet */
    char name[IF_NAMESIZE];
};

/* The node's name and the launcher's address for it follow the interfaces, as strings. */
struct iccl_tcp_address {
    uint64_t id;                      /* random, as are the next two */
    uint8_t token[ICCL_PROOF_BYTES];  /* with which it shows that it is the right listener */
    uint8_t secret[ICCL_PROOF_BYTES]; /* which it wants to be shown */
    uint64_t place;                   /* see iccl_net_place */
    uint32_t bytes;                   /* of all this */
    uint16_t port;
    uint8_t count;
    uint8_t is_confined; /* the user has listed the interfaces, so no other address may be used */
    struct iccl_interface interfaces[];
};

/*
 * This process's, without its port. With `one_host`, all peers share its loopback interface, which
 * is then the only one if the settings allow it. The caller frees it.
 */
infinicclResult_t iccl_tcp_address_make(const struct iccl_settings *settings, const char *node,
                                        bool one_host, struct iccl_tcp_address **address);
/* The address at the start of a blob, or NULL if it is damaged. */
const struct iccl_tcp_address *iccl_tcp_address_read(struct iccl_blob blob);

const char *iccl_tcp_address_node(const struct iccl_tcp_address *address);
/* A host name or a numeric address; "" if it is not to be used. */
const char *iccl_tcp_address_host(const struct iccl_tcp_address *address);
/* NULL if it has published no such address. */
const struct iccl_interface *iccl_tcp_address_find(const struct iccl_tcp_address *address,
                                                   const struct in6_addr *ip);

/* False unless `text` is a numeric address. */
bool iccl_ip_parse(const char *text, struct in6_addr *ip);
bool iccl_ip_is_loopback(const struct in6_addr *ip);

#endif
