/* Estimates the time that --iccl-compress=int8 would save a rank in its steady state. */
#ifndef ICCL_REPORT_SAVING_H
#define ICCL_REPORT_SAVING_H

#include "tools/report/causes.h"

/* Starts as zeros. */
struct saving {
    struct saving_sums {
        double link;         /* of all spans of the kind, of which some may run at once */
        double spared, cost; /* on the link, and in the codec */
    } calls, requests;
    double awaited; /* time on the link in RequestWait, for requests that the codec would touch */
};

/* Takes any span. */
void saving_add(struct saving *saving, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis);
/* `flight_link` is the time in which any request of the rank was on the link. */
void saving_store(const struct saving *saving, double flight_link, json_t *object);

#endif
