/* The node's RDMA adapters. */
#ifndef ICCL_TOPOLOGY_ADAPTERS_H
#define ICCL_TOPOLOGY_ADAPTERS_H

#include "common/settings/settings.h"
#include "devices/topology/gpu_assignment.h"

#define ICCL_ADAPTER_FOLDER "/sys/class/infiniband"
#define ICCL_ADAPTERS_MAX 32
#define ICCL_ADAPTER_NAME_MAX 72
#define ICCL_RAILS 2 /* ports that one rank uses at most, which is UCX's own default */

/* Names with commas between. */
#define ICCL_ADAPTER_LIST_MAX ((size_t)ICCL_ADAPTERS_MAX * ICCL_ADAPTER_NAME_MAX)

struct iccl_adapters {
    int count;
    struct iccl_adapter {
        char name[ICCL_ADAPTER_NAME_MAX]; /* with its port: "mlx5_0:1" */
        iccl_pci address;
    } list[ICCL_ADAPTERS_MAX];
};

/*
 * The active ports under `folder` (/sys/class/infiniband) that the settings allow, and of those
 * only the best kind: InfiniBand before Ethernet, then the highest rate. The others usually lead to
 * another network, such as the storage's.
 */
void iccl_adapters_list(const char *folder, const struct iccl_settings *settings,
                        struct iccl_adapters *adapters);

/* Every port that the settings allow and that is `active`, or is not, with commas between. */
void iccl_adapters_name(const char *folder, const struct iccl_settings *settings, bool active,
                        char names[ICCL_ADAPTER_LIST_MAX]);

/* The part of the list `near` that goes to the rank at `position` of `rivals` that have that list.
 */
void iccl_adapters_deal(const char *near, int position, int rivals, char *share, size_t capacity);

#endif
