/* The backend for several vendors: that of the libraries, with a bridge between their islands. */
#ifndef ICCL_HYBRID_H
#define ICCL_HYBRID_H

#include "backends/vendor/ccl.h"

/* As iccl_ccl_open, for several vendors. `open_host` opens a backend for host memory alone. */
infinicclResult_t iccl_hybrid_open(struct iccl_team *team, struct iccl_boot *boot,
                                   const struct iccl_ccl_library *library,
                                   iccl_backend_open *open_staged, iccl_backend_open *open_host,
                                   struct iccl_backend **backend);

#endif
