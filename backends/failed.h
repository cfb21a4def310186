/* The backend of a communicator that could not be opened, but is yet to be shrunk. */
#ifndef ICCL_BACKENDS_FAILED_H
#define ICCL_BACKENDS_FAILED_H

#include "backends/backend.h"

/* Every call returns `error`, with this thread's present message. Not collective. */
infinicclResult_t iccl_failed_open(struct iccl_team *team, infinicclResult_t error,
                                   struct iccl_backend **backend);

#endif
