/*
 * Runs collectives across islands, and ends each when its result is ready. Of Gather, Scatter and
 * AllToAll it runs only the part that a library moves, as a vendor communicator does. With one
 * vendor it so passes on every call that it does not compress.
 */
#ifndef ICCL_HYBRID_BRIDGE_H
#define ICCL_HYBRID_BRIDGE_H

#include "backends/backend.h"

/*
 * Collective, but may fail on this rank alone. `vendor_comm` outlives it, and is NULL on a CPU
 * rank. `open_host` opens backends for host memory: one between the islands, and one among the CPU
 * ranks.
 */
infinicclResult_t iccl_bridge_open(struct iccl_team *team, struct iccl_boot *boot,
                                   iccl_backend_open *open_host, struct iccl_backend *vendor_comm,
                                   bool has_kernels, struct iccl_backend **bridge);

#endif
