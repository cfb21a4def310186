/*
 * The pipeline between islands. A slice takes four steps, and four slices are under way:
 *
 *   collect     each island reduces every shard to its proxy; or the input comes to the host
 *   converge    proxies send to owners, who reduce; or a Broadcast's root deals out the shards
 *   diverge     owners send to their proxies; or to a Reduce's root
 *   deliver     proxies broadcast in their islands; or the result goes to the user's buffer
 *
 * The first and the last are calls for the island and copies; the others cross in host memory.
 */
#ifndef ICCL_HYBRID_PIPELINE_H
#define ICCL_HYBRID_PIPELINE_H

#include "backends/hybrid/shard_map.h"
#include "backends/runner.h"

/* The runner's parts. The first can name the rank that holds a call up, so it is asked first. */
enum { ICCL_PART_CROSS, ICCL_PART_ISLAND };

struct iccl_pipeline {
    struct iccl_shard_map map;
    /* The calls of the latest step. */
    struct iccl_call *island_calls, cross_calls[2];
    int island_count, cross_count;
    struct iccl_error_share parts[2];
    size_t *blocks;
};

/* `pipeline` is zeroed. Release it after a failure too. */
infinicclResult_t iccl_pipeline_init(struct iccl_pipeline *pipeline, const struct iccl_team *team);
void iccl_pipeline_release(struct iccl_pipeline *pipeline);

/* How many steps a collective takes. */
size_t iccl_pipeline_steps(const struct iccl_pipeline *pipeline, const struct iccl_call *call);
/* See iccl_task_prepare. */
infinicclResult_t iccl_pipeline_prepare(const struct iccl_pipeline *pipeline,
                                        struct iccl_runner_task *task);
/* Writes step `index` as a wave. */
void iccl_pipeline_write(struct iccl_pipeline *pipeline, struct iccl_runner_task *task,
                         size_t index);

#endif
