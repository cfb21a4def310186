/* Ranks on this machine, which meet through the launcher variables. It treats them as srun does. */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/config/plan.h"
#include "common/settings/settings.h"
#include "common/util/clock.h"
#include "tools/common/process.h"
#include "tools/run/cores.h"
#include "tools/run/job.h"

/* Below the ports that Linux hands out by itself. */
enum { FIRST_PORT = 20000, PORT_COUNT = 10000 };
/* For the others to end by themselves after a rank has failed, and then to obey a signal. */
enum { GRACE_SECONDS = 2 };

static bool port_is_free(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    bool taken = bind(probe, (struct sockaddr *)&address, sizeof address) && errno == EADDRINUSE;
    close(probe);
    return !taken;
}

int local_prepare_meeting(void)
{
    unsigned random[5];
    if (getentropy(random, sizeof random))
        err(EXIT_FAILURE, "cannot make the job's secret");
    setenv("ICCL_SECRET",
           lasting_text("%08x%08x%08x%08x", random[0], random[1], random[2], random[3]), 1);
    for (unsigned i = 0; i < PORT_COUNT; i++) {
        int port = FIRST_PORT + (int)((random[4] % PORT_COUNT + i) % PORT_COUNT);
        if (port_is_free(port))
            return port;
    }
    errx(EXIT_FAILURE, "no port from %d to %d is free", FIRST_PORT, FIRST_PORT + PORT_COUNT - 1);
}

/* The ranks are not those of a launcher that started icclrun. */
static void forget_outer_launcher(void)
{
    static const char *const starts[] = {
        "PMIX_NAMESPACE=", "PMIX_RANK=", "PMIX_SERVER_", "PMI_", "OMPI_COMM_WORLD_",
        "TORCHELASTIC_",   NULL};
    process_forget_variables(starts, NULL);
    unsetenv(ICCL_BUILD_DIR);
}

static struct word_list rank_arguments(const struct job *job, const struct iccl_profile *profile,
                                       int rank, int ranks, int port)
{
    struct word_list words = {0};
    words_add(&words, "RANK=%d", rank);
    words_add(&words, "LOCAL_RANK=%d", rank);
    words_add(&words, "WORLD_SIZE=%d", ranks);
    words_add(&words, "LOCAL_WORLD_SIZE=%d", ranks);
    words_add(&words, "MASTER_ADDR=127.0.0.1");
    words_add(&words, "MASTER_PORT=%d", port);
    task_add_rules(&words, job, profile);
    task_add_program(&words, job);
    return words;
}

static _Noreturn void become_rank(char **arguments, int rank, int ranks, pid_t parent,
                                  const sigset_t *mask)
{
    /* A session of its own: Ctrl-C reaches icclrun alone, and a signal the rank's children too. */
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (rank)
        process_drop_input();
    char **program = task_apply_rules(arguments);
    const char *bind = getenv("ICCL_BIND");
    if (!bind || strcasecmp(bind, "none") != 0)
        cores_bind(rank, ranks);
    task_exec(program);
}

struct ranks {
    pid_t *pids; /* 0 once ended */
    int count, running, status;
    int next_signal;    /* what the alarm sends; 0 while all is well */
    bool stopped_by_us; /* the statuses from here on say nothing about the program */
    bool survive;
    uint64_t interrupted;
};

static void signal_all(const struct ranks *ranks, int number)
{
    for (int i = 0; i < ranks->count; i++)
        if (ranks->pids[i] && kill(-ranks->pids[i], number) != 0)
            kill(ranks->pids[i], number); /* it has no session yet */
}

static void stop(struct ranks *ranks, int number)
{
    signal_all(ranks, number);
    ranks->next_signal = SIGKILL;
    alarm(GRACE_SECONDS);
}

