/*
 * Whether compressing pays, and in which form, from what this rank has measured: its link's speed,
 * its codec's speed and the ratio. Each sender decides alone, since every fragment says how it is
 * coded. Whatever is not in use is tried now and then, for about a hundredth of the time in all.
 */
#ifndef ICCL_NATIVE_COMPRESSION_POLICY_H
#define ICCL_NATIVE_COMPRESSION_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "devices/cpu/codecs/codec.h"

/* Starts as zeros. Costs are nanoseconds a byte. */
struct iccl_compression_policy {
    double link_least, link_most; /* of the probes; both drift towards the latest */
    unsigned late;                /* probes in a row that took far longer than the least */
    unsigned probes, samples, timings, comparisons;
    unsigned rest;                 /* of the codec, in trials; it grows while they fail */
    double codec_cost, wire_share; /* of encoding the fast form; the frame's size over the data's */
    double strong_cost, strong_share; /* as multiples of those two, on the same data */
    uint64_t next_probe, next_trial, next_bound, next_comparison;
};

/* One piece that was given to the codec. */
struct iccl_encoding {
    enum iccl_codec_form form;
    size_t bytes, wire_bytes;
    uint64_t start, end;
};

/* Whether these bytes should travel as they are, so that their receiver can time the link. */
bool iccl_compression_policy_wants_probe(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now);
void iccl_compression_policy_probe_sent(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t now);
void iccl_compression_policy_link_timed(struct iccl_compression_policy *policy, size_t bytes,
                                        uint64_t duration);

/* Until when a call had better not even work out its bound, and travel as it is. */
uint64_t iccl_compression_policy_rests_until(const struct iccl_compression_policy *policy);
bool iccl_compression_policy_wants_codec(const struct iccl_compression_policy *policy, size_t bytes,
                                         uint64_t now);
/* `setup` is the time spent on bounds since the last piece. */
void iccl_compression_policy_codec_timed(struct iccl_compression_policy *policy,
                                         const struct iccl_encoding *encoding, uint64_t setup);

/* For a codec with two forms: whether to encode the next piece in both. */
bool iccl_compression_policy_wants_comparison(const struct iccl_compression_policy *policy,
                                              uint64_t now);
void iccl_compression_policy_compared(struct iccl_compression_policy *policy,
                                      const struct iccl_encoding *fast,
                                      const struct iccl_encoding *strong);

/* False at first, and during a trial of the codec. */
bool iccl_compression_policy_has_decided(const struct iccl_compression_policy *policy);
/* True also while it has not decided. */
bool iccl_compression_policy_pays(const struct iccl_compression_policy *policy);
/* The fast one until there is a reason for the other. */
enum iccl_codec_form iccl_compression_policy_form(const struct iccl_compression_policy *policy);
/* 0 until it is known. */
double iccl_compression_policy_link_cost(const struct iccl_compression_policy *policy);

#endif
