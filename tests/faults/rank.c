/*
 * A rank that makes checked calls, and misbehaves on request. Arguments are NAME=VALUE:
 *
 *   call=NAME    see round.c; or `mixed` or `collectives`, drawn with seed=N, like count and root
 *   count=N  rounds=N (0: for ever)  cycles=N (communicators to make, use and destroy in turn)
 *   split=1      alternates between two communicators
 *   requests=N   makes each round a request, and keeps N in flight
 *   device=1     has its buffers on its device
 *   hold=1       after the result, waits for standard input to end, so that exiting tells nothing
 *   gate=1       once ready, waits for a line on standard input
 *   leave=1      exits without Destroy and Finalize; with 2, without the exit handlers too
 *   deny=1       has the kernel refuse process_vm_readv
 *   files=N      lowers the victim's hard limit on open files
 *   victim=R fault=NAME at=ROUND    what that rank does before that round. -1 is before start-up,
 *                and -2 inside it, when it asks for its node's shared memory. -3 is before
 *                its TCP write number step=N to another node, and -4 just after that write; the
 *                first two at least are a handshake:
 *       call, count, type, op, root   differs from the others in that
 *       kill, stop, exit, absent      absent: sleeps for ever
 *       alarm                         is killed 100 ms later, wherever it then is
 *       slow                          sleeps 2 s, also before each later round
 *       abort                         aborts from another thread, while the others are absent
 *
 * It prints "RANK ready", "RANK result CODE ROUND MILLISECONDS MESSAGE" and "RANK done
 * MILLISECONDS", and "RANK usage RSS_KIB PEAK_KIB DESCRIPTORS SWITCHES PINNED_KIB" after a tenth of
 * the work and at its end.
 */
#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"
#include "tests/faults/flight.h"
#include "tests/faults/program.h"

static struct {
    const char *call, *fault;
    long count, rounds, at;
    _Atomic long step;
    bool is_victim;
    unsigned short generator[3];
} plan;
static pthread_t aborter;
static bool aborting;

static bool is_fault(const char *name)
{
    return strcmp(plan.fault, name) == 0;
}

static void deny_reading_peers(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {ICCL_LENGTH(filter), filter};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
            "seccomp");
}

static void print_usage(void)
{
    static const char *const keys[] = {
        "VmRSS:", "VmHWM:", "nonvoluntary_ctxt_switches:", "voluntary_ctxt_switches:", "VmPin:"};
    long values[ICCL_LENGTH(keys)] = {0}, descriptors = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    DIR *folder = opendir("/proc/self/fd");
    require(status && folder, "/proc");
    while (fgets(line, sizeof line, status))
        for (size_t i = 0; i < ICCL_LENGTH(keys); i++)
            if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                values[i] = strtol(line + strlen(keys[i]), NULL, 10);
    while (readdir(folder))
        descriptors++;
    fclose(status);
    closedir(folder);
    printf("%d usage %ld %ld %ld %ld %ld\n", self, values[0], values[1], descriptors,
           values[2] + values[3], values[4]);
}

static void *abort_soon(void *comm)
{
    iccl_sleep(300 * ICCL_MILLISECOND);
    require(infinicclCommAbort(comm) == infinicclSuccess, "Abort");
    return NULL;
}

static void fall_out(void)
{
    if (is_fault("kill") || is_fault("stop"))
        raise(is_fault("kill") ? SIGKILL : SIGSTOP);
    if (is_fault("alarm"))
        ualarm(100000, 0);
    if (is_fault("exit"))
        exit(0);
    while (is_fault("absent"))
        pause();
}

/* Takes the place of libc's, to catch a moment in the middle of start-up. */
__attribute__((visibility("default"))) int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    const struct sockaddr *to = addr.__sockaddr__;
    if (plan.is_victim && plan.at == -2 && to->sa_family == AF_UNIX && !to->sa_data[0])
        fall_out();
    return (int)syscall(SYS_connect, fd, to, len);
}

/* Likewise, for a moment in the middle of a first connection. */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    int family = AF_UNIX;
    if (plan.is_victim && plan.at <= -3)
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    const bool is_due = (family == AF_INET || family == AF_INET6) && plan.step-- == 0;
    if (is_due && plan.at == -3)
        fall_out();
    const ssize_t sent = syscall(SYS_sendmsg, fd, message, flags);
    if (is_due && plan.at == -4)
        fall_out();
    return sent;
}

