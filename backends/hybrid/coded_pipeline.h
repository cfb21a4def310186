/*
 * The pipeline between islands for a call that GPUs compress. Ranks with our kernels encode, decode
 * and reduce in their own memory; the others do the same on the host, with the same frames.
 *
 *   0     each island reduces every shard to its proxy, who encodes it
 *   1, 2  the messages' lengths cross, and then the messages
 *   3     each owner decodes and reduces its terms, and encodes the result
 *   4, 5  as 1 and 2, from the owners
 *   6     proxies decode, and deliver in their islands
 *
 * Those are a slice's waves, and each wave has seven slices. Between nodes of one vendor the
 * messages go through its library, and between vendors through host memory.
 */
#ifndef ICCL_HYBRID_CODED_PIPELINE_H
#define ICCL_HYBRID_CODED_PIPELINE_H

#include "backends/hybrid/coded_wave.h"

/* Starts as zeros but for `map` and `wave.has_kernels`. */
struct iccl_coded_pipeline {
    const struct iccl_shard_map *map;
    struct iccl_coded_wave wave;
    char setting[ICCL_SETTING_VALUE_MAX]; /* of the latest call */
    bool noticed;
};

void iccl_coded_pipeline_release(struct iccl_coded_pipeline *pipeline);

/* As their namesakes in pipeline.h. */
size_t iccl_coded_pipeline_steps(const struct iccl_coded_pipeline *pipeline,
                                 const struct iccl_call *call);
infinicclResult_t iccl_coded_pipeline_prepare(struct iccl_coded_pipeline *pipeline,
                                              struct iccl_runner_task *task);
void iccl_coded_pipeline_write(struct iccl_coded_pipeline *pipeline, struct iccl_runner_task *task,
                               size_t index);
/* After each wave, so that no result of a damaged message is announced. */
infinicclResult_t iccl_coded_pipeline_check(const struct iccl_coded_pipeline *pipeline,
                                            const struct iccl_runner_task *task);

#endif
