/*
 * Whether compressing pays, from what this rank has measured: its link's speed, its codec's speed
 * and the ratio. Each sender decides alone, since every fragment says whether it is compressed.
 * Whatever is not in use is tried now and then, for about a hundredth of the time.
 */
#ifndef ICCL_NATIVE_COMPRESSION_POLICY_H
#define ICCL_NATIVE_COMPRESSION_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. Costs are nanoseconds a byte. */
struct iccl_compression_policy {
    double link_costs[3]; /* the latest samples; their median counts */
    unsigned probes, samples;
    double codec_cost, wire_share; /* of encoding; the frame's size over the data's */
    uint64_t next_probe, next_trial;
};

/* Whether these bytes should travel as they are, so that their receiver can time the link. */
bool iccl_compression_policy_wants_probe(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now);
void iccl_compression_policy_probe_sent(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t now);
void iccl_compression_policy_link_timed(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t duration);

bool iccl_compression_policy_wants_codec(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now);
void iccl_compression_policy_codec_timed(struct iccl_compression_policy *policy, size_t bytes,
                                         size_t wire_bytes, uint64_t start, uint64_t end);

/* True until there is a reason to think otherwise. */
bool iccl_compression_policy_pays(const struct iccl_compression_policy *policy);
/* 0 until it is known. */
double iccl_compression_policy_link_cost(const struct iccl_compression_policy *policy);

#endif
