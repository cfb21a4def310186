/* What communicators cost, as the kernel counts it. */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tests/jobs/job.h"

static long count_entries(const char *path)
{
    long count = 0;
    DIR *folder = opendir(path);
    assert_non_null(folder);
    while (readdir(folder)) /* NOLINT(*NonNull*): a failed assertion does not return */
        count++;
    closedir(folder);
    return count;
}

static long read_memory_kib(const char *key)
{
    long value = -1;
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    assert_non_null(file);
    while (fgets(line, sizeof line, file)) /* NOLINT(*NonNull*): likewise */
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtol(line + strlen(key), NULL, 10);
    fclose(file);
    assert_true(value >= 0);
    return value;
}

/* The mean over the ranks. A page that several have mapped counts once. */
static long kib_per_rank(const struct job *job, bool with_private)
{
    malloc_trim(0);
    job_meet();
    int64_t kib = read_memory_kib("Pss_Shmem:") + (with_private ? read_memory_kib("Pss_Anon:") : 0);
    job_meet();
    assert_success(
        infinicclAllReduce(&kib, &kib, 1, infinicclInt64, infinicclAvg, job->world, NULL));
    return kib;
}

/* A rendezvous closes its sockets in a thread of its own, after its last rank has. */
static void assert_settles_at(const char *path, long most)
{
    for (int tries = 0; tries < 3000 && count_entries(path) > most; tries++)
        iccl_sleep(10 * ICCL_MILLISECOND);
    assert_in_range(count_entries(path), 0, most);
}

static void use(const struct job *job, infinicclComm_t comm)
{
    static const enum round_call calls[] = {ALL_TO_ALL, ALL_REDUCE, RING};
    for (int i = 0; i < 6; i++) {
        struct round round = job_round(job, comm, calls[i % 3], i < 3 ? 16 : 12000);
        assert_success(round_run(&round));
        job_check_round(&round);
    }
}

static void destroy_all(const infinicclComm_t *comms, int count)
{
    for (int i = 0; i < count; i++)
        assert_success(infinicclCommDestroy(comms[i]));
}

static void add_fifty(struct job *job, infinicclComm_t (*make)(const struct job *job))
{
    enum { COMMS = 50, MOST_KIB_EACH = 128 };
    infinicclComm_t comms[COMMS];
    /* What the process shares gets its pages and connections from use, whoever uses it. */
    for (int i = 0; i < 10; i++)
        use(job, job->world);
    long kib = kib_per_rank(job, true);
    long threads = count_entries("/proc/self/task"), descriptors = count_entries("/proc/self/fd");
    for (int i = 0; i < COMMS; i++)
        use(job, comms[i] = make(job));
    kib = (kib_per_rank(job, true) - kib) / COMMS;
    if (job->rank == 0)
        print_message("%ld KiB for each rank and communicator\n", kib);
    assert_true(kib <= MOST_KIB_EACH);
    assert_settles_at("/proc/self/task", threads);
    assert_settles_at("/proc/self/fd", descriptors);
    job_meet();
    destroy_all(comms, COMMS);
}

static void used_splits_add_only_a_little_memory(struct job *job)
{
    add_fifty(job, job_split);
}

static void used_communicators_from_init_rank_add_only_a_little_memory(struct job *job)
{
    add_fifty(job, job_init_rank);
}

static void a_thousand_communicators_work_with_256_descriptors(struct job *job)
{
    enum { COMMS = 1000 };
    infinicclComm_t comms[COMMS];
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), 0);
    for (int i = 0; i < COMMS; i++)
        comms[i] = i % 3 ? job_split(job) : job_init_rank(job);
    for (int i = 0; i < COMMS; i++) {
        struct round round = job_round(job, comms[i], i % (RING + 1), 16);
        assert_success(round_run(&round));
        job_check_round(&round);
    }
    destroy_all(comms, COMMS);
}

/* Of the job's first communicator, and of ten more. The test's own process reads them. */
static long *shared_kib;

static void measure_shared_memory(struct job *job)
{
    enum { COMMS = 10 };
    infinicclComm_t comms[COMMS];
    long first = kib_per_rank(job, false);
    for (int i = 0; i < COMMS; i++)
        assert_success(infinicclBarrier(comms[i] = job_split(job), NULL));
    long all = kib_per_rank(job, false);
    if (job->rank == 0) {
        print_message("%d ranks: %ld KiB each, and %ld with %d splits\n", job->size, first, all,
                      COMMS);
        shared_kib[0] = first;
        shared_kib[1] = all;
    }
    destroy_all(comms, COMMS);
}

/* If it were quadratic, each rank's share would grow fourfold with each step. */
TEST(shared_memory_is_linear_in_the_ranks)
{
    long of_four[2];
    shared_kib =
        mmap(NULL, sizeof of_four, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared_kib != MAP_FAILED);
    for (int size = 4; size <= 64; size *= 4) {
        job_run(&(struct job_plan){measure_shared_memory, size, 1});
        if (size == 4)
            memcpy(of_four, shared_kib, sizeof of_four);
        for (int i = 0; i < 2; i++)
            assert_in_range(shared_kib[i], 1, 3 * of_four[i]);
    }
    munmap(shared_kib, sizeof of_four);
}

/* How often the other threads have gone to sleep. */
static long count_sleeps(void)
{
    struct rusage process, thread;
    assert_int_equal(getrusage(RUSAGE_SELF, &process), 0);
    assert_int_equal(getrusage(RUSAGE_THREAD, &thread), 0);
    return process.ru_nvcsw - thread.ru_nvcsw;
}

static void idle_communicators_wake_less_than_twice_a_second(struct job *job)
{
    enum { COMMS = 100 };
    infinicclComm_t comms[COMMS];
    for (int i = 0; i < COMMS; i++) {
        infinicclRequest_t request;
        comms[i] = i % 10 ? job_split(job) : job_init_rank(job);
        POST(&request, infinicclBarrier(comms[i], NULL));
        assert_success(infinicclRequestWait(request));
    }
    job_meet();
    /* The last traffic takes a moment to die down. */
    iccl_sleep(300 * ICCL_MILLISECOND);
    uint64_t start = iccl_now();
    long sleeps = count_sleeps();
    iccl_sleep(1900 * ICCL_MILLISECOND);
    sleeps = count_sleeps() - sleeps;
    assert_in_range(sleeps, 0, 2 * (iccl_now() - start) / ICCL_SECOND);
    job_meet();
    destroy_all(comms, COMMS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        JOB(used_splits_add_only_a_little_memory, 8, 1),
        JOB(used_splits_add_only_a_little_memory, 8, 2),
        JOB(used_communicators_from_init_rank_add_only_a_little_memory, 8, 1),
        JOB(used_communicators_from_init_rank_add_only_a_little_memory, 8, 2),
        JOB(a_thousand_communicators_work_with_256_descriptors, 2, 1),
        JOB(a_thousand_communicators_work_with_256_descriptors, 3, 2),
        cmocka_unit_test(shared_memory_is_linear_in_the_ranks),
        JOB(idle_communicators_wake_less_than_twice_a_second, 2, 1),
        JOB(idle_communicators_wake_less_than_twice_a_second, 3, 2),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
