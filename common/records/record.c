#include "common/records/record.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/log.h"
#include "common/util/text.h"

/* A shorter wait says nothing about a rank's pace. */
#define NOTABLE_WAIT (100 * ICCL_MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iccl_records *table;
static pid_t owner; /* a forked child needs a table of its own */

static void describe_process(struct iccl_records_header *header)
{
    const char *node = getenv("SLURMD_NODENAME");
    *header = (struct iccl_records_header){ICCL_RECORDS_MAGIC, getpid(), -1, -1, ""};
    iccl_text_to_int(getenv("SLURM_JOB_ID"), 0, INT_MAX, &header->job);
    iccl_text_to_int(getenv("SLURM_STEP_ID"), 0, INT_MAX, &header->step);
    snprintf(header->node, sizeof header->node, "%s", node ? node : "");
}

/* The descriptor stays open for good: it is the table's only name. */
static struct iccl_records *make_table(void)
{
    struct rlimit limit; /* past it, ftruncate would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *table)
        return NULL;
    int file = memfd_create(ICCL_RECORDS_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return NULL;
    struct iccl_records *made = MAP_FAILED;
    if (fchmod(file, S_IRUSR) == 0 && ftruncate(file, sizeof *made) == 0)
        made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (made == MAP_FAILED) {
        close(file);
        return NULL;
    }
    /* Whoever opens it can neither cut it short under us nor, from Linux 5.1, write to it. */
    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    describe_process(&made->header);
    return made;
}

static struct iccl_record *find_free(void)
{
    if (owner != getpid()) {
        owner = getpid();
        table = make_table();
    }
    for (size_t i = 0; table && i < ICCL_RECORDS_MAX; i++)
        if (table->records[i].state == ICCL_RECORD_FREE)
            return &table->records[i];
    iccl_log(ICCL_LOG_DEBUG, "no room for call records, so iccl-status will miss this rank");
    return NULL;
}

struct iccl_record *iccl_record_open(uint64_t communicator, int rank, int size,
                                     const char *next_node)
{
    pthread_mutex_lock(&lock);
    struct iccl_record *record = find_free();
    if (!record) {
        pthread_mutex_unlock(&lock);
        return NULL;
    }
    memset(record, 0, sizeof *record);
    record->communicator = communicator;
    record->rank = rank;
    record->size = size;
    if (next_node)
        snprintf(record->next_node, sizeof record->next_node, "%s", next_node);
    else
        record->wait.since = iccl_now();
    record->state = next_node ? ICCL_RECORD_READY : ICCL_RECORD_STARTING;
    pthread_mutex_unlock(&lock);
    return record;
}

void iccl_record_close(struct iccl_record *record)
{
    if (record)
        record->state = ICCL_RECORD_FREE;
}

void iccl_record_loss(const struct iccl_loss *loss)
{
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (table && i < ICCL_RECORD_LOSSES && table->losses[i].wall)
        i++;
    if (table && i < ICCL_RECORD_LOSSES) {
        struct iccl_loss unfinished = *loss;
        unfinished.wall = 0;
        table->losses[i] = unfinished;
        atomic_signal_fence(memory_order_release);
        table->losses[i].wall = loss->wall;
    }
    pthread_mutex_unlock(&lock);
}

static void renew(struct iccl_wait *wait, const struct iccl_signature *awaited, uint64_t since,
                  uint64_t now)
{
    wait->awaited = *awaited;
    wait->looked_at = now;
    atomic_signal_fence(memory_order_release);
    wait->since = since;
}

void iccl_record_stall(struct iccl_record *record, const struct iccl_signature *oldest,
                       const struct iccl_signature *awaited, uint64_t now)
{
    if (!record)
        return;
    if (awaited)
        renew(&record->wait, awaited, record->wait.since ? record->wait.since : now, now);
    else if (record->wait.since)
        iccl_record_resume(record);
    if (oldest)
        record->oldest = *oldest;
}

void iccl_record_wait_on_stream(struct iccl_record *record, const struct iccl_signature *awaited,
                                uint64_t since, uint64_t now)
{
    if (record && awaited)
        renew(&record->wait_on_stream, awaited, since, now);
    else if (record)
        record->wait_on_stream.since = 0;
}

void iccl_record_resume(struct iccl_record *record)
{
    if (!record)
        return;
    uint64_t waited = record->wait.since ? record->wait.looked_at - record->wait.since : 0;
    record->wait.since = 0;
    record->oldest = (struct iccl_signature){0};
    if (waited < NOTABLE_WAIT)
        return;
    record->longest_wait = iccl_max(record->longest_wait, waited);
    record->last_wait = waited;
    record->last_wait_end = record->wait.looked_at;
}

void iccl_record_fail(struct iccl_record *record, infinicclResult_t error, const char *message)
{
    if (!record)
        return;
    record->ended = record->begun;
    record->error = error;
    snprintf(record->message, sizeof record->message, "%s", message);
    record->state = ICCL_RECORD_FAILED;
}
