/*
 * Data-parallel training: a small network learns a noisy function, and the ranks average their
 * gradients at every step. Compare the final loss with and without compression:
 *
 *     srun --iccl -N 4 ./train
 *     srun --iccl-compress=int8 --iccl-compress-when=always -N 4 ./train
 *
 * It marks its steps and names its communicator, for the report of --iccl-profile.
 */
#include <math.h>
#include <string.h>

#include "example.h"

enum { INPUTS = 64, HIDDEN = 256, FEATURES = 8, BATCH = 32, STEPS = 2400, TEST_SAMPLES = 8192 };

struct network {
    float hidden[HIDDEN][INPUTS], bias[HIDDEN], output[HIDDEN];
};

#define WEIGHTS (sizeof(struct network) / sizeof(float))

static float teacher[FEATURES][INPUTS];

/* Between -1 and 1. */
static float draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (float)(*state >> 40) / (1 << 23) - 1;
}

static void fill(float *values, size_t count, float scale, uint64_t *state)
{
    for (size_t i = 0; i < count; i++)
        values[i] = scale * draw(state);
}

static float dot(const float *a, const float *b, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Draws a sample and returns its squared error. Adds to the gradient if there is one. */
static float learn(const struct network *net, struct network *gradient, uint64_t *state)
{
    float x[INPUTS], active[HIDDEN], target = 0.2f * draw(state);
    fill(x, INPUTS, 1, state);
    for (int i = 0; i < FEATURES; i++)
        target += (i % 2 ? -1.0f : 1.0f) * fabsf(dot(teacher[i], x, INPUTS));
    for (int i = 0; i < HIDDEN; i++)
        active[i] = fmaxf(dot(net->hidden[i], x, INPUTS) + net->bias[i], 0);
    float error = dot(net->output, active, HIDDEN) - target;
    for (int i = 0; gradient && i < HIDDEN; i++) {
        float back = active[i] > 0 ? error * net->output[i] / BATCH : 0;
        gradient->output[i] += error * active[i] / BATCH;
        gradient->bias[i] += back;
        for (int j = 0; j < INPUTS; j++)
            gradient->hidden[i][j] += back * x[j];
    }
    return error * error;
}

static float test_loss(const struct network *net)
{
    uint64_t state = 2;
    float loss = 0;
    for (int i = 0; i < TEST_SAMPLES; i++)
        loss += learn(net, NULL, &state) / TEST_SAMPLES;
    return loss;
}

int main(int argc, char **argv)
{
    static struct network net, gradient;
    static float velocity[WEIGHTS];
    float *weights = (float *)&net, *slopes = (float *)&gradient;
    struct job job = start(&argc, &argv);

    CHECK(infinicclCommSetName(job.comm, "gradients"));

    uint64_t shared = 1, own = 1000 + job.rank;
    fill((float *)teacher, sizeof teacher / sizeof(float), 0.2f, &shared);
    fill(weights, WEIGHTS, 0.1f, &shared);
    float first_loss = test_loss(&net);

    for (int step = 0; step < STEPS; step++) {
        memset(&gradient, 0, sizeof gradient);
        for (int i = 0; i < BATCH; i++)
            learn(&net, &gradient, &own);
        CHECK(infinicclAllReduce(slopes, slopes, WEIGHTS, infinicclFloat32, infinicclAvg, job.comm,
                                 NULL));
        /* At higher rates even rounding errors move the final loss by a percent. */
        float rate = 0.03f * (1 - (float)step / STEPS);
        for (size_t i = 0; i < WEIGHTS; i++) {
            velocity[i] = 0.9f * velocity[i] + slopes[i];
            weights[i] -= rate * velocity[i];
        }
        CHECK(infinicclMarkStep());
    }

    float loss = test_loss(&net);
    if (job.rank == 0)
        printf("loss %.6f, from %.6f\n", loss, first_loss);
    job.wrong = !(loss < first_loss / 4);
    return finish(&job, "train", NULL, NULL);
}
