/* A round as a request, with buffers of its own. */
#ifndef ICCL_TESTS_FLIGHT_H
#define ICCL_TESTS_FLIGHT_H

#include <semaphore.h>

#include "tests/faults/round.h"

/* It starts as zeros, and can be posted again once it has ended. */
struct flight {
    struct round round;
    infinicclRequest_t request; /* NULL if a callback has taken it over */
    sem_t ended;
    infinicclResult_t result;
};

/* With `notify` this thread will wait outside the library, so the progress thread meets any fault.
 */
bool flight_post(struct flight *flight, const struct round *round, bool notify);
/* After a failure, infinicclGetLastError(NULL) has the cause. */
infinicclResult_t flight_await(struct flight *flight);

#endif