static void misbehave(struct round *round)
{
    if (plan.is_victim && is_fault("slow") && round->number >= plan.at)
        sleep(2);
    if (round->number != plan.at)
        return;
    if (!plan.is_victim) {
        infinicclResult_t error = infinicclSuccess;
        while (is_fault("abort") && error == infinicclSuccess) {
            iccl_sleep(10 * ICCL_MILLISECOND);
            require(infinicclCommGetAsyncError(round->comm, &error) == infinicclSuccess, "query");
        }
        return;
    }
    fall_out();
    if (is_fault("call"))
        round->call = (round->call + 1) % COLLECTIVES;
    if (is_fault("count"))
        round->count = round->count > 1 ? round->count / 2 : !round->count;
    if (is_fault("type"))
        round->type = infinicclUInt32;
    if (is_fault("op"))
        round->op = infinicclMax;
    if (is_fault("root"))
        round->root = (round->root + 1) % round->size;
    if (is_fault("abort"))
        require(aborting = !pthread_create(&aborter, NULL, abort_soon, round->comm), "thread");
}

/* A mixed round in which a rank is to differ is a Reduce, which has all that can differ. */
static void choose(struct round *round)
{
    round->call = 0;
    while (round->call < CALLS && strcmp(plan.call, round_call_names[round->call]) != 0)
        round->call++;
    round->count = plan.count;
    round->type = infinicclInt32;
    round->op = infinicclSum;
    round->root = 0;
    if (round->call < CALLS)
        return;
    bool mixed = strcmp(plan.call, "mixed") == 0;
    require(mixed || strcmp(plan.call, "collectives") == 0, "no such call");
    round->call = nrand48(plan.generator) % (mixed ? RECV : COLLECTIVES);
    round->count >>= nrand48(plan.generator) % 16;
    round->root = (int)(nrand48(plan.generator) % round->size);
    if (round->number == plan.at &&
        (is_fault("op") || is_fault("root") || (round->call >= BARRIER && *plan.fault)))
        round->call = REDUCE;
}

static infinicclResult_t run_rounds(struct round *round, const infinicclComm_t comms[2],
                                    uint64_t *began)
{
    for (round->number = 0; !plan.rounds || round->number < plan.rounds; round->number++) {
        round->comm = comms[round->number % 2];
        choose(round);
        misbehave(round);
        *began = iccl_now();
        infinicclResult_t result = round_run(round);
        if (result != infinicclSuccess || (result = round_finish(round)) != infinicclSuccess)
            return result;
        require(round_is_right(round), "a wrong value");
        if (plan.rounds >= 100 && round->number == plan.rounds / 10)
            print_usage();
    }
    return infinicclSuccess;
}

/* After a failure, it leaves the later requests to CommDestroy. */
static infinicclResult_t run_requests(struct round *round, const infinicclComm_t comms[2],
                                      uint64_t *began)
{
    static struct flight flights[16];
    long depth = number("requests", "0");
    require(depth > 0 && depth <= (long)ICCL_LENGTH(flights), "too many requests");
    for (long i = 0; i < depth && round->device[0]; i++)
        require(round_use_device(&flights[i].round, (plan.count + 1) * round->size), "memory");
    for (long next = 0; !plan.rounds || next < plan.rounds + depth; next++) {
        struct flight *flight = &flights[next % depth];
        if (next >= depth) {
            *began = iccl_now();
            round->number = flight->round.number;
            infinicclResult_t result = flight_await(flight);
            if (result != infinicclSuccess ||
                (result = round_finish(&flight->round)) != infinicclSuccess)
                return result;
            require(round_is_right(&flight->round), "a wrong value");
        }
        if (plan.rounds && next >= plan.rounds)
            continue;
        round->number = next;
        round->comm = comms[next % 2];
        choose(round);
        misbehave(round);
        require(flight_post(flight, round, nrand48(plan.generator) % 2), "posting");
    }
    return infinicclSuccess;
}

/* A rendezvous closes its sockets in a thread of its own, after its last rank has. */
static void settle(void)
{
    iccl_sleep(500 * ICCL_MILLISECOND);
}

