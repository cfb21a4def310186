#include "tools/bench/metrics.h"

#include <ctype.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "infiniccl/metric.h"
#include "tools/bench/json.h"
#include "tools/bench/options.h"

#define SSIM_WINDOW 64
#define REFUSE(...) iccl_fail(infinicclInvalidArgument, __VA_ARGS__)

enum { MSE, MAE, MAX_ABS, MAX_REL, REL_L2, PSNR, SSIM, COSINE, P50, P90, P99, P999, BUILT_IN };
_Static_assert(BUILT_IN == ICCL_METRICS_BUILT_IN, "the header counts them");
static const char *const names[BUILT_IN] = {"mse",     "mae",     "max_abs", "max_rel",
                                            "rel_l2",  "psnr",    "ssim",    "cosine",
                                            "err_p50", "err_p90", "err_p99", "err_p999"};

static const infinicclMetric_t *plugins[ICCL_BENCH_LIST_MAX];
static int plugin_count;

const char *iccl_metric_name(int index)
{
    if (index < BUILT_IN)
        return names[index];
    return index < BUILT_IN + plugin_count ? plugins[index - BUILT_IN]->name : NULL;
}

static bool is_column_name(const char *name)
{
    return name && islower((unsigned char)*name) && strlen(name) < 32 &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

infinicclResult_t iccl_metrics_load(const char *path)
{
    /* A bare name means the working folder, as it does for any other file. */
    void *library = dlopen(lasting_text("%s%s", strchr(path, '/') ? "" : "./", path), RTLD_NOW);
    if (!library)
        return REFUSE("--metric: %s", dlerror());
    const infinicclMetric_t *metric = dlsym(library, "infinicclMetric");
    if (!metric)
        return REFUSE("%s does not define infinicclMetric; see infiniccl/metric.h", path);
    if (metric->version != INFINICCL_METRIC_VERSION)
        return REFUSE(
            "%s was built for version %d of infiniccl/metric.h; build it again for version %d",
            path, metric->version, INFINICCL_METRIC_VERSION);
    if (!is_column_name(metric->name) || !metric->add || !metric->merge || !metric->value ||
        !metric->stateBytes || metric->stateBytes > INFINICCL_METRIC_STATE_MAX)
        return REFUSE("%s needs a name of small letters, digits and _, all three functions, and a "
                      "state of 1 to %d bytes",
                      path, INFINICCL_METRIC_STATE_MAX);
    for (int i = 0; iccl_metric_name(i); i++)
        if (strcmp(metric->name, iccl_metric_name(i)) == 0)
            return REFUSE("%s: there is already a metric named %s", path, metric->name);
    plugins[plugin_count++] = metric;
    return infinicclSuccess;
}

static double run_plugin(const struct iccl_side *side, const infinicclMetric_t *metric,
                         const double *reference, const double *result, size_t count)
{
    size_t bytes = iccl_round_up(metric->stateBytes, sizeof(max_align_t));
    char *mine = zeroed(1, bytes), *all = zeroed(side->ranks, bytes);
    metric->add(mine, reference, result, count);
    side->share(mine, all, bytes);
    for (int rank = 1; rank < side->ranks; rank++)
        metric->merge(all, all + rank * bytes);
    double value = metric->value(all);
    free(mine);
    free(all);
    return value;
}

/* Sums each of `count` values over the ranks. */
static void add_up(const struct iccl_side *side, double *values, size_t count)
{
    double *all = zeroed(side->ranks * count, sizeof *all);
    side->share(values, all, count * sizeof *values);
    memset(values, 0, count * sizeof *values);
    for (size_t i = 0; i < side->ranks * count; i++)
        values[i % count] += all[i];
    free(all);
}

double iccl_metrics_range(const struct iccl_side *side, double least, double most)
{
    most = iccl_bench_largest(side, most);
    return fmax(most + iccl_bench_largest(side, -least), 0);
}

/* Wang and others' index, with their constants, on a window of equal weights. */
static double similarity(const double *x, const double *y, size_t count, double range)
{
    double n = (double)count, mean_x = 0, mean_y = 0, variances = 0, covariance = 0;
    for (size_t i = 0; i < count; i++) {
        mean_x += x[i] / n;
        mean_y += y[i] / n;
    }
    for (size_t i = 0; i < count; i++) {
        double dx = x[i] - mean_x, dy = y[i] - mean_y;
        variances += (dx * dx + dy * dy) / n;
        covariance += dx * dy / n;
    }
    double c1 = 1e-4 * range * range, c2 = 9e-4 * range * range;
    return (2 * mean_x * mean_y + c1) / (mean_x * mean_x + mean_y * mean_y + c1) *
           (2 * covariance + c2) / (variances + c2);
}

static unsigned digit_of(double value, int shift)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> shift & 0xff;
}

