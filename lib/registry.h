/* The one place that knows which bootstraps and backends this build has. */
#ifndef ICCL_REGISTRY_H
#define ICCL_REGISTRY_H

#include "backends/backend.h"

/* Finds the job that started this process. */
iccl_boot_method iccl_registry_open_job;

/* Opens the backend that the settings name, or the one that suits the team. */
iccl_backend_open iccl_registry_open_backend;

#endif
