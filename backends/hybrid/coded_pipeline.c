#include "backends/hybrid/coded_pipeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/compression.h"
#include "backends/hybrid/pipeline.h"
#include "backends/lossy_notice.h"
#include "backends/vendor/vendor_comm.h"
#include "common/util/log.h"

#define LAST_WAVE 6

/*
 * In their order within a wave: the library's calls, the kernels, and the library's again. What a
 * host computes must come a wave after the device's part, and a wave before.
 */
static const struct {
    iccl_coded_stage *add;
    unsigned char wave[2]; /* on a rank without kernels, and with */
} stages[] = {{iccl_coded_collect, {0, 0}},
              {iccl_coded_send_terms, {2, 2}},
              {iccl_coded_send_results, {5, 5}},
              {iccl_coded_reduce_node, {0, 0}},
              {iccl_coded_encode_terms, {1, 0}},
              {iccl_coded_announce_terms, {1, 1}},
              {iccl_coded_reduce_terms, {3, 3}},
              {iccl_coded_announce_results, {4, 4}},
              {iccl_coded_decode_results, {LAST_WAVE, LAST_WAVE}},
              {iccl_coded_deliver, {LAST_WAVE + 1, LAST_WAVE}}};

static void close_codec(struct iccl_coded_pipeline *pipeline)
{
    struct iccl_coded_wave *wave = &pipeline->wave;
    if (wave->bytes)
        iccl_compression_log(pipeline->map->team, wave->bytes, wave->wire_bytes, pipeline->setting);
    iccl_codec_close(wave->codec);
    wave->codec = NULL;
    wave->bytes = wave->wire_bytes = 0;
}

void iccl_coded_pipeline_release(struct iccl_coded_pipeline *pipeline)
{
    close_codec(pipeline);
    free(pipeline->wave.island_calls);
    free(pipeline->wave.kernels);
}

size_t iccl_coded_pipeline_steps(const struct iccl_coded_pipeline *pipeline,
                                 const struct iccl_call *call)
{
    return iccl_shard_map_slices(pipeline->map, call) + LAST_WAVE + !pipeline->wave.has_kernels;
}

/* A rank holds at most a shard of every rank, and exchanges each with every rank of its node. */
static infinicclResult_t make_room(struct iccl_coded_pipeline *pipeline)
{
    const struct iccl_shard_map *map = pipeline->map;
    struct iccl_coded_wave *wave = &pipeline->wave;
    const size_t ranks = map->team->size, ends = ICCL_CROSSINGS * (ranks + map->count);
    const size_t members = iccl_shard_map_size(map, map->island_of[map->team->rank]);
    const size_t kernels = 2 * iccl_divide_up(ranks, ICCL_MESSAGES_MAX) + 6;
    const size_t island_calls = 2 * (2 * ranks + map->count * members) + ends + kernels;
    if (!wave->island_calls &&
        (wave->island_calls = calloc(island_calls + 2 * ends, sizeof *wave->island_calls)))
        wave->host_calls = wave->island_calls + island_calls;
    if (!wave->kernels)
        wave->kernels = calloc(kernels, sizeof *wave->kernels);
    return wave->island_calls && wave->kernels ? infinicclSuccess : iccl_fail_memory();
}

static infinicclResult_t follow_setting(struct iccl_coded_pipeline *pipeline)
{
    const char *setting = pipeline->map->team->settings.compress;
    if (strcmp(setting, pipeline->setting) == 0)
        return infinicclSuccess;
    close_codec(pipeline);
    memcpy(pipeline->setting, setting, sizeof pipeline->setting);
    return pipeline->wave.has_kernels ? infinicclSuccess
                                      : iccl_codec_open(setting, &pipeline->wave.codec);
}

/* A call's work on the device follows its barrier, and so the end of the call before. */
static infinicclResult_t share_scratch(struct iccl_coded_call *coded,
                                       struct iccl_backend *vendor_comm)
{
    const bool uses_host = !coded->map->by_node || iccl_compression_has_usual_size(coded->codec);
    ICCL_TRY(iccl_vendor_comm_reserve(vendor_comm, false, coded->starts[ICCL_CODED_BUFFERS],
                                      &coded->device));
    coded->elements = coded->device;
    return uses_host ? iccl_vendor_comm_reserve(vendor_comm, true, coded->starts[ICCL_MAILBOXES],
                                                &coded->host)
                     : infinicclSuccess;
}

infinicclResult_t iccl_coded_pipeline_prepare(struct iccl_coded_pipeline *pipeline,
                                              struct iccl_runner_task *task)
{
    const struct iccl_team *team = pipeline->map->team;
    const bool has_kernels = pipeline->wave.has_kernels;
    struct iccl_coded_call coded;
    iccl_coded_call_init(&coded, pipeline->map, task->call);
    const size_t head = iccl_coded_call_bytes(team);
    ICCL_TRY(make_room(pipeline));
    ICCL_TRY(follow_setting(pipeline));
    /* A copy for each shard in and out, two groups of calls, and the barrier's step. */
    ICCL_TRY(iccl_task_prepare(task, 2 * team->size + 3, ICCL_LEASE_PINNED,
                               head + (has_kernels ? 0 : coded.starts[ICCL_CODED_BUFFERS])));
    if (task->call->staging)
        return infinicclSuccess;
    if (!pipeline->noticed && iccl_codec_may_be_lossy(coded.codec)) {
        iccl_lossy_notice_together(team, task->call);
        pipeline->noticed = true;
    }
    if (has_kernels)
        ICCL_TRY(share_scratch(&coded, task->runner->parts[ICCL_PART_ISLAND]));
    else
        coded.elements = coded.host = task->memory + head;
    *(struct iccl_coded_call *)task->memory = coded;
    return has_kernels && !task->plans_stream ? iccl_task_take_stream(task) : infinicclSuccess;
}

void iccl_coded_pipeline_write(struct iccl_coded_pipeline *pipeline, struct iccl_runner_task *task,
                               size_t index)
{
    struct iccl_coded_wave *wave = &pipeline->wave;
    struct iccl_backend *const *parts = task->runner->parts;
    const size_t slices = iccl_shard_map_slices(pipeline->map, task->call);
    wave->task = task;
    wave->island_count = wave->host_count = wave->kernel_count = 0;
    for (size_t i = 0; i < ICCL_LENGTH(stages); i++) {
        const size_t lag = stages[i].wave[wave->has_kernels];
        if (index < lag || index - lag >= slices)
            continue;
        const struct iccl_coded_slice slice =
            iccl_coded_slice_at((struct iccl_coded_call *)task->memory, task->call, index - lag);
        stages[i].add(wave, &slice);
    }
    if (wave->host_count)
        iccl_task_call(task, parts[ICCL_PART_CROSS], wave->host_calls, wave->host_count);
    if (wave->island_count)
        iccl_task_call(task, parts[ICCL_PART_ISLAND], wave->island_calls, wave->island_count);
}

infinicclResult_t iccl_coded_pipeline_check(const struct iccl_coded_pipeline *pipeline,
                                            const struct iccl_runner_task *task)
{
    const struct iccl_team *team = pipeline->map->team;
    ICCL_TRY(pipeline->wave.error);
    if (!((const struct iccl_coded_call *)task->memory)->damaged)
        return infinicclSuccess;
    return iccl_fail(infinicclRemoteError,
                     "in %s, " ICCL_RANK_FORMAT " got a compressed message that is damaged; check "
                     "the network, and that all nodes have the same release",
                     iccl_signature_name(&task->call->signature).text, ICCL_RANK(team, team->rank));
}
