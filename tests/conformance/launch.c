/* The three ways to get ranks: a launcher's job, threads and processes. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tests/conformance/conformance.h"

/* A case that hangs ends by SIGALRM, even if the library's own time-out is what broke. */
enum { CASE_SECONDS = 120, LONG_CASE_SECONDS = 1200 };
/* Every rank works out the reference from all inputs, so a case of more than these is long. */
enum { MANY_RANKS = 64 };

static struct {
    pthread_barrier_t id_ready;
    infinicclUniqueId id;
} * meeting;

static _Thread_local int pretended_cpu = -1;

/* The library's calls come here too. This stands in for a machine with more CPUs. */
__attribute__((visibility("default"))) int sched_getaffinity(pid_t pid, size_t size,
                                                             cpu_set_t *cpus)
{
    CPU_ZERO_S(size, cpus);
    if (pretended_cpu < 0)
        return syscall(SYS_sched_getaffinity, pid, size, cpus) < 0 ? -1 : 0;
    CPU_SET_S(pretended_cpu, size, cpus);
    return 0;
}

static void run_cases(struct rank *self)
{
    self->job_rank = self->rank;
    self->device =
        options.memory == MEMORY_DEVICE || (options.memory == MEMORY_MIXED && self->rank % 2 == 0);
    self->vendor_arithmetic = options.vendor_arithmetic;
    for (int test = 0; test < test_count; test++) {
        if (!options.selected[test])
            continue;
        alarm(tests[test].opt_in || self->size > MANY_RANKS ? LONG_CASE_SECONDS : CASE_SECONDS);
        uint64_t start = iccl_now();
        self->test = test;
        self->random = mix(options.seed, test);
        report_start(self);
        tests[test].run(self, tests[test].variant);
        report_finish(self);
        if (options.verbose && self->rank == 0)
            printf("%-24s %.3f s\n", tests[test].name, (double)(iccl_now() - start) / ICCL_SECOND);
    }
    self->test = -1;
    report_start(self);
    MUST(self, infinicclCommDestroy(self->comm));
}

static int run_launched_rank(void)
{
    struct rank self = {.test = -1, .job_rank = -1};
    MUST(&self, infinicclInit(NULL, NULL));
    MUST(&self, infinicclGetRank(&self.rank));
    MUST(&self, infinicclGetSize(&self.size));
    self.job_rank = self.rank;
    if (self.size > MOST_RANKS)
        give_up(&self, "the job", "has more than the 256 ranks that the suite can check");
    MUST(&self, infinicclCommInitAll(&self.comm, 0, NULL));
    run_cases(&self);
    MUST(&self, infinicclFinalize());
    return report_close(self.rank == 0);
}

static void *run_own_rank(void *argument)
{
    int rank = *(int *)argument;
    struct rank self = {
        .rank = rank, .job_rank = rank, .size = options.threads + options.processes, .test = -1};
    pretended_cpu = options.cpus ? rank % options.cpus : -1;
    if (rank == 0)
        MUST(&self, infinicclGetUniqueId(&meeting->id));
    pthread_barrier_wait(&meeting->id_ready);
    MUST(&self, infinicclCommInitRank(&self.comm, self.size, meeting->id, rank));
    run_cases(&self);
    return NULL;
}

static _Noreturn void die(const char *what)
{
    perror(what);
    exit(1);
}

static void run_threads(void)
{
    pthread_t threads[MOST_RANKS];
    int ranks[MOST_RANKS], count = options.threads;
    for (int i = 0; i < count; i++) {
        ranks[i] = i;
        if (pthread_create(&threads[i], NULL, run_own_rank, &ranks[i]) != 0)
            die("pthread_create");
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static _Noreturn void run_child(int index)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(CASE_SECONDS);
    setenv("ICCL_NET", "lo", 0);
    if (options.node_count) {
        char name[32];
        snprintf(name, sizeof name, "node%d", options.node_of[index]);
        setenv("SLURMD_NODENAME", name, 1);
    }
    if (options.threads)
        run_threads();
    else
        run_own_rank(&index);
    exit(0);
}

static void open_meeting(void)
{
    meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (meeting == MAP_FAILED)
        die("mmap");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&meeting->id_ready, &shared, options.threads + options.processes);
    pthread_barrierattr_destroy(&shared);
}

/* The first child that ends badly ends the others, which may be waiting for it. */
static void supervise(pid_t *children, int count)
{
    bool lost = false;
    int status;
    for (pid_t child; (child = wait(&status)) > 0;) {
        int index = 0;
        while (index < count && children[index] != child)
            index++;
        if (index == count)
            continue;
        children[index] = 0;
        if (status == 0 || lost)
            continue;
        lost = true;
        report_lost(index, status);
        for (int i = 0; i < count; i++)
            if (children[i])
                kill(children[i], SIGKILL);
    }
}

int launch(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("ICCL_TIMEOUT", "60s", 0);
    report_open();
    if (!options.threads && !options.processes)
        return run_launched_rank();

    /* Threads run in a child too, so that a crash or a hang still gets its report. */
    pid_t children[MOST_RANKS];
    int count = options.threads ? 1 : options.processes;
    open_meeting();
    for (int i = 0; i < count; i++) {
        children[i] = fork();
        if (children[i] < 0)
            die("fork");
        if (children[i] == 0)
            run_child(i);
    }
    supervise(children, count);
    return report_close(true);
}