static void note_end(struct ranks *ranks, int rank, int wait_status)
{
    int status = process_exit_status(wait_status);
    kill(-ranks->pids[rank], SIGKILL); /* as Slurm ends what a task leaves behind */
    ranks->pids[rank] = 0;
    ranks->running--;
    if (!status || ranks->stopped_by_us)
        return;
    if (WIFSIGNALED(wait_status))
        warnx("rank %d: %s", rank, strsignal(WTERMSIG(wait_status)));
    else
        warnx("rank %d: exited with status %d", rank, status);
    ranks->status = status > ranks->status ? status : ranks->status;
    if (!ranks->next_signal && !ranks->survive) {
        ranks->next_signal = SIGTERM;
        alarm(GRACE_SECONDS);
    }
}

static void reap(struct ranks *ranks)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (int i = 0; i < ranks->count; i++)
            if (ranks->pids[i] == pid)
                note_end(ranks, i, status);
}

static void interrupt(struct ranks *ranks)
{
    uint64_t now = iccl_now();
    if (ranks->interrupted && now - ranks->interrupted <= ICCL_SECOND)
        stop(ranks, ranks->next_signal == SIGKILL ? SIGKILL : SIGINT);
    else
        warnx("interrupt (one more within 1 sec to abort); %d of %d ranks are running",
              ranks->running, ranks->count);
    ranks->interrupted = now;
}

static void handle(struct ranks *ranks, int number)
{
    switch (number) {
    case SIGCHLD:
        reap(ranks);
        break;
    case SIGINT:
        interrupt(ranks);
        break;
    case SIGALRM:
        if (ranks->next_signal == SIGTERM) {
            warnx("ending the other ranks");
            ranks->stopped_by_us = true;
        }
        if (ranks->next_signal)
            stop(ranks, ranks->next_signal);
        break;
    case SIGUSR1:
    case SIGUSR2:
        signal_all(ranks, number);
        break;
    case SIGTERM:
    case SIGHUP:
    case SIGQUIT:
        stop(ranks, SIGTERM);
        break;
    default: /* the wait was interrupted */
        break;
    }
}

static void block_signals(sigset_t *handled, sigset_t *before)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGALRM, SIGUSR1, SIGUSR2, SIGTERM, SIGQUIT};
    struct sigaction hangup;
    sigemptyset(handled);
    for (size_t i = 0; i < ICCL_LENGTH(numbers); i++)
        sigaddset(handled, numbers[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(handled, SIGHUP);
    sigprocmask(SIG_BLOCK, handled, before);
}

/* The ranks report a bad value. */
static bool asks_to_survive(const struct iccl_profile *profile)
{
    const struct iccl_setting *setting = iccl_setting_find("survive");
    const struct iccl_pair *in_file = iccl_pairs_find(&profile->settings, setting->variable);
    const char *value = getenv(setting->variable);
    struct iccl_settings settings = {0};
    iccl_setting_parse(setting, value && *value ? value : in_file ? in_file->value : "", &settings);
    return settings.survive;
}

int local_launch(const struct job *job, const struct iccl_profile *profile, int count)
{
    forget_outer_launcher();
    int port = local_prepare_meeting();
    if (job->dry_run) {
        for (int rank = 0; rank < count; rank++) {
            struct word_list command = {0};
            words_add_all(&command, (char *[]){(char *)job->self, "--task", NULL});
            words_add_all(&command, rank_arguments(job, profile, rank, count, port).items);
            words_print(stdout, command.items);
        }
        return EXIT_SUCCESS;
    }
    struct ranks ranks = {.pids = lasting_block((size_t)count * sizeof(pid_t)), .count = count};
    ranks.survive = asks_to_survive(profile);
    sigset_t handled, before;
    block_signals(&handled, &before);
    fflush(stdout);
    for (pid_t parent = getpid(); ranks.running < count; ranks.running++) {
        int rank = ranks.running;
        pid_t pid = fork();
        if (pid < 0)
            err(EXIT_FAILURE, "cannot start rank %d", rank);
        if (pid == 0)
            become_rank(rank_arguments(job, profile, rank, count, port).items, rank, count, parent,
                        &before);
        ranks.pids[rank] = pid;
    }
    while (ranks.running)
        handle(&ranks, sigwaitinfo(&handled, NULL));
    return ranks.status;
}
