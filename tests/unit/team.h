/* Ranks as threads or processes that meet on loopback. Assertions stay in the main thread. */
#ifndef ICCL_TESTS_TEAM_H
#define ICCL_TESTS_TEAM_H

#include <pthread.h>
#include <sys/types.h>

#include "tests/unit/rounds.h"
#include "tests/unit/unit.h"

/* Long enough for a busy machine; a test that passes never waits for it. */
#define PATIENCE (60 * ICCL_SECOND)
#define BRIEFLY (300 * ICCL_MILLISECOND)

struct member {
    int rank, size;
    uint64_t timeout;                                  /* for joining; 0 is PATIENCE */
    void (*before)(const struct member *member);       /* may be NULL */
    infinicclResult_t (*body)(struct iccl_boot *boot); /* after joining; may be NULL */
    bool from_environment;                             /* else it joins team_id */

    /* Valid after member_wait. */
    infinicclResult_t result;
    char message[ICCL_MESSAGE_MAX];
    int local_rank;

    pthread_t thread;
    pid_t pid;
    int report;
};

extern infinicclUniqueId team_id;

/* With ICCL_NET=lo. */
struct iccl_settings team_settings(uint64_t timeout);
void team_make_id(void);

/* Runs the member here and now. */
void member_run(struct member *member);
void member_start_thread(struct member *member);

/* The child exits the moment its body returns, and closes nothing. */
void member_start_process(struct member *member);

/* A process that ends without a report counts as UnhandledError. */
void member_wait(struct member *member);

/* Runs all as threads and waits for them. */
void team_run(struct member *members, int count);

void assert_succeeded(const struct member *member);
void assert_failed(const struct member *member, infinicclResult_t result, const char *part);

/* A body. */
infinicclResult_t six_rounds(struct iccl_boot *boot);

/* Entries in a folder such as /proc/self/fd. */
int count_entries(const char *folder);

/* CMocka fixtures: each test's servers must end and leave no descriptor. */
int team_set_up(void **state);
int team_tear_down(void **state);
#define TEAM_TEST(name) cmocka_unit_test_setup_teardown(name, team_set_up, team_tear_down)

#endif
