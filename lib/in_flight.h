/* What a communicator's record says of its calls in flight: whether anyone waits, and for which. */
#ifndef ICCL_IN_FLIGHT_H
#define ICCL_IN_FLIGHT_H

#include "lib/comm.h"

/* A RequestTest shows for this long that the program needs the request. */
#define ICCL_TEST_COUNTS_FOR ICCL_SECOND

/* From inside, every few milliseconds while nothing moves. */
void iccl_in_flight_record_stall(const struct iccl_comm *comm, uint64_t now);

#endif
