/* A host name's addresses, found by a thread of its own: a name server may take long to answer. */
#ifndef ICCL_TCP_LOOKUP_H
#define ICCL_TCP_LOOKUP_H

#include <netinet/in.h>

#define ICCL_LOOKUP_MAX 4

struct iccl_lookup;

/* NULL if memory or threads are short. */
struct iccl_lookup *iccl_lookup_start(const char *host);
/* Returns how many addresses there are, or -1 while that is not known. */
int iccl_lookup_test(const struct iccl_lookup *lookup, struct in6_addr ips[ICCL_LOOKUP_MAX]);
/* At any time. Takes NULL. */
void iccl_lookup_release(struct iccl_lookup *lookup);

#endif
