#include "backends/native/compression_policy.h"

#include <math.h>

#include "common/util/macros.h"

#define LEAST_PROBE_BYTES (32 * ICCL_KIB)
#define REST 100 /* times the duration of a probe or a trial, until the next */
#define SAMPLES 3

double iccl_compression_policy_link_cost(const struct iccl_compression_policy *policy)
{
    const double *cost = policy->link_costs;
    if (policy->samples < SAMPLES)
        return 0;
    return fmax(fmin(cost[0], cost[1]), fmin(fmax(cost[0], cost[1]), cost[2]));
}

/* Decoding is taken to cost what encoding does. A fast link costs CPU time, so nothing overlaps. */
bool iccl_compression_policy_pays(const struct iccl_compression_policy *policy)
{
    double link = iccl_compression_policy_link_cost(policy);
    return !link || 2 * policy->codec_cost + link * policy->wire_share < 0.95 * link;
}

bool iccl_compression_policy_wants_probe(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now)
{
    return bytes >= LEAST_PROBE_BYTES && now >= policy->next_probe;
}

void iccl_compression_policy_probe_sent(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t now)
{
    if (++policy->probes < SAMPLES)
        return;
    double link = iccl_compression_policy_link_cost(policy);
    policy->next_probe = now + (uint64_t)(REST * (double)bytes * (link ? link : 1));
}

void iccl_compression_policy_link_timed(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t duration)
{
    policy->link_costs[policy->samples++ % SAMPLES] = (double)(duration + 1) / (double)bytes;
}

bool iccl_compression_policy_wants_codec(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now)
{
    return !iccl_compression_policy_wants_probe(policy, bytes, now) &&
           (iccl_compression_policy_pays(policy) || now >= policy->next_trial);
}

static void blend(double *mean, double sample, double weight)
{
    *mean += (*mean ? weight : 1) * (sample - *mean);
}

void iccl_compression_policy_codec_timed(struct iccl_compression_policy *policy, size_t bytes,
                                         size_t wire_bytes, uint64_t start, uint64_t end)
{
    /* A rank that lost its CPU meanwhile must not turn the codec off. A rare trial counts more. */
    double cost = (double)(end - start) / (double)bytes;
    if (policy->codec_cost)
        cost = fmin(cost, 2 * policy->codec_cost);
    double weight = iccl_compression_policy_pays(policy) ? 0.125 : 0.5;
    blend(&policy->codec_cost, cost, weight);
    blend(&policy->wire_share, (double)wire_bytes / (double)bytes, weight);
    policy->next_trial = end + (uint64_t)(REST * (double)bytes * policy->codec_cost);
}
