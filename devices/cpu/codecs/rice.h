/*
 * The grid points of the strong form of abs and rel, a chunk at a time: the best of a few
 * predictors, and a Rice code of what that misses. The decoder needs nothing from earlier blocks.
 */
#ifndef ICCL_CODECS_RICE_H
#define ICCL_CODECS_RICE_H

#include "devices/cpu/codecs/bytes.h"
#include "devices/cpu/codecs/loops.h"

struct iccl_rice;

/* NULL if memory is short. Release it with free. */
struct iccl_rice *iccl_rice_make(const struct iccl_codec_loops *loops);
const struct iccl_codec_loops *iccl_rice_loops(const struct iccl_rice *rice);
/* Room for all the points of a block, aligned to a cache line. Zeros come before it. */
uint32_t *iccl_rice_points(struct iccl_rice *rice);

/* The `groups` of points from number `first` on, at most ICCL_CHUNK. Those before are in place. */
bool iccl_rice_write(struct iccl_rice *rice, size_t first, size_t groups, struct iccl_writer *out);
bool iccl_rice_read(struct iccl_rice *rice, size_t first, size_t groups, struct iccl_reader *in);

/* After writing a block of `count` points: now and then seeks their strides, for later blocks.
 */
void iccl_rice_learn(struct iccl_rice *rice, size_t count);

#endif
