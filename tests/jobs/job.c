#include "tests/jobs/job.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 64, HANG_SECONDS = 120 };

static struct {
    pthread_barrier_t all;
    atomic_int survivors;
} * meeting;

void job_meet(void)
{
    pthread_barrier_wait(&meeting->all);
}

void job_meet_survivors(int count)
{
    for (meeting->survivors++; meeting->survivors < count;)
        usleep(1000);
}

static void open_meeting(int size)
{
    meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(meeting != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&meeting->all, &shared, size);
    pthread_barrierattr_destroy(&shared);
}

static void set_variable(const char *name, const char *prefix, int number)
{
    char text[32];
    snprintf(text, sizeof text, "%s%d", prefix, number);
    setenv(name, text, 1);
}

static _Noreturn void run_rank(const struct job_plan *plan, int rank)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(HANG_SECONDS);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    setenv("ICCL_NET", "lo", 1);
    setenv("ICCL_TIMEOUT", "60s", 0);
    setenv("MASTER_ADDR", "127.0.0.1", 1);
    /* Below the ports that the kernel hands out, and apart from those of the next test program. */
    set_variable("MASTER_PORT", "", 10000 + getppid() % 1000 * 10);
    set_variable("WORLD_SIZE", "", plan->size);
    set_variable("RANK", "", rank);
    set_variable("SLURMD_NODENAME", "n", 1 + rank * plan->nodes / plan->size);

    struct job job = {NULL, rank, plan->size, plan->nodes};
    assert_success(infinicclInit(NULL, NULL));
    assert_success(infinicclCommInitAll(&job.world, 0, NULL));
    plan->run(&job);
    if (job.world)
        assert_success(infinicclCommDestroy(job.world));
    assert_success(infinicclFinalize());
    exit(0);
}

/* Returns the status of the first rank that ends badly, which ends the others. */
static int supervise(pid_t *ranks, int count)
{
    int first = 0, status;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        first = first ? first : status;
        for (int i = 0; i < count; i++) {
            if (ranks[i] == ended)
                ranks[i] = 0;
            if (ranks[i] && first)
                kill(ranks[i], SIGKILL);
        }
    }
    return first;
}

void job_run(const struct job_plan *plan)
{
    pid_t ranks[MOST_RANKS];
    assert_in_range(plan->size, 1, MOST_RANKS);
    open_meeting(plan->size);
    fflush(NULL);
    for (int rank = 0; rank < plan->size; rank++) {
        ranks[rank] = fork();
        assert_true(ranks[rank] >= 0);
        if (ranks[rank] == 0)
            run_rank(plan, rank);
    }
    int status = supervise(ranks, plan->size);
    munmap(meeting, sizeof *meeting);
    if (WIFSIGNALED(status))
        fail_msg("a rank ended: %s", strsignal(WTERMSIG(status)));
    assert_int_equal(WEXITSTATUS(status), 0);
}

void job_test(void **plan)
{
    job_run(*plan);
}

infinicclComm_t job_split(const struct job *job)
{
    infinicclComm_t comm;
    assert_success(infinicclCommSplit(job->world, 0, 0, &comm));
    return comm;
}

infinicclComm_t job_init_rank(const struct job *job)
{
    infinicclComm_t comm;
    infinicclUniqueId id;
    if (job->rank == 0)
        assert_success(infinicclGetUniqueId(&id));
    assert_success(infinicclBcast(&id, sizeof id, infinicclChar, 0, job->world, NULL));
    assert_success(infinicclCommInitRank(&comm, job->size, id, job->rank));
    return comm;
}

size_t job_large_count(void)
{
    return getenv("SANITIZED") ? 1 << 15 : 1 << 19;
}

struct round job_round(const struct job *job, infinicclComm_t comm, enum round_call call,
                       size_t count)
{
    static long number;
    struct round round = {.comm = comm, .rank = job->rank, .size = job->size, .number = number++};
    round.call = call;
    round.count = count;
    round.type = infinicclInt32;
    round.send = calloc(round_elements(&round), sizeof *round.send);
    round.recv = calloc(round_elements(&round), sizeof *round.recv);
    assert_true(round.send && round.recv);
    return round;
}

void job_free_round(struct round *round)
{
    free(round->send);
    free(round->recv);
}

void job_check_round(struct round *round)
{
    assert_true(round_is_right(round));
    job_free_round(round);
}

void job_exercise(const struct job *job, infinicclComm_t comm, size_t count)
{
    for (enum round_call call = 0; call <= RING; call++) {
        struct round round = job_round(job, comm, call, count);
        assert_success(round_run(&round));
        job_check_round(&round);
    }
}
