/* Which of a vendor's device files this process may use. */
#ifndef ICCL_TOPOLOGY_ACCESS_H
#define ICCL_TOPOLOGY_ACCESS_H

#include "common/settings/settings.h"

/*
 * A bit for each usable file in `folder` (/dev), by the number that ends its name. A device cgroup
 * clears bits, and a visible-devices variable does not.
 */
uint64_t iccl_access_survey(const char *folder, enum iccl_device_id vendor);

#endif
