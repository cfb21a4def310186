#include "tests/faults/flight.h"

#include <stdlib.h>
#include <string.h>

static void note_end(void *argument, infinicclResult_t result)
{
    struct flight *flight = argument;
    flight->result = result;
    sem_post(&flight->ended);
}

bool flight_post(struct flight *flight, const struct round *round, bool notify)
{
    size_t elements = round_elements(round) + 1;
    free(flight->round.send);
    int32_t *const device[] = {flight->round.device[0], flight->round.device[1]};
    flight->round = *round;
    memcpy(flight->round.device, device, sizeof device);
    flight->round.send = calloc(2 * elements, sizeof *round->send);
    if (!flight->round.send)
        return false;
    flight->round.recv = flight->round.send + elements;
    if (infinicclGroupStart() || round_run(&flight->round) ||
        infinicclGroupEndAsync(&flight->request))
        return false;
    if (!notify)
        return true;
    infinicclRequest_t request = flight->request;
    flight->request = NULL;
    return !sem_init(&flight->ended, 0, 0) && !infinicclRequestNotify(request, note_end, flight);
}

infinicclResult_t flight_await(struct flight *flight)
{
    if (flight->request)
        return infinicclRequestWait(flight->request);
    while (sem_wait(&flight->ended) != 0)
        continue;
    if (flight->result != infinicclSuccess)
        infinicclGetLastError(flight->round.comm);
    return flight->result;
}
