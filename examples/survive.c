/*
 * A computation that outlives its ranks. It sums a series, a block of terms at each step. The ranks
 * that are given as arguments kill themselves on the way, and the result stays the same:
 *
 *     srun --iccl-survive=yes -n 4 ./survive 0 2
 *
 * srun then exits with 86, for "finished with fewer ranks".
 */
#include <signal.h>

#include "example.h"

enum { STEPS = 200, TERMS = 10000 };

/* Every rank has all of it. A call that fails may leave anything in its buffer, so none gets this.
 */
struct state {
    int64_t step, sum;
};

static infinicclResult_t take_step(const struct job *job, struct state *state)
{
    int64_t part = 0;
    for (int64_t term = job->rank; term < TERMS; term += job->size)
        part += state->step * TERMS + term;
    infinicclResult_t result =
        infinicclAllReduce(&part, &part, 1, infinicclInt64, infinicclSum, job->comm, NULL);
    if (result == infinicclSuccess)
        *state = (struct state){state->step + 1, state->sum + part};
    return result;
}

/* The last call may have ended on some survivors only, so all take the state that is furthest on.
 */
static infinicclResult_t catch_up(const struct job *job, struct state *state)
{
    int64_t newest = state->step * job->size + job->rank;
    struct state copy = *state;
    infinicclResult_t result =
        infinicclAllReduce(&newest, &newest, 1, infinicclInt64, infinicclMax, job->comm, NULL);
    if (result == infinicclSuccess)
        result = infinicclBcast(&copy, sizeof copy, infinicclChar, (int)(newest % job->size),
                                job->comm, NULL);
    if (result == infinicclSuccess)
        *state = copy;
    return result;
}

/* Returns how many ranks it has left out. If this is one of them, the program ends here. */
static int shrink(struct job *job)
{
    const int before = job->size;
    infinicclComm_t survivors;
    infinicclResult_t result = infinicclCommShrink(job->comm, &survivors), error;
    CHECK(infinicclCommGetAsyncError(job->comm, &error));
    if (result == infinicclNotSupported && error == infinicclSuccess)
        return 0; /* an MPI backend, which is fine as long as all live */
    CHECK(result);
    CHECK(infinicclCommDestroy(job->comm));
    job->comm = survivors;
    CHECK(infinicclCommCount(survivors, &job->size));
    CHECK(infinicclCommUserRank(survivors, &job->rank));
    return before - job->size;
}

int main(int argc, char **argv)
{
    struct job job = start(&argc, &argv);
    struct state state = {0, 0};
    int64_t last_step = -1;
    for (int i = 1; i < argc; i++)
        if (strtol(argv[i], NULL, 10) == job.rank)
            last_step = i * STEPS / argc;

    /* The last shrink keeps a rank that is done from leaving while another still needs it. */
    infinicclResult_t result;
    do {
        result = catch_up(&job, &state);
        while (result == infinicclSuccess && state.step < STEPS) {
            if (state.step == last_step)
                raise(SIGKILL);
            result = take_step(&job, &state);
        }
        if (result != infinicclRemoteError)
            CHECK(result);
    } while (shrink(&job) || result != infinicclSuccess);

    const int64_t terms = (int64_t)STEPS * TERMS;
    job.wrong = state.sum != terms * (terms - 1) / 2;
    return finish(&job, "survive", NULL, NULL);
}
