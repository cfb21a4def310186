/* The one place that knows which bootstraps and backends this build has. */
#ifndef ICCL_REGISTRY_H
#define ICCL_REGISTRY_H

#include "backends/backend.h"

/* Finds the job that started this process. */
iccl_boot_method iccl_registry_open_job;

/*
 * A vendor's runtime, loaded at the first call. AUTO gives the first vendor that has a usable
 * device, or else the CPU, and never fails. The message of a failure says what is missing.
 */
infinicclResult_t iccl_registry_open_device(enum iccl_device_id id,
                                            const struct iccl_device **device);

/* Opens the backend that the settings name, or the one that suits the team. */
iccl_backend_open iccl_registry_open_backend;

/* The two vendors whose GPUs a backend needs, with AUTO in place of each that it does not have. */
const enum iccl_device_id *iccl_registry_vendors_of(enum iccl_backend_id id);

/* Loads what a backend needs, without starting it, and says what that was. For iccl-info. */
infinicclResult_t iccl_registry_probe_backend(enum iccl_backend_id id,
                                              const struct iccl_settings *settings,
                                              char detail[ICCL_MESSAGE_MAX]);

#endif
