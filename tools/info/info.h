/* Each of these adds tables to the report. Those that return false have said why, or found a fault.
 */
#ifndef ICCL_INFO_H
#define ICCL_INFO_H

#include "common/settings/settings.h"
#include "tools/info/output.h"

/* What was built, and what loads here. */
void iccl_info_inventory(json_t *report, const struct iccl_settings *settings);
void iccl_info_settings(json_t *report, const struct iccl_settings *settings);

/* Collective, between Init and Finalize. Only rank 0 adds anything. */
bool iccl_info_ranks(json_t *report);

/* Collective if a launcher started it. Then only rank 0 adds anything, or fails for a fault. */
bool iccl_info_check(json_t *report, const struct iccl_settings *settings);

#endif
