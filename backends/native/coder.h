/* A rank's compression: its codec, the bounds of a call's messages, and when to use them. */
#ifndef ICCL_NATIVE_CODER_H
#define ICCL_NATIVE_CODER_H

#include <string.h>

#include "backends/native/algorithms/layout.h"
#include "backends/native/compression_policy.h"
#include "backends/plan.h"
#include "backends/team.h"
#include "devices/cpu/codecs/codec.h"

/* Starts as zeros but for `team`. */
struct iccl_coder {
    const struct iccl_team *team;
    struct iccl_codec *codec; /* NULL for none */
    struct iccl_compression_policy policy;
    double
        bound; /* on the result of the running collective; negative: for each message; NaN: rest */
    uint64_t setup;       /* the time spent on bounds since the policy was last told */
    uint64_t rests_until; /* the policy's word, for those who do not hold the network's lock */
    unsigned announced;   /* a bit for each choice that has been logged */
    unsigned pieces;
    bool noticed;               /* all ranks have been in an approximated call */
    uint64_t bytes, wire_bytes; /* offered for compression, and what they came to */
    char setting[ICCL_SETTING_VALUE_MAX];
};

/* Whether it has the team's setting, which may have changed since the last call. */
static inline bool iccl_coder_is_current(const struct iccl_coder *coder)
{
    return strcmp(coder->team->settings.compress, coder->setting) == 0;
}

infinicclResult_t iccl_coder_update(struct iccl_coder *coder);
void iccl_coder_release(struct iccl_coder *coder);

/* Before an algorithm is chosen for plan->call: gives the plan two `parcels` if it is compressed.
 */
void iccl_coder_begin(struct iccl_coder *coder, struct iccl_plan *plan,
                      struct iccl_parcel *parcels);
/* Turns the shares of a fresh wave into bounds, and clears those of messages not worth it. */
void iccl_coder_prepare(struct iccl_coder *coder, struct iccl_plan *plan);

/* Encodes a piece of a step, if that pays. Returns the frame's length, or 0. */
size_t iccl_coder_encode(struct iccl_coder *coder, const struct iccl_step *step, const char *from,
                         size_t bytes, char *frame);
infinicclResult_t iccl_coder_decode(const struct iccl_coder *coder, infinicclDataType_t type,
                                    const char *frame, size_t frame_bytes, char *to, size_t bytes);
/* Runs an ICCL_STEP_SEAL. */
infinicclResult_t iccl_coder_seal(struct iccl_coder *coder, const struct iccl_step *step);

/* Whether a piece of a step that goes out as it is should be timed by its receiver. */
bool iccl_coder_probe(struct iccl_coder *coder, size_t bytes);

#endif
