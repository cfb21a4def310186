/*
 * The trace file, and the thread that keeps it current. It is written, not mapped: a mapping on a
 * full disk would end the job with SIGBUS.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/trace/lane.h"
#include "common/util/log.h"
#include "common/util/thread.h"

#define FLUSH_EVERY (100 * ICCL_MILLISECOND)
#define LARGEST_FILE (1024 * ICCL_MIB)

atomic_bool iccl_trace_calls, iccl_trace_uses_counter;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_open;
static struct {
    int descriptor;
    char path[PATH_MAX];
    size_t bytes;
    uint32_t comms;
    struct iccl_lane_buffer *lanes[ICCL_TRACE_LANES];
    bool lanes_ran_out;
} file;

/* The narrowest of a few tries, as the thread may lose its processor between two clocks. */
static struct iccl_trace_stamp stamp(uint64_t *wall)
{
    struct iccl_trace_stamp best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = iccl_ticks(), real = iccl_wall_clock();
        uint64_t now = iccl_now(), width = iccl_ticks() - before;
        if (width > narrowest)
            continue;
        narrowest = width;
        best = (struct iccl_trace_stamp){before + width / 2, now};
        if (wall)
            *wall = real;
    }
    return best;
}

static void shut(void)
{
    iccl_trace_calls = false;
    if (atomic_exchange(&is_open, false))
        close(file.descriptor);
}

static void give_up(const char *cause)
{
    iccl_log(ICCL_LOG_WARN, "the trace %s ends here, and the job goes on: %s", file.path, cause);
    shut();
}

static void append(const void *data, size_t bytes)
{
    struct rlimit limit; /* past it, write would raise SIGXFSZ */
    file.bytes += bytes;
    if (is_open && getrlimit(RLIMIT_FSIZE, &limit) == 0 && file.bytes > limit.rlim_cur)
        give_up("it has reached the limit on a file's size (ulimit -f)");
    if (is_open && file.bytes > LARGEST_FILE)
        give_up("it has reached 1 GiB");
    for (const char *at = data; is_open && bytes;) {
        ssize_t done = write(file.descriptor, at, bytes);
        if (done > 0)
            at += done, bytes -= (size_t)done;
        else if (errno != EINTR)
            give_up(strerror(errno));
    }
}

static void write_chunk(enum iccl_chunk_kind kind, uint16_t lane, const void *data, size_t bytes)
{
    int before = errno; /* the program may be about to read it */
    struct iccl_chunk_head head = {kind, lane, (uint32_t)bytes, stamp(NULL)};
    append(&head, sizeof head);
    append(data, bytes);
    errno = before;
}

static void write_lane(struct iccl_lane_buffer *lane)
{
    size_t used = atomic_load_explicit(&lane->used, memory_order_acquire);
    if (used > lane->written)
        write_chunk(ICCL_CHUNK_EVENTS, lane->number, lane->events + lane->written,
                    used - lane->written);
    lane->written = used;
}

void iccl_lane_drain(struct iccl_lane_buffer *lane)
{
    pthread_mutex_lock(&lock);
    write_lane(lane);
    lane->used = lane->written = 0;
    pthread_mutex_unlock(&lock);
}

struct iccl_lane_buffer *iccl_lane_take(void)
{
    pthread_mutex_lock(&lock);
    uint16_t number = 0;
    while (number < ICCL_TRACE_LANES && file.lanes[number] && file.lanes[number]->taken)
        number++;
    struct iccl_lane_buffer *lane = NULL;
    if (number < ICCL_TRACE_LANES && !(lane = file.lanes[number]))
        lane = file.lanes[number] = calloc(1, sizeof *lane);
    if (lane) {
        lane->number = number;
        lane->taken = true;
    } else if (!file.lanes_ran_out) {
        static const char note[] = "Some threads are missing: a process traces 256 at a time.";
        write_chunk(ICCL_CHUNK_NOTE, 0, note, strlen(note));
        file.lanes_ran_out = true;
    }
    pthread_mutex_unlock(&lock);
    return lane;
}

void iccl_lane_give_back(struct iccl_lane_buffer *lane)
{
    pthread_mutex_lock(&lock);
    lane->taken = false;
    pthread_mutex_unlock(&lock);
}

static void write_lanes(void)
{
    for (int i = 0; i < ICCL_TRACE_LANES && file.lanes[i]; i++)
        write_lane(file.lanes[i]);
}

void iccl_trace_flush(void)
{
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    write_lanes();
    pthread_mutex_unlock(&lock);
}

