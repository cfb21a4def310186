#include "lib/profile.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/monitor/monitor.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "common/util/types.h"
#include "lib/report.h"

#define MONITOR_FOLDER "iccl-profile"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static atomic_bool settings_seen;

/* Launchers nest, as torchrun does under srun, and the innermost starts the most processes. */
static void find_rank(struct iccl_trace_header *header)
{
    static const char *const pairs[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"RANK", "WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    header->size = 1;
    for (size_t i = 0; i < ICCL_LENGTH(pairs); i++) {
        int size;
        if (iccl_text_to_int(getenv(pairs[i][1]), header->size + 1, ICCL_RANKS_MAX, &size) &&
            iccl_text_to_int(getenv(pairs[i][0]), 0, size - 1, &header->rank))
            header->size = size;
    }
}

static struct iccl_trace_header describe_process(void)
{
    struct iccl_trace_header header = {0};
    const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");
    find_rank(&header);
    iccl_boot_node_name(header.node);
    /* mpirun's first node runs outside the step that holds its other nodes. */
    if (job && step && !getenv("OMPI_COMM_WORLD_SIZE") && !getenv("MPI_LOCALNRANKS"))
        snprintf(header.job, sizeof header.job, "%s.%s", job, step);
    else if (job)
        snprintf(header.job, sizeof header.job, "%s", job);
    snprintf(header.program, sizeof header.program, "%s", program_invocation_short_name);
    return header;
}

/* A forked child that goes on to use the library gets a trace of its own. */
static void start_over(void)
{
    pthread_mutex_init(&lock, NULL);
    started = false;
    settings_seen = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_over);
}

void iccl_profile_start(const struct iccl_settings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool calls = strcmp(settings->profile, "none") != 0;
    bool samples = strcmp(settings->monitor, "none") != 0;
    if (calls || samples) {
        pthread_once(&once, watch_forks);
        pthread_mutex_lock(&lock);
        if (!started) {
            const char *folder = calls ? settings->profile : MONITOR_FOLDER;
            struct iccl_trace_header header = describe_process();
            if (iccl_trace_open(folder, header, calls) && samples)
                iccl_monitor_start(settings, folder, &header);
        }
        started = true;
        pthread_mutex_unlock(&lock);
    }
    settings_seen = true;
}

void iccl_profile_comm(struct iccl_comm *comm, uint64_t since)
{
    const struct iccl_team *team = &comm->team;
    struct iccl_trace_comm record = {.id = team->id,
                                     .begin = since,
                                     .end = iccl_ticks(),
                                     .rank = team->rank,
                                     .size = team->size};
    record.on_device = iccl_team_has_devices(team);
    snprintf(record.backend, sizeof record.backend, "%s", comm->backend->ops->name);
    iccl_trace_comm(&record);
    comm->trace_number = record.number;
}

/* The count that this rank passed; for AllToAllV, all that it sends. */
static inline size_t bytes_of(const struct iccl_comm *comm, const struct iccl_call *call)
{
    size_t count = call->count;
    if (ICCL_UNLIKELY(iccl_call_varies(call))) {
        const size_t *counts =
            call->send_blocks.counts ? call->send_blocks.counts : call->recv_blocks.counts;
        count = 0;
        for (int rank = 0; rank < comm->team.size; rank++)
            if (call->kind == ICCL_ALL_TO_ALL || rank == comm->team.rank)
                count += counts[rank];
    }
    return count * iccl_type_size(call->type);
}

void iccl_profile_calls(const struct iccl_comm *comm, const struct iccl_call *calls, int count)
{
    uint32_t sequence = comm->sequence;
    for (int i = 0; i < count; i++) {
        struct iccl_signature signature = calls[i].signature;
        if (iccl_kind_is_collective(calls[i].kind))
            signature.sequence = ++sequence;
        iccl_trace_call(comm->trace_number, &signature, bytes_of(comm, &calls[i]));
    }
}

/* For a program that makes no communicator. A bad setting costs it the trace and nothing else. */
static __attribute__((cold, noinline)) void start_from_environment(void)
{
    int before = errno;
    struct iccl_settings settings;
    if (iccl_settings_load(&settings) == infinicclSuccess) {
        iccl_log_set_level(settings.log);
        iccl_profile_start(&settings);
    } else {
        iccl_log(ICCL_LOG_WARN, "ranges and steps are not recorded: %s", iccl_error_message());
        settings_seen = true;
    }
    errno = before;
}

static inline bool tracing_without_init(void)
{
    if (ICCL_UNLIKELY(!atomic_load_explicit(&settings_seen, memory_order_acquire)))
        start_from_environment();
    return iccl_tracing();
}

infinicclResult_t infinicclMarkStep(void)
{
    if (tracing_without_init())
        iccl_trace_step();
    return infinicclSuccess;
}

infinicclResult_t infinicclRangeBegin(const char *name, size_t bytes)
{
    ICCL_REQUIRE(name);
    if (tracing_without_init())
        iccl_trace_range(name, bytes);
    return infinicclSuccess;
}

infinicclResult_t infinicclRangeEnd(void)
{
    if (iccl_tracing())
        iccl_trace_range_end();
    return infinicclSuccess;
}
