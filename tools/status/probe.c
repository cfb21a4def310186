/* Neither a signal, nor ptrace, nor a lock: the ranks cannot tell that they are being read. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/text.h"
#include "tools/status/status.h"

static void print(const struct view *view)
{
    char *line = view_format(view);
    if (line)
        puts(line);
    free(line);
}

/* From a file of entries that `separator` ends: what follows `key`, or "". */
static void look_up(int pid, const char *name, int separator, const char *key, char value[128])
{
    char path[64], *entry = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    *value = '\0';
    while (file && !*value && getdelim(&entry, &capacity, separator, file) > 0)
        if (strncmp(entry, key, strlen(key)) == 0)
            snprintf(value, 128, "%.*s", (int)strcspn(entry + strlen(key), "\n"),
                     entry + strlen(key));
    free(entry);
    if (file)
        fclose(file);
}

static int variable(int pid, const char *key)
{
    char value[128];
    int number = -1;
    look_up(pid, "environ", '\0', key, value);
    iccl_text_to_int(value, 0, INT_MAX, &number);
    return number;
}

/* What the process calls itself, which differs in a container. */
static int inner_pid(int pid)
{
    char value[128];
    look_up(pid, "status", '\n', "NSpid:", value);
    const char *last = strrchr(value, '\t');
    iccl_text_to_int(last ? last + 1 : NULL, 1, INT_MAX, &pid);
    return pid;
}

static bool is_wanted(int job, char *const *jobs)
{
    int wanted;
    for (; *jobs; jobs++)
        if (iccl_text_to_int(*jobs, 0, INT_MAX, &wanted) && wanted == job)
            return true;
    return false;
}

/* The rank writes on, so read until two copies agree; a busy one is taken as it comes. */
static bool read_record(int file, size_t index, struct iccl_record *record)
{
    off_t offset = (off_t)(offsetof(struct iccl_records, records) + index * sizeof *record);
    uint64_t begun;
    for (int attempt = 0; attempt < 4; attempt++) {
        if (pread(file, record, sizeof *record, offset) != sizeof *record ||
            record->state == ICCL_RECORD_FREE ||
            pread(file, &begun, sizeof begun, offset) != sizeof begun)
            return false;
        if (begun == record->begun)
            return true;
    }
    record->begun = record->ended + 1;
    record->wait.since = record->unawaited = 0;
    memset(record->calls, 0, sizeof record->calls);
    return true;
}

/* Every survivor has the same, and a node need say each only once. */
static void probe_losses(int file, const struct view *process)
{
    static uint64_t said[ICCL_RECORD_LOSSES];
    static size_t said_count;
    struct iccl_loss loss;
    struct view view = *process;
    for (size_t i = 0; i < ICCL_RECORD_LOSSES; i++) {
        const off_t offset = (off_t)(offsetof(struct iccl_records, losses) + i * sizeof loss);
        if (pread(file, &loss, sizeof loss, offset) != sizeof loss || !view_of_loss(&view, &loss))
            return;
        const uint64_t key = iccl_hash(loss.communicator, &loss.member, sizeof loss.member);
        size_t known = 0;
        while (known < said_count && said[known] != key)
            known++;
        if (known < said_count)
            continue;
        if (said_count < ICCL_LENGTH(said))
            said[said_count++] = key;
        print(&view);
    }
}

static void probe_table(int file, struct view process, char *const *jobs)
{
    struct iccl_records_header header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        header.magic != ICCL_RECORDS_MAGIC || header.pid != inner_pid(process.pid) ||
        !is_wanted(header.job, jobs) || strncmp(header.node, process.node, sizeof header.node) != 0)
        return;
    process.step = header.step;
    probe_losses(file, &process);
    for (size_t i = 0; i < ICCL_RECORDS_MAX; i++) {
        struct iccl_record record;
        struct view view = process;
        if (read_record(file, i, &record) && view_of_record(&view, &record, iccl_now()))
            print(&view);
    }
}

static void probe_descriptors(const struct view *process, char *const *jobs)
{
    static const char wanted[] = "/memfd:" ICCL_RECORDS_FILE " (deleted)";
    char path[64], target[sizeof wanted];
    snprintf(path, sizeof path, "/proc/%d/fd", process->pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) != sizeof wanted - 1 ||
            memcmp(target, wanted, sizeof wanted - 1) != 0)
            continue;
        int file = openat(dirfd(folder), entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (file >= 0) {
            probe_table(file, *process, jobs);
            close(file);
        }
    }
    if (folder)
        closedir(folder);
}

static void probe_process(struct view process, char *const *jobs)
{
    char value[128];
    look_up(process.pid, "status", '\n', "State:\t", value);
    process.stopped = *value == 'T' || *value == 't';
    probe_descriptors(&process, jobs);

    look_up(process.pid, "environ", '\0', "SLURMD_NODENAME=", value);
    if (strcmp(value, process.node) != 0 ||
        !is_wanted(variable(process.pid, "SLURM_JOB_ID="), jobs))
        return;
    process.kind = VIEW_TASK;
    process.step = variable(process.pid, "SLURM_STEP_ID=");
    process.rank = variable(process.pid, "SLURM_PROCID=");
    print(&process);
}

void probe_node(char *const *jobs)
{
    struct view view = {.kind = VIEW_NODE};
    const char *node = getenv("SLURMD_NODENAME");
    view_copy_text(view.node, sizeof view.node, node ? node : "");
    setvbuf(stdout, NULL, _IOLBF, 0);
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (struct dirent *entry; (entry = readdir(all));) {
        struct stat facts;
        if (iccl_text_to_int(entry->d_name, 1, INT_MAX, &view.pid) && view.pid != getpid() &&
            fstatat(dirfd(all), entry->d_name, &facts, 0) == 0 && facts.st_uid == geteuid())
            probe_process(view, jobs);
    }
    closedir(all);
    /* Last, so that a node counts only when all that it had to say has come. */
    print(&view);
}