/* The empty chunk of each second tells how long a killed rank was in its last call. */
static void *keep_current(void *unused)
{
    for (uint64_t round = 1; is_open; round++) {
        iccl_sleep(FLUSH_EVERY);
        pthread_mutex_lock(&lock);
        write_lanes();
        if (round % (ICCL_SECOND / FLUSH_EVERY) == 0)
            write_chunk(ICCL_CHUNK_EVENTS, 0, NULL, 0);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

__attribute__((destructor)) static void finish(void)
{
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    write_lanes();
    write_chunk(ICCL_CHUNK_EXIT, 0, NULL, 0);
    shut();
    pthread_mutex_unlock(&lock);
}

/* A thread that the child lacks may hold the lock, and the events are the parent's to write. */
static void leave_to_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    shut();
    for (int i = 0; i < ICCL_TRACE_LANES; i++)
        free(file.lanes[i]);
    memset(&file, 0, sizeof file);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_to_parent);
}

/* The kernel takes the counter for its own clock only if it is steady and the same on all CPUs. */
static bool kernel_trusts_counter(void)
{
    char source[8] = "";
    FILE *stream = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    bool trusts = stream && fgets(source, sizeof source, stream) && strcmp(source, "tsc\n") == 0;
    if (stream)
        fclose(stream);
    return trusts;
}

/* No earlier trace is ever replaced. A folder that cannot be made shows in the open. */
static int create(const char *folder, const struct iccl_trace_header *header)
{
    int cause = 0;
    for (size_t end = 1; end <= strlen(folder); end++) {
        snprintf(file.path, sizeof file.path, "%.*s", (int)end, folder);
        if ((!folder[end] || folder[end] == '/') && mkdir(file.path, 0777) != 0 && errno != EEXIST)
            cause = cause ? cause : errno;
    }
    snprintf(file.path, sizeof file.path, "%s/rank%d-%d-%llx" ICCL_TRACE_SUFFIX, folder,
             header->rank, header->pid, (unsigned long long)(header->wall / ICCL_MICROSECOND));
    int descriptor = open(file.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == ENOENT && cause)
        errno = cause;
    return descriptor;
}

bool iccl_trace_open(const char *folder, struct iccl_trace_header header, bool calls)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    iccl_trace_uses_counter = kernel_trusts_counter();
    memcpy(header.magic, ICCL_TRACE_MAGIC, sizeof header.magic);
    header.version = ICCL_TRACE_VERSION;
    header.pid = getpid();
    header.stamp = stamp(&header.wall);
    file.descriptor = create(folder, &header);
    if (file.descriptor < 0) {
        iccl_log(ICCL_LOG_WARN, "rank %d on %s runs without a trace: cannot write in %s: %s",
                 header.rank, header.node, folder, strerror(errno));
        return false;
    }
    pthread_mutex_lock(&lock);
    is_open = true;
    append(&header, sizeof header);
    pthread_t thread;
    if (iccl_thread_start(&thread, "iccl-trace", keep_current, NULL))
        pthread_detach(thread);
    else
        give_up("cannot start a thread");
    iccl_trace_calls = calls && is_open;
    pthread_mutex_unlock(&lock);
    return is_open;
}

bool iccl_trace_is_open(void)
{
    return is_open;
}

void iccl_trace_comm(struct iccl_trace_comm *comm)
{
    pthread_mutex_lock(&lock);
    comm->number = ++file.comms;
    write_chunk(ICCL_CHUNK_COMM, 0, comm, sizeof *comm);
    pthread_mutex_unlock(&lock);
}

void iccl_trace_comm_name(uint32_t number, const char *name)
{
    struct iccl_trace_comm_name chunk = {.number = number};
    memcpy(chunk.name, name, iccl_trace_name_cut(name, strnlen(name, sizeof chunk.name - 1)));
    pthread_mutex_lock(&lock);
    write_chunk(ICCL_CHUNK_COMM_NAME, 0, &chunk, sizeof chunk);
    pthread_mutex_unlock(&lock);
}

void iccl_trace_loss(const struct iccl_loss *loss)
{
    if (!is_open)
        return;
    pthread_mutex_lock(&lock);
    write_chunk(ICCL_CHUNK_LOSS, 0, loss, sizeof *loss);
    pthread_mutex_unlock(&lock);
}

void iccl_trace_note(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    write_chunk(ICCL_CHUNK_NOTE, 0, text, strlen(text));
    pthread_mutex_unlock(&lock);
}
