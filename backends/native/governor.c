#include "backends/native/governor.h"

#include <math.h>

#include "common/util/macros.h"

#define LEAST_PROBE_BYTES (32 * ICCL_KIB)
#define REST 100 /* times the duration of a probe or a trial, until the next */
#define SAMPLES 3

double iccl_governor_link_cost(const struct iccl_governor *governor)
{
    const double *cost = governor->link_costs;
    if (governor->samples < SAMPLES)
        return 0;
    return fmax(fmin(cost[0], cost[1]), fmin(fmax(cost[0], cost[1]), cost[2]));
}

/* Decoding is taken to cost what encoding does. A fast link costs CPU time, so nothing overlaps. */
bool iccl_governor_pays(const struct iccl_governor *governor)
{
    double link = iccl_governor_link_cost(governor);
    return !link || 2 * governor->codec_cost + link * governor->wire_share < 0.95 * link;
}

bool iccl_governor_wants_probe(const struct iccl_governor *governor, size_t bytes, uint64_t now)
{
    return bytes >= LEAST_PROBE_BYTES && now >= governor->next_probe;
}

void iccl_governor_probe_sent(struct iccl_governor *governor, size_t bytes, uint64_t now)
{
    if (++governor->probes < SAMPLES)
        return;
    double link = iccl_governor_link_cost(governor);
    governor->next_probe = now + (uint64_t)(REST * (double)bytes * (link ? link : 1));
}

void iccl_governor_link_timed(struct iccl_governor *governor, size_t bytes, uint64_t duration)
{
    governor->link_costs[governor->samples++ % SAMPLES] = (double)(duration + 1) / (double)bytes;
}

bool iccl_governor_wants_codec(const struct iccl_governor *governor, size_t bytes, uint64_t now)
{
    return !iccl_governor_wants_probe(governor, bytes, now) &&
           (iccl_governor_pays(governor) || now >= governor->next_trial);
}

static void blend(double *mean, double sample, double weight)
{
    *mean += (*mean ? weight : 1) * (sample - *mean);
}

void iccl_governor_codec_timed(struct iccl_governor *governor, size_t bytes, size_t wire_bytes,
                               uint64_t start, uint64_t end)
{
    /* A rank that lost its CPU meanwhile must not turn the codec off. A rare trial counts more. */
    double cost = (double)(end - start) / (double)bytes;
    if (governor->codec_cost)
        cost = fmin(cost, 2 * governor->codec_cost);
    double weight = iccl_governor_pays(governor) ? 0.125 : 0.5;
    blend(&governor->codec_cost, cost, weight);
    blend(&governor->wire_share, (double)wire_bytes / (double)bytes, weight);
    governor->next_trial = end + (uint64_t)(REST * (double)bytes * governor->codec_cost);
}
