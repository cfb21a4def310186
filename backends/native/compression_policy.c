#include "backends/native/compression_policy.h"

#include <math.h>

#include "common/util/macros.h"

#define LEAST_PROBE_BYTES (32 * ICCL_KIB)
/* Times the duration of a probe or a trial, until the next. Each holds up the peers too. */
#define REST 400
#define SAMPLES 3
#define SLOW_LINK_COST 2 /* 4 Gbit/s */
#define MOST_TIME 0.9    /* of the plain time, for the codec to be used */

/* A busy CPU makes a fast link's probes slower. A shaper's burst makes a slow link's faster. */
double iccl_compression_policy_link_cost(const struct iccl_compression_policy *policy)
{
    if (policy->samples < SAMPLES)
        return 0;
    return policy->link_least > SLOW_LINK_COST ? fmin(policy->link_most, 2 * policy->link_least)
                                               : policy->link_least;
}

/*
 * A byte's time in a form. Decoding is taken to cost what encoding does, and the link works while
 * the codec does, but for the ends of each message. Beside a fast link every pass over memory
 * counts: to find a bound, to adopt a value, and to decode into a buffer that the cache does not
 * hold.
 */
static double time_in(const struct iccl_compression_policy *policy, enum iccl_codec_form form)
{
    const bool strong = form == ICCL_FORM_STRONG;
    const double link = iccl_compression_policy_link_cost(policy);
    const double passes =
        2 * (strong ? policy->strong_cost : 1) + (link > SLOW_LINK_COST ? 0 : 1.5);
    const double coding = passes * policy->codec_cost;
    const double moving = link * policy->wire_share * (strong ? policy->strong_share : 1);
    return fmax(coding, moving) + fmin(coding, moving) / 4;
}

enum iccl_codec_form iccl_compression_policy_form(const struct iccl_compression_policy *policy)
{
    return policy->comparisons &&
                   time_in(policy, ICCL_FORM_STRONG) < time_in(policy, ICCL_FORM_FAST)
               ? ICCL_FORM_STRONG
               : ICCL_FORM_FAST;
}

bool iccl_compression_policy_has_decided(const struct iccl_compression_policy *policy)
{
    return policy->samples >= SAMPLES && policy->timings >= SAMPLES;
}

bool iccl_compression_policy_pays(const struct iccl_compression_policy *policy)
{
    double link = iccl_compression_policy_link_cost(policy);
    return !iccl_compression_policy_has_decided(policy) ||
           time_in(policy, iccl_compression_policy_form(policy)) < MOST_TIME * link;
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
    double rest = (double)iccl_min(REST / 8 * (size_t)(policy->probes - SAMPLES + 1), REST);
    policy->next_probe = now + (uint64_t)(rest * (double)bytes * (link ? link : 1));
}

void iccl_compression_policy_link_timed(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t duration)
{
    const double cost = (double)(duration + 1) / (double)bytes;
    /* A delay, or a link that has become slower: the next probes tell which. */
    policy->late = policy->samples && cost > 4 * policy->link_least ? policy->late + 1 : 0;
    if (!policy->samples++ || policy->late == SAMPLES) {
        policy->link_least = policy->link_most = cost;
        policy->late = 0;
    }
    if (policy->late)
        policy->next_probe = 0;
    policy->link_least = fmin(cost, 1.01 * policy->link_least);
    policy->link_most = fmax(cost, 0.95 * policy->link_most);
}

/* Beside a slow link a bound costs nothing, and a later part of the call may well compress. */
uint64_t iccl_compression_policy_rests_until(const struct iccl_compression_policy *policy)
{
    return iccl_compression_policy_pays(policy) ||
                   iccl_compression_policy_link_cost(policy) > SLOW_LINK_COST
               ? 0
               : policy->next_bound;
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

/* A rank that lost its CPU meanwhile must not turn the codec off. */
static void blend_cost(double *mean, double sample, double weight)
{
    blend(mean, *mean ? fmin(sample, 2 * *mean) : sample, weight);
}

static double duration(const struct iccl_encoding *encoding)
{
    return (double)(encoding->end - encoding->start + 1);
}

void iccl_compression_policy_codec_timed(struct iccl_compression_policy *policy,
                                         const struct iccl_encoding *encoding, uint64_t setup)
{
    const bool strong = encoding->form == ICCL_FORM_STRONG && policy->comparisons;
    const double bytes = (double)encoding->bytes;
    const double cost = duration(encoding) / bytes / (strong ? policy->strong_cost : 1);
    /* A trial takes a few pieces and keeps the best time, as the first finds the caches cold. */
    if (!iccl_compression_policy_pays(policy))
        policy->timings = 0;
    const bool is_trial = policy->timings < SAMPLES;
    if (is_trial)
        policy->codec_cost = policy->timings++ ? fmin(policy->codec_cost, cost) : cost;
    else
        blend_cost(&policy->codec_cost, cost, 0.125);
    blend(&policy->wire_share,
          (double)encoding->wire_bytes / bytes / (strong ? policy->strong_share : 1),
          is_trial ? 0.5 : 0.125);
    if (!iccl_compression_policy_pays(policy))
        policy->rest = iccl_min(4 * policy->rest + 4, REST);
    else if (!is_trial)
        policy->rest = 0;
    policy->next_trial = encoding->end + (uint64_t)(policy->rest * 4 * bytes * policy->codec_cost);
    policy->next_bound = iccl_max(policy->next_bound, policy->next_trial + policy->rest * setup);
}

bool iccl_compression_policy_wants_comparison(const struct iccl_compression_policy *policy,
                                              uint64_t now)
{
    /* The strong form can save no more than the link's time, and never comes free. */
    const double moving = iccl_compression_policy_link_cost(policy) * policy->wire_share;
    return now >= policy->next_comparison &&
           (moving > policy->codec_cost ||
            iccl_compression_policy_form(policy) == ICCL_FORM_STRONG);
}

void iccl_compression_policy_compared(struct iccl_compression_policy *policy,
                                      const struct iccl_encoding *fast,
                                      const struct iccl_encoding *strong)
{
    /* The first ones fault memory in and seek the row length, so the next replace them at once. */
    const bool is_early = ++policy->comparisons <= 4;
    const double weight = is_early ? 1 : 0.25;
    blend_cost(&policy->strong_cost, fmax(duration(strong) / duration(fast), 1), weight);
    blend(&policy->strong_share, (double)strong->wire_bytes / (double)fast->wire_bytes, weight);
    const double cost = (double)fast->bytes * policy->codec_cost * policy->strong_cost;
    policy->next_comparison =
        policy->comparisons < 4 ? 0 : strong->end + (uint64_t)(REST * cost / 4);
}
