/*
 * Codecs, as the backends use them: blocks of elements to self-checking frames, and back.
 * A codec serves one thread at a time. Pointers need no alignment.
 */
#ifndef ICCL_CODECS_CODEC_H
#define ICCL_CODECS_CODEC_H

#include "common/settings/settings.h"
#include "common/util/types.h"

#include "infiniccl/infiniccl.h"

#define ICCL_CODEC_BLOCK_MAX (512 * ICCL_KIB) /* bytes of elements in one frame */

struct iccl_codec;

/* `setting` is a value of --iccl-compress other than "none". One that cannot be had is an error. */
infinicclResult_t iccl_codec_open(const char *setting, struct iccl_codec **codec);
/* Takes NULL. */
void iccl_codec_close(struct iccl_codec *codec);

/* Whether this rank can have the codec that the settings name, and they allow it. */
infinicclResult_t iccl_codec_check(const struct iccl_settings *settings);

bool iccl_codec_is_lossy(const struct iccl_codec *codec);

/*
 * abs and rel have two forms of code. The strong one is shorter and takes longer, both decode to
 * the same bits, and the decoder tells them apart. A codec encodes the fast one until it is told
 * not to.
 */
enum iccl_codec_form { ICCL_FORM_FAST, ICCL_FORM_STRONG };

bool iccl_codec_has_forms(const struct iccl_codec *codec);
/* Other codecs ignore it. */
void iccl_codec_set_form(struct iccl_codec *codec, enum iccl_codec_form form);

/* The types that a lossy codec serves. The 8-bit floats have no precision to spare. */
static inline bool iccl_codec_may_change(infinicclDataType_t type)
{
    return iccl_type_is_float(type) && !iccl_type_is_float8(type);
}

/*
 * The absolute error that the user allows on a result to which this rank contributes `data`; 0 for
 * a codec without a bound. For `rel` it comes from the range of the ordinary values in `data`,
 * which is never more than the range over all ranks, and so needs no exchange.
 * `data` may be up to `spread` inputs added up, and may already be off by half of the bound.
 */
double iccl_codec_bound(const struct iccl_codec *codec, infinicclDataType_t type, const void *data,
                        size_t count, double spread);

/*
 * Writes a frame that is shorter than the elements, and returns its length; or returns 0 if there
 * is none, and the elements should travel as they are. `frame` has room for the elements' size.
 * A codec with a bound keeps every decoded element within `bound`, after rounding to `type`. NaN,
 * infinities and huge values pass exactly under every codec.
 */
size_t iccl_codec_encode(struct iccl_codec *codec, infinicclDataType_t type, const void *data,
                         size_t count, double bound, void *frame);

/*
 * Gives the same bits on every machine. It trusts nothing: a frame that is truncated, damaged, or
 * of another codec, type or count is RemoteError, and nothing outside `data` is written.
 */
infinicclResult_t iccl_codec_decode(struct iccl_codec *codec, infinicclDataType_t type,
                                    const void *frame, size_t bytes, void *data, size_t count);

/*
 * Writes what a frame decodes to, for the caller that has just made it from `data` within `bound`.
 * That is often quicker than decoding. `to` may be `data`.
 */
infinicclResult_t iccl_codec_adopt(struct iccl_codec *codec, infinicclDataType_t type,
                                   const void *data, size_t count, double bound, const void *frame,
                                   size_t bytes, void *to);

#endif
