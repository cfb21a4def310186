/*
 * A vendor's collective library, with that vendor's names and numbers, written apart from the
 * product's tables. It is as unhelpful as the real ones: a Send waits for its Recv, the first use
 * of an algorithm or a peer waits for the other ranks, a full stream blocks, calls that differ hang
 * or give garbage, a graph keeps its communicator from ending, and nobody learns of a rank that is
 * gone. NVIDIA's and AMD's have more, in nccl.c.
 *
 * Read from the environment, beside NCCL_COMM_BLOCKING, NCCL_HOSTID and NCCL_P2P_DISABLE:
 *   STANDIN_CCL_VERSION  the version code to report, and to behave as
 *   STANDIN_CCL_COMMS    how many communicators a device can have (default 128, as an NVSwitch)
 *   STANDIN_CCL_FAULT    no-code: kernels cannot be launched; join: no communicator can be made;
 *                        crash: the process dies in making one
 */
#include "tests/standins/collectives.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/reference/reference.h"
#include "tests/standins/launch.h"

#if defined(VENDOR_cambricon)
static const int codes[infinicclNumTypes] = {0x20, 0x21, 0x22, 0x23, 0x30, 0x31,
                                             0x32, 0x33, 0x10, 0x11, 0x12, -1};
#else
static const int codes[infinicclNumTypes] = {0, -1, 2, 4, 1, -1, 3, 5, 6, 9, 7, 8};
#endif

static _Thread_local struct {
    int depth, count;
    struct operation *operations;
    struct library_comm *starting;
} group;
static const char *_Atomic last_error = "";
static atomic_int alive[64]; /* communicators, by device */

int refuse(int status, const char *why)
{
    last_error = why;
    return status;
}

