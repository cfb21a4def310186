#include "tests/unit/team.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

infinicclUniqueId team_id;

struct iccl_settings team_settings(uint64_t timeout)
{
    struct iccl_settings settings;
    iccl_settings_default(&settings);
    iccl_setting_parse(iccl_setting_find("net"), "lo", &settings);
    settings.timeout = timeout;
    return settings;
}

void team_make_id(void)
{
    struct iccl_settings settings = team_settings(PATIENCE);
    assert_int_equal(iccl_boot_make_id(&settings, &team_id), infinicclSuccess);
}

static struct iccl_boot *take_part(struct member *member)
{
    if (member->before)
        member->before(member);
    struct iccl_settings settings = team_settings(member->timeout ? member->timeout : PATIENCE);
    struct iccl_boot *boot;
    member->result = member->from_environment ? iccl_boot_open_environment(&settings, &boot)
                                              : iccl_boot_join_id(&settings, &team_id, member->rank,
                                                                  member->size, &boot);
    if (member->result == infinicclSuccess) {
        member->local_rank = boot->local_rank;
        if (boot->rank != member->rank || boot->size != member->size)
            member->result = iccl_fail(infinicclInternalError, "wrong rank or size");
        else if (member->body)
            member->result = member->body(boot);
    }
    snprintf(member->message, sizeof member->message, "%s", iccl_error_message());
    return boot;
}

void member_run(struct member *member)
{
    struct iccl_boot *boot = take_part(member);
    if (boot)
        boot->close(boot);
}

static void *run_thread(void *member)
{
    member_run(member);
    return NULL;
}

void member_start_thread(struct member *member)
{
    member->pid = 0;
    assert_int_equal(pthread_create(&member->thread, NULL, run_thread, member), 0);
}

void member_start_process(struct member *member)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    member->pid = fork();
    assert_true(member->pid >= 0);
    if (member->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        take_part(member);
        _exit(write(ends[1], member, sizeof *member) != sizeof *member);
    }
    close(ends[1]);
    member->report = ends[0];
}

void member_wait(struct member *member)
{
    if (!member->pid) {
        assert_int_equal(pthread_join(member->thread, NULL), 0);
        return;
    }
    int status;
    assert_int_equal(waitpid(member->pid, &status, 0), member->pid);
    struct member report;
    if (status != 0 || read(member->report, &report, sizeof report) != sizeof report)
        report = (struct member){.result = infinicclUnhandledError, .message = "no report"};
    close(member->report);
    member->result = report.result;
    member->local_rank = report.local_rank;
    memcpy(member->message, report.message, sizeof report.message);
}

void team_run(struct member *members, int count)
{
    for (int i = 0; i < count; i++)
        member_start_thread(&members[i]);
    for (int i = 0; i < count; i++)
        member_wait(&members[i]);
}

void assert_succeeded(const struct member *member)
{
    if (member->result != infinicclSuccess)
        fail_msg("rank %d: %s", member->rank, member->message);
}

void assert_failed(const struct member *member, infinicclResult_t result, const char *part)
{
    assert_contains(member->message, part);
    assert_int_equal(member->result, result);
}

infinicclResult_t six_rounds(struct iccl_boot *boot)
{
    return run_rounds(boot, 6, PATIENCE);
}

int count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    int count = 0;
    while (entries && readdir(entries))
        count++;
    if (entries)
        closedir(entries);
    return count;
}

static int descriptors, threads;

static void *do_nothing(void *unused)
{
    return unused;
}

int team_set_up(void **state)
{
    (void)state;
    /* ThreadSanitizer starts a thread of its own along with the first of ours. */
    pthread_t thread;
    if (!threads && pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
    descriptors = count_entries("/proc/self/fd");
    threads = count_entries("/proc/self/task");
    return 0;
}

int team_tear_down(void **state)
{
    (void)state;
    uint64_t deadline = iccl_deadline(PATIENCE / 6);
    while (count_entries("/proc/self/fd") > descriptors ||
           count_entries("/proc/self/task") > threads) {
        if (iccl_now() > deadline) {
            print_error("a descriptor or a thread is left\n");
            return -1;
        }
        iccl_sleep(ICCL_MILLISECOND);
    }
    return 0;
}
