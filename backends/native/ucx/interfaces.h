/*
 * Which devices carry traffic between nodes. UCX takes every IP interface to be reachable, so where
 * a node has several, the next node tries them and we keep those that it reached.
 */
#ifndef ICCL_NATIVE_INTERFACES_H
#define ICCL_NATIVE_INTERFACES_H

#include <net/if.h>
#include <netinet/in.h>

#include "backends/native/algorithms/layout.h"
#include "backends/team.h"

#define ICCL_INTERFACES_MAX 32
#define ICCL_DEVICE_LIST_MAX 2048

struct iccl_interface_info {
    uint16_t port; /* that answers a trial; 0 if this rank wants none */
    uint16_t count;
    struct iccl_interface {
        char name[IF_NAMESIZE];
        struct in6_addr address; /* IPv4 is mapped */
    } list[ICCL_INTERFACES_MAX];
};

struct iccl_interfaces {
    struct iccl_interface_info info;
    int listener;
};

/* Lists what the settings allow. Returns how many bytes of the info to publish. */
size_t iccl_interfaces_survey(struct iccl_interfaces *interfaces, const struct iccl_team *team,
                              const struct iccl_layout *layout);

/*
 * Collective, and ends the survey. Each blob has its rank's info after `skip` bytes. Fails only if
 * the bootstrap does.
 */
infinicclResult_t iccl_interfaces_try(struct iccl_interfaces *interfaces,
                                      const struct iccl_team *team,
                                      const struct iccl_layout *layout, struct iccl_boot *boot,
                                      const struct iccl_blob *infos, size_t skip);
void iccl_interfaces_release(struct iccl_interfaces *interfaces);

/*
 * For UCX: the RDMA ports that placement gave this rank, or else all that are allowed, and the
 * interfaces that are left. It is an error to have none.
 */
infinicclResult_t iccl_interfaces_list(const struct iccl_interfaces *interfaces,
                                       const struct iccl_team *team,
                                       char list[ICCL_DEVICE_LIST_MAX]);

#endif