static infinicclResult_t run_cycles(struct round *round, infinicclComm_t parent, uint64_t *began)
{
    /* The process's buffers of each size get their pages once, in their first round. */
    for (int i = 0; i < 3 * 256; i++)
        require(!infinicclAllGather(round->send, round->recv, plan.count >> i % 3 * 2,
                                    infinicclInt32, parent, NULL),
                "AllGather");
    for (long cycle = 0, cycles = number("cycles", "0"); cycle < cycles; cycle++) {
        infinicclComm_t comm = NULL;
        infinicclUniqueId id;
        infinicclResult_t result = infinicclSuccess;
        if (cycle % 3 == 0) {
            result = infinicclCommSplit(parent, 0, self, &comm);
        } else if (cycle % 3 == 1) {
            result = infinicclCommInitAll(&comm, 0, NULL);
        } else {
            require(self || infinicclGetUniqueId(&id) == infinicclSuccess, "GetUniqueId");
            result = infinicclBcast(&id, sizeof id, infinicclChar, 0, parent, NULL);
            if (result == infinicclSuccess)
                result = infinicclCommInitRank(&comm, round->size, id, self);
        }
        if (result == infinicclSuccess)
            result = run_rounds(round, (infinicclComm_t[]){comm, comm}, began);
        if (result != infinicclSuccess)
            return result;
        require(infinicclCommDestroy(comm) == infinicclSuccess, "Destroy");
        if (cycle == cycles / 10 || cycle == cycles - 1)
            settle();
        if (cycle == cycles / 10)
            print_usage();
    }
    return infinicclSuccess;
}

static infinicclResult_t work(struct round *round, infinicclComm_t comms[2], uint64_t *began)
{
    infinicclResult_t result = infinicclInit(NULL, NULL);
    if (result == infinicclSuccess)
        result = infinicclCommInitAll(&comms[0], 0, NULL);
    comms[1] = comms[0];
    if (result == infinicclSuccess && number("split", "0"))
        result = infinicclCommSplit(comms[0], 0, self, &comms[1]);
    if (result != infinicclSuccess)
        return result;
    infinicclCommCount(comms[0], &round->size);
    round->rank = self;
    size_t most = (plan.count + 1) * round->size;
    round->send = calloc(most, sizeof *round->send);
    round->recv = calloc(most, sizeof *round->recv);
    require(round->send && round->recv, "memory");
    require(!number("device", "0") || round_use_device(round, most), "device memory");
    printf("%d ready\n", self);
    require(!number("gate", "0") || getchar() == '\n', "the gate");
    if (number("requests", "0"))
        return run_requests(round, comms, began);
    return number("cycles", "0") ? run_cycles(round, comms[0], began)
                                 : run_rounds(round, comms, began);
}

int main(int argc, char **argv)
{
    (void)argc;
    begin_program(argv);
    plan.call = text("call", "all_reduce");
    plan.fault = text("fault", "");
    plan.count = number("count", "16");
    plan.rounds = number("rounds", "5");
    plan.at = number("at", "2");
    plan.step = number("step", "0");
    plan.is_victim = number("victim", "-1") == self;
    plan.generator[1] = (unsigned short)number("seed", "1");
    if (number("deny", "0"))
        deny_reading_peers();
    const rlim_t files = number("files", "0");
    if (plan.is_victim && files)
        require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files}) == 0, "setrlimit");
    if (plan.is_victim && plan.at == -1)
        fall_out();

    infinicclComm_t comms[2] = {NULL, NULL};
    struct round round = {.number = -1};
    uint64_t began = iccl_now();
    infinicclResult_t result = work(&round, comms, &began);
    long milliseconds = (long)((iccl_now() - began) / ICCL_MILLISECOND);
    if (result == infinicclSuccess && !number("leave", "0") && !files)
        print_usage();
    printf("%d result %d %ld %ld %s\n", self, result, round.number, milliseconds,
           result == infinicclSuccess ? "" : infinicclGetLastError(NULL));
    free(round.send);
    free(round.recv);
    if (number("leave", "0") == 2)
        _exit(result != infinicclSuccess);
    if (number("leave", "0"))
        return result != infinicclSuccess;
    while (number("hold", "0") && getchar() != EOF)
        continue;
    if (aborting)
        pthread_join(aborter, NULL);
    began = iccl_now();
    for (int i = 0; comms[0] && !aborting && i < 1 + (comms[1] != comms[0]); i++)
        require(infinicclCommDestroy(comms[i]) == infinicclSuccess, "Destroy");
    require(!comms[0] || infinicclFinalize() == infinicclSuccess, "Finalize");
    printf("%d done %ld\n", self, (long)((iccl_now() - began) / ICCL_MILLISECOND));
    return result != infinicclSuccess;
}