static bool has_fault(const char *name)
{
    const char *fault = getenv("STANDIN_CCL_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static int version(void)
{
    return standin_setting("STANDIN_CCL_VERSION", VERSION);
}

static int status_of(enum outcome outcome)
{
    static const struct {
        int status;
        const char *why;
    } answers[] = {
        [BAD_ID] = {BAD_USAGE, "unknown id"},
        [DUPLICATE_GPU] = {BAD_USAGE, "Duplicate GPU detected"},
        [HIDDEN_PEER] = {DEVICE_ERROR, "Cuda failure 101 'invalid device ordinal'"},
        [SEVERAL_STREAMS] = {BAD_USAGE, "a communicator has several streams in one group"},
        [RUINED_CAPTURE] = {DEVICE_ERROR, "the capture has failed"},
        [LOST_LINK] = {REMOTE, "a link was lost"},
        [ABORTED] = {BAD_USAGE, "aborted"},
    };
    return outcome == FINE      ? 0
           : outcome == PENDING ? IN_PROGRESS
                                : refuse(answers[outcome].status, answers[outcome].why);
}

int make_id(struct id *id)
{
    *id = (struct id){.bytes = ID_BYTES};
    return fabric_make(&id->ticket) && board_make(id->ticket)
               ? 0
               : refuse(DEVICE_ERROR, "no shared memory");
}

static void *await_ranks(void *argument)
{
    struct comm *comm = argument;
    const enum outcome outcome = fabric_join(comm->fabric);
    comm->outcome = standin_unsafe_call() ? outcome : RUINED_CAPTURE;
    comm_leave(comm);
    return NULL;
}

/* To free its memory, a real one waits for the whole device, after an abort too. */
static int end(struct comm *comm, bool at_once)
{
    if (at_once)
        fabric_abort(comm->fabric);
    else if (comm->outcome == PENDING)
        return refuse(BAD_ARGUMENT, "the communicator is still in an operation");
    comm_drain(comm);
    standin_synchronize();
    fabric_leave(comm->fabric);
    board_leave(&library_of(comm)->board);
    for (struct scaled_input *input = library_of(comm)->inputs, *next; input; input = next) {
        next = input->next;
        free(input);
    }
    alive[comm->device]--;
    free(comm);
    return 0;
}

int join(struct comm **out, const struct id *id, int rank, int size, int device, bool blocking)
{
    if (id->bytes != ID_BYTES || size > MOST_RANKS || rank < 0 || rank >= size)
        return refuse(BAD_ARGUMENT, "bad id, rank or size");
    if (has_fault("crash"))
        raise(SIGKILL);
    if (has_fault("join"))
        return refuse(DEVICE_ERROR, "out of device memory");
    if (alive[device] >= standin_setting("STANDIN_CCL_COMMS", 128))
        return refuse(DEVICE_ERROR, "Failed to bind NVLink SHARP (NVLS) Multicast memory");
    const char *host = getenv("NCCL_HOSTID") ? getenv("NCCL_HOSTID") : getenv("SLURMD_NODENAME");
    const bool hides = getenv("STANDIN_CGROUP") && !standin_setting("NCCL_P2P_DISABLE", 0);
    char gpu[64];
    snprintf(gpu, sizeof gpu, "%s %d", standin_bus_id(device),
             version() >= 23007 && getenv("STANDIN_MIG") ? standin_device_number(device) : 0);
    struct board board;
    if (!board_open(id->ticket, rank, &board))
        return status_of(BAD_ID);
    struct fabric *fabric;
    const enum outcome outcome =
        fabric_open(id->ticket, rank, size, host ? host : "", gpu, hides, &fabric);
    if (outcome != FINE)
        return status_of(outcome);
    struct library_comm *library = malloc(sizeof *library);
    if (!library)
        abort();
    *library = (struct library_comm){.board = board, .is_tied = true};
    struct comm *comm = *out = &library->comm;
    *comm = (struct comm){.fabric = fabric,
                          .rank = rank,
                          .size = size,
                          .device = device,
                          .blocking = blocking,
                          .maker = pthread_self(),
                          .outcome = PENDING,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .users = 1};
    alive[device]++;
    standin_add(STANDIN_COMMUNICATORS, 1);
    pthread_t thread;
    if ((!blocking || group.depth) && pthread_create(&thread, NULL, await_ranks, comm) == 0) {
        pthread_detach(thread);
        if (!group.depth)
            return IN_PROGRESS;
        library_of(comm)->next_starting = group.starting;
        group.starting = library_of(comm);
        return 0;
    }
    await_ranks(comm);
    const int status = status_of(comm->outcome);
    if (status) {
        end(comm, true);
        *out = NULL;
    }
    return status;
}

static int await_starts(void)
{
    int status = 0;
    for (; group.starting; group.starting = group.starting->next_starting) {
        const struct comm *comm = &group.starting->comm;
        while (comm->blocking && comm->outcome == PENDING)
            usleep(200);
        status = status ? status : status_of(comm->outcome);
    }
    return status;
}

/* Before 2.23, a non-blocking NCCL takes a thread only to connect. */
static int end_group(void)
{
    struct operation *operations = group.operations;
    const int count = group.count;
    group.operations = NULL;
    group.count = 0;
    if (!count || has_fault("no-code")) {
        free(operations);
        return count ? refuse(DEVICE_ERROR,
                              "no kernel image is available for execution on the device")
                     : 0;
    }
    const bool in_thread = !operations[count - 1].comm->blocking &&
                           (version() >= 22300 || launch_connects(operations, count));
    return status_of(launch_group(operations, count, in_thread));
}

static bool reach(const struct comm *comm, const void *pointer, size_t blocks, size_t bytes,
                  size_t alignment, char **reached)
{
    *reached = NULL;
    if (blocks && standin_memory_device(pointer) == comm->device &&
        (uintptr_t)pointer % alignment == 0)
        *reached = standin_reach(pointer, blocks * bytes);
    return !blocks || *reached;
}

int check_ready(struct comm *comm)
{
    if (comm->outcome == PENDING)
        return refuse(BAD_ARGUMENT, "the communicator is still in an operation");
    if (comm->outcome != FINE)
        return status_of(comm->outcome);
    if (comm->blocking || version() >= 22700)
        return 0;
    if (library_of(comm)->is_tied && !pthread_equal(comm->maker, pthread_self()))
        abort(); /* the real one would use the other thread's storage */
    library_of(comm)->is_tied = false;
    return 0;
}

static void scale(void *argument)
{
    struct scaled_input *input = argument;
    for (size_t i = 0; i < input->count; i++)
        input->values[i] = input->factor * input->from[i];
}

/* For an op from RedOpCreatePreMulSum. */
static char *scale_first(struct library_comm *comm, int op, const void *from, size_t count,
                         void *stream)
{
    struct scaled_input *input = malloc(sizeof *input + count * sizeof(float));
    if (!input)
        abort();
    *input = (struct scaled_input){comm->inputs, from, comm->ops[op - OPS].factor, count};
    standin_launch(stream, scale, comm->inputs = input);
    return (char *)input->values;
}

int post(enum kind kind, const void *send, void *recv, size_t count, int code, int op, int root,
         struct comm *comm, void *stream)
{
    struct library_comm *library = library_of(comm);
    const int status = check_ready(comm);
    if (status || library->is_closed)
        return status ? status : refuse(BAD_USAGE, "the communicator was finalized or revoked");
    if (group.starting)
        return refuse(BAD_USAGE, "a group makes a communicator, and has other calls");
    library->is_tied = true;
    comm->maker = pthread_self();
    int type = 0;
    while (type < infinicclNumTypes && (code < 0 || codes[type] != code))
        type++;
    const bool scales = op >= OPS && op < OPS + MOST_OPS && library->ops[op - OPS].exists &&
                        type == infinicclFloat32;
    if (type == infinicclNumTypes || op < 0 || (op >= OPS && !scales) || root < 0 ||
        root >= comm->size)
        return refuse(BAD_ARGUMENT, "bad type, operation or root");
    if (!count || standin_stream_device(stream) != comm->device)
        return refuse(BAD_ARGUMENT, "no elements, or a stream of another device");
    const size_t size = reference_types[type].size, all = comm->size, here = root == comm->rank;
    const size_t sends[] = {1, 1, all, here, 1, 1, 0}, receives[] = {1, here, 1, 1, all, 0, 1};
    char *from, *to;
    if (!reach(comm, send, sends[kind], count * size, size, &from) ||
        !reach(comm, recv, receives[kind], count * size, size, &to))
        return refuse(BAD_ARGUMENT, "not aligned memory of this device");
    if (kind == SEND && from && here && !group.depth)
        return refuse(BAD_USAGE, "a Send to the same rank outside a group");
    if (scales) {
        from = scale_first(library, op, from, sends[kind] * count, stream);
        op = infinicclSum;
    }
    struct operation *grown = reallocarray(group.operations, group.count + 1, sizeof *grown);
    if (!grown)
        abort();
    group.operations = grown;
    grown[group.count++] = (struct operation){comm, stream, kind, from, to, count, type, op, root};
    return group.depth ? 0 : end_group();
}

int open_group(void)
{
    group.depth++;
    return 0;
}

int close_group(bool launches)
{
    if (!group.depth)
        return refuse(BAD_USAGE, "not in a group");
    if (--group.depth)
        return 0;
    group.count = launches ? group.count : 0;
    const int started = await_starts(), launched = end_group();
    return started ? started : launched;
}

API(AllReduce)(DATA, int op, WHERE)
{
    return post(ALL_REDUCE, send, recv, count, type, op, comm->size - 1, comm, stream);
}

API(Reduce)(DATA, int op, int root, WHERE)
{
    return post(REDUCE, send, recv, count, type, op, root, comm, stream);
}

API(ReduceScatter)(DATA, int op, WHERE)
{
    return post(REDUCE_SCATTER, send, recv, count, type, op, 0, comm, stream);
}

API(Broadcast)(DATA, int root, WHERE)
{
    return post(BROADCAST, send, recv, count, type, 0, root, comm, stream);
}

API(AllGather)(DATA, WHERE)
{
    return post(ALL_GATHER, send, recv, count, type, 0, 0, comm, stream);
}

API(Send)(const void *buffer, size_t count, int type, int peer, WHERE)
{
    return post(SEND, buffer, NULL, count, type, 0, peer, comm, stream);
}

API(Recv)(void *buffer, size_t count, int type, int peer, WHERE)
{
    return post(RECV, NULL, buffer, count, type, 0, peer, comm, stream);
}

API(GroupStart)(void)
{
    return open_group();
}

API(GroupEnd)(void)
{
    return close_group(true);
}

static const char *error_string(int status)
{
    return status == DEVICE_ERROR   ? "unhandled device error"
           : status == BAD_ARGUMENT ? "invalid argument"
           : status == REMOTE       ? "remote error"
                                    : "invalid usage";
}

static int state_of(const struct comm *comm)
{
    return status_of(comm->outcome == FINE && standin_count(STANDIN_LOST_LINKS) ? LOST_LINK
                                                                                : comm->outcome);
}

#if defined(VENDOR_cambricon)

API(GetCliqueId)(struct id *id)
{
    return make_id(id);
}

API(InitComms)
(struct comm **comms, int count, const int *devices, const int *ranks, int size, struct id *id)
{
    return count == 1 ? join(comms, id, *ranks, size, *devices, true) : BAD_ARGUMENT;
}

API(FreeComm)(struct comm *comm)
{
    return end(comm, false);
}

API(AbortComm)(struct comm *comm)
{
    return end(comm, true);
}

API(GetCommAsyncError)(struct comm *comm)
{
    return state_of(comm);
}

API(GetLibVersion)(int *major, int *minor, int *patch)
{
    *major = version() / 10000;
    *minor = version() / 100 % 100;
    *patch = version() % 100;
    return 0;
}

STANDIN_EXPORT const char *cnclGetErrorStr(int status)
{
    return error_string(status);
}

#else

API(GetUniqueId)(struct id *id)
{
    return make_id(id);
}

API(CommInitRank)(struct comm **comm, int size, struct id id, int rank)
{
    return join(comm, &id, rank, size, standin_current_device(), true);
}

API(CommDestroy)(struct comm *comm)
{
    return end(comm, false);
}

API(CommAbort)(struct comm *comm)
{
    return end(comm, true);
}

API(CommGetAsyncError)(struct comm *comm, int *state)
{
    *state = state_of(comm);
    return 0;
}

API(GetVersion)(int *code)
{
    *code = version();
    return 0;
}

#if defined(VENDOR_metax) || defined(VENDOR_moore)
STANDIN_EXPORT const char *mcclGetErrorString(int status)
{
    return error_string(status);
}

#if defined(VENDOR_metax)
API(CommMcDevice)(const struct comm *comm, int *device)
#else
API(CommMuDevice)(const struct comm *comm, int *device)
#endif
{
    *device = comm->device;
    return 0;
}
#else
static int answer(struct comm *comm, int *out, int value)
{
    const int status = check_ready(comm);
    if (!status)
        *out = value;
    return status;
}

API(CommCount)(struct comm *comm, int *size)
{
    return answer(comm, size, comm->size);
}

API(CommUserRank)(struct comm *comm, int *rank)
{
    return answer(comm, rank, comm->rank);
}

API(CommCuDevice)(struct comm *comm, int *device)
{
    return answer(comm, device, comm->device);
}

STANDIN_EXPORT const char *ncclGetErrorString(int status)
{
    return error_string(status);
}

STANDIN_EXPORT const char *ncclGetLastError(const struct comm *comm)
{
    (void)comm;
    return last_error;
}
#endif

#if defined(VENDOR_iluvatar)
STANDIN_EXPORT int ixcclAllReduce(DATA, int op, WHERE)
{
    return ncclAllReduce(send, recv, count, type, op, comm, stream);
}
#endif

#endif
