/* What CommShrink needs of the store only in a large job: long values, and many communicators. */
#include "backends/native/store.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/shm/journal.h"
#include "lib/comm.h"
#include "tests/jobs/job.h"

static const struct iccl_team *team_of(infinicclComm_t handle)
{
    const struct iccl_comm *comm = iccl_handle_pin(handle);
    iccl_handle_unpin();
    return &comm->team;
}

static void fill(unsigned char *value, size_t bytes, int rank)
{
    for (size_t i = 0; i < bytes; i++)
        value[i] = i % 251 + rank;
}

static void a_value_of_any_length_arrives_whole(struct job *job)
{
    static unsigned char value[ICCL_JOURNAL_VALUE_MAX + 1];
    static const size_t lengths[] = {0, 16352, 16353, 100000, ICCL_JOURNAL_VALUE_MAX};
    for (size_t key = 0; key < ICCL_LENGTH(lengths); key++) {
        struct iccl_topic *topic;
        assert_success(iccl_topic_open(team_of(job->world), key, &topic));
        assert_int_equal(iccl_topic_put(topic, (struct iccl_blob){value, sizeof value}),
                         infinicclNotSupported);
        fill(value, lengths[key], job->rank);
        assert_success(iccl_topic_put(topic, (struct iccl_blob){value, lengths[key]}));
        for (int rank = 0; rank < job->size; rank++) {
            while (!topic->values[rank].data) {
                assert_success(iccl_topic_poll(topic, rank));
                iccl_sleep(100 * ICCL_MICROSECOND);
            }
            fill(value, lengths[key], rank);
            assert_int_equal(topic->values[rank].bytes, lengths[key]);
            assert_true(memcmp(topic->values[rank].data, value, lengths[key]) == 0);
        }
        iccl_topic_close(topic);
    }
    job_meet();
}

static void a_communicator_beyond_the_list_does_not_seem_left(struct job *job)
{
    struct iccl_store *store = team_of(job->world)->world->store;
    for (uint64_t id = 1; id <= ICCL_JOURNAL_COMMS; id++)
        iccl_store_add_comm(store, id);
    infinicclComm_t unlisted = job_split(job), fresh;
    for (uint64_t id = 1; id < ICCL_JOURNAL_COMMS; id++)
        iccl_store_remove_comm(store, id);
    job_meet();
    if (job->rank)
        iccl_sleep(100 * ICCL_MILLISECOND);
    assert_success(infinicclCommShrink(unlisted, &fresh));
    job_exercise(job, fresh, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(a_value_of_any_length_arrives_whole, 3, 2),
        JOB(a_communicator_beyond_the_list_does_not_seem_left, 3, 2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
