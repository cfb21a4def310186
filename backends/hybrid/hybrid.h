/* The backend for several vendors: that of the libraries, with a bridge between their islands. */
#ifndef ICCL_HYBRID_H
#define ICCL_HYBRID_H

#include "backends/vendor/ccl.h"

/* As iccl_ccl_open, for a team of several vendors, or of one whose GPUs may compress between nodes.
 */
infinicclResult_t iccl_hybrid_open(struct iccl_team *team, struct iccl_boot *boot,
                                   const struct iccl_ccl_setup *setup,
                                   struct iccl_backend **backend);

#endif
