#include "tools/bench/study.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/settings/compress.h"
#include "common/util/text.h"
#include "common/util/types.h"
#include "devices/cpu/codecs/codec.h"
#include "devices/cpu/codecs/floats.h"
#include "tools/bench/metrics.h"
#include "tools/bench/ours.h"

struct iccl_study iccl_study_begin(const struct iccl_data *data, const struct iccl_trial *trial,
                                   bool checked)
{
    const struct iccl_bench_call *call = &trial->call;
    size_t count = iccl_trial_input_count(trial, trial->side->rank),
           size = iccl_type_size(call->type);
    char *input = zeroed(count, size);
    iccl_data_read(data, trial, trial->side->rank, 0, count, input);
    ICCL_MUST(infinicclMemcpy(call->send, input, count * size));
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        double value = (double)iccl_element_value(call->type, input, i);
        if (fabs(value) < ICCL_FLOATS_HUGE) { /* as `rel` has it: a fill value widens no bound */
            least = fmin(least, value);
            most = fmax(most, value);
        }
    }
    free(input);
    struct iccl_study study = {.range = iccl_metrics_range(trial->side, least, most)};
    if (checked)
        study.reference = iccl_reference_make(data, trial);
    return study;
}

void iccl_study_end(struct iccl_study *study)
{
    iccl_reference_free(&study->reference);
}

double iccl_study_bound(const struct iccl_study *study, const struct iccl_trial *trial,
                        const char *codec)
{
    if (!iccl_codec_may_change(trial->call.type) || trial->call.op == infinicclProd ||
        !iccl_codec_may_be_lossy(iccl_compress_id(codec)))
        return 0;
    if (strncasecmp(codec, "rel:", 4) == 0)
        return strtod(codec + 4, NULL) * study->range;
    bool absolute = strncasecmp(codec, "abs:", 4) == 0 || strncasecmp(codec, "zfp:", 4) == 0 ||
                    strncasecmp(codec, "sz3:", 4) == 0;
    return absolute ? strtod(codec + 4, NULL) : INFINITY;
}

/* Starts from an output that cannot pass, so that an unwritten element shows. */
static char *run_once(const struct iccl_reference *reference, const struct iccl_trial *trial)
{
    const struct iccl_bench_call *call = &trial->call;
    size_t size = iccl_type_size(call->type), bytes = reference->count * size;
    unsigned char *output = zeroed(reference->count, size);
    for (size_t i = 0; i < reference->count; i++) {
        if (iccl_type_is_float(call->type))
            memset(output + i * size, isnan(reference->values[i]) ? 0 : 0xff, size);
        else
            for (size_t at = i * size; at < (i + 1) * size; at++)
                output[at] = ~reference->bits[at];
    }
    ICCL_MUST(infinicclMemcpy(call->recv, output, bytes));
    iccl_trial_repeat(trial, 1);
    ICCL_MUST(infinicclMemcpy(output, call->recv, bytes));
    return (char *)output;
}

/* Every comparison is one that a NaN fails. */
static bool is_close(double result, double reference, double slack, double bound)
{
    if (isinf(slack))
        return true;
    if (!isfinite(reference))
        return isnan(reference) ? isnan(result) : result == reference;
    return isfinite(result) && fabs(result - reference) <= slack + bound;
}

static uint64_t count_wrong(const struct iccl_reference *reference, infinicclDataType_t type,
                            const char *output, double bound)
{
    size_t size = iccl_type_size(type);
    uint64_t wrong = 0;
    for (size_t i = 0; i < reference->count; i++) {
        if (reference->bits && bound == 0)
            wrong += memcmp(output + i * size, reference->bits + i * size, size) != 0;
        else
            wrong += !is_close((double)iccl_element_value(type, output, i), reference->values[i],
                               reference->slack ? reference->slack[i] : 0, bound);
    }
    return wrong;
}

/* Collective. Within any tolerance, AllReduce still owes all ranks the same bits. */
static bool differs_from_rank_0(const struct iccl_trial *trial, const char *output)
{
    if (trial->call.id != ICCL_BENCH_ALL_REDUCE)
        return false;
    uint64_t mine = iccl_hash(ICCL_HASH_SEED, output, iccl_trial_bytes(trial));
    uint64_t *all = zeroed(trial->side->ranks, sizeof *all);
    trial->side->share(&mine, all, sizeof mine);
    bool differs = all[0] != mine;
    free(all);
    return differs;
}

static json_t *measure(const struct iccl_reference *reference, const struct iccl_trial *trial,
                       const char *output)
{
    double *wanted = zeroed(2 * reference->count, sizeof *wanted),
           *found = wanted + reference->count;
    size_t count = 0;
    for (size_t i = 0; i < reference->count; i++) {
        if (!isfinite(reference->values[i]))
            continue;
        wanted[count] = reference->values[i];
        found[count++] = (double)iccl_element_value(trial->call.type, output, i);
    }
    json_t *metrics = iccl_metrics_measure(trial->side, wanted, found, count);
    free(wanted);
    return metrics;
}

uint64_t iccl_study_check(const struct iccl_study *study, const struct iccl_trial *trial,
                          const char *codec, json_t **metrics)
{
    char *output = run_once(&study->reference, trial), remark[256] = "";
    double bound = iccl_study_bound(study, trial, codec);
    uint64_t wrong = count_wrong(&study->reference, trial->call.type, output, bound);
    if (bound > 0)
        iccl_text_append(remark, sizeof remark, ", under %s", codec);
    if (bound > 0 && isfinite(bound))
        iccl_text_append(remark, sizeof remark, ", which allows an error of %g", bound);
    if (differs_from_rank_0(trial, output) && !wrong) {
        wrong = 1;
        iccl_text_append(remark, sizeof remark, ": its bits are not those of rank 0");
    }
    if (metrics)
        *metrics = measure(&study->reference, trial, output);
    free(output);
    return iccl_trial_tally(trial, wrong, remark);
}