/*
 * The value that has `below` others before it among all ranks' errors, which are reordered. Doubles
 * without a sign sort as their bits do, so it is found a byte at a time, and no error is sent.
 */
static double select_error(const struct iccl_side *side, double *errors, size_t count, double below)
{
    uint64_t bits = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
        double tally[256] = {0};
        for (size_t i = 0; i < count; i++)
            tally[digit_of(errors[i], shift)]++;
        add_up(side, tally, ICCL_LENGTH(tally));
        unsigned digit = 0;
        for (; digit < 255 && tally[digit] <= below; digit++)
            below -= tally[digit];
        bits = bits << 8 | digit;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            double error = errors[i];
            if (digit_of(error, shift) == digit) {
                errors[i] = errors[kept];
                errors[kept++] = error;
            }
        }
        count = kept;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double range_of(const struct iccl_side *side, const double *values, size_t count)
{
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    return iccl_metrics_range(side, least, most);
}

static void measure(const struct iccl_side *side, const double *reference, double *result,
                    size_t count, double values[BUILT_IN])
{
    enum { COUNT, ABSOLUTE, SQUARES, REFERENCE, RESULT, PRODUCT, WINDOWS, SIMILARITY, SUMS };
    double sums[SUMS] = {(double)count}, range = range_of(side, reference, count), largest = 0;
    for (size_t at = 0; at < count; at += SSIM_WINDOW, sums[WINDOWS]++)
        sums[SIMILARITY] +=
            similarity(reference + at, result + at, iccl_min(count - at, SSIM_WINDOW), range);
    for (size_t i = 0; i < count; i++) {
        double error = isnan(result[i]) ? INFINITY : fabs(result[i] - reference[i]);
        sums[ABSOLUTE] += error;
        sums[SQUARES] += error * error;
        sums[REFERENCE] += reference[i] * reference[i];
        sums[RESULT] += result[i] * result[i];
        sums[PRODUCT] += reference[i] * result[i];
        largest = error > largest ? error : largest;
        result[i] = error;
    }
    add_up(side, sums, SUMS);
    values[MSE] = sums[SQUARES] / sums[COUNT];
    values[MAE] = sums[ABSOLUTE] / sums[COUNT];
    values[MAX_ABS] = iccl_bench_largest(side, largest);
    values[MAX_REL] = values[MAX_ABS] / range;
    values[REL_L2] = sqrt(sums[SQUARES] / sums[REFERENCE]);
    values[PSNR] = 20 * log10(range) - 10 * log10(values[MSE]);
    values[SSIM] = sums[SIMILARITY] / sums[WINDOWS];
    values[COSINE] = sums[PRODUCT] / sqrt(sums[REFERENCE]) / sqrt(sums[RESULT]);
    static const double thousandths[] = {500, 900, 990, 999};
    for (int i = P50; i <= P999; i++)
        values[i] =
            select_error(side, result, count, ceil(sums[COUNT] * thousandths[i - P50] / 1000) - 1);
    for (int i = 0; i < BUILT_IN && sums[COUNT] == 0; i++)
        values[i] = NAN;
}

json_t *iccl_metrics_measure(const struct iccl_side *side, const double *reference, double *result,
                             size_t count)
{
    double values[BUILT_IN + ICCL_BENCH_LIST_MAX];
    for (int i = 0; i < plugin_count; i++)
        values[BUILT_IN + i] = run_plugin(side, plugins[i], reference, result, count);
    measure(side, reference, result, count, values);
    json_t *metrics = json_object();
    for (int i = 0; i < BUILT_IN + plugin_count; i++)
        json_object_set_new(metrics, iccl_metric_name(i), iccl_json_number(values[i]));
    return metrics;
}
