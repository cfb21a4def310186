/* A test that is a job: forked ranks, on pretended nodes that reach each other over loopback. */
#ifndef ICCL_TESTS_JOB_H
#define ICCL_TESTS_JOB_H

#include "tests/api/results.h"
#include "tests/faults/round.h"

/* What a rank knows. Ranks fill the nodes n1, n2... in blocks. */
struct job {
    infinicclComm_t world; /* a rank that has ended it sets this to NULL */
    int rank, size, nodes;
};

struct job_plan {
    void (*run)(struct job *job);
    int size, nodes;
};

/* An entry of CMocka's list. The test fails when an assertion of any rank does, or a rank hangs. */
#define JOB(run, size, nodes)                                                       \
    {                                                                               \
#run " (" #size " on " #nodes ")", job_test, NULL, NULL, &(struct job_plan) \
        {                                                                           \
            run, size, nodes                                                        \
        }                                                                           \
    }
void job_test(void **plan);
void job_run(const struct job_plan *plan);

/* A barrier that makes no call of the library. */
void job_meet(void);
/* The same for the `count` ranks that are left, once in a job. */
void job_meet_survivors(int count);

/* Both are collective over the job, and keep its order. */
infinicclComm_t job_split(const struct job *job);
infinicclComm_t job_init_rank(const struct job *job);

/* Of elements: several fragments, or for a sanitizer, which is slow, just enough for CMA. */
size_t job_large_count(void);
/* A round on a communicator that has the job's ranks in their order. */
struct round job_round(const struct job *job, infinicclComm_t comm, enum round_call call,
                       size_t count);
void job_free_round(struct round *round);
/* Asserts that the round's result is right, and frees it. */
void job_check_round(struct round *round);
/* Makes and checks a call of each kind. */
void job_exercise(const struct job *job, infinicclComm_t comm, size_t count);

#endif
