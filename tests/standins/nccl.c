/* The calls that only NVIDIA's and AMD's libraries have, such as non-blocking communicators. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "tests/standins/collectives.h"

#if defined(VENDOR_nvidia) || defined(VENDOR_amd)

enum { FLOAT32 = 7, HOST_SCALAR = 1, NO_COLOR = -1, SHRINK_ABORT = 1 };

struct config {
    size_t size;
    unsigned magic, version;
    int blocking;
};

/* Later releases have more fields, for which they take defaults if the version is this old. */
static int join_with(struct comm **comm, const struct id *id, int rank, int size, int device,
                     const struct config *config, bool blocking)
{
    if (config &&
        (config->magic != 0xcafebeef || config->size != sizeof *config || config->version < 21400 ||
         config->version >= 21700 || config->blocking < 0 || config->blocking > 1))
        return refuse(BAD_ARGUMENT, "bad configuration");
    return join(comm, id, rank, size, device,
                standin_setting("NCCL_COMM_BLOCKING", config ? config->blocking : blocking));
}

API(CommInitRankConfig)(struct comm **comm, int size, struct id id, int rank, struct config *config)
{
    return join_with(comm, &id, rank, size, standin_current_device(), config, true);
}

API(CommInitRankScalable)
(struct comm **comm, int size, int rank, int count, struct id *ids, struct config *config)
{
    return count < 1 || count > size
               ? refuse(BAD_ARGUMENT, "bad number of ids")
               : join_with(comm, ids, rank, size, standin_current_device(), config, true);
}

API(CommInitAll)(struct comm **comms, int count, const int *devices)
{
    struct id id;
    int status = make_id(&id);
    open_group();
    for (int rank = 0; rank < count && !status; rank++)
        status = join(&comms[rank], &id, rank, count, devices ? devices[rank] : rank, true);
    const int ended = close_group(true);
    return status ? status : ended;
}

/* The real ones call these of their own functions through the dynamic linker. */
static void *interposed(const char *name, void *own)
{
    /* With RTLD_DEFAULT, -Bsymbolic would put this library first. */
    void *found = dlsym(dlopen(NULL, RTLD_LAZY), name);
    return found ? found : own;
}

API(CommGetAsyncError)(struct comm *comm, int *state);
API(Broadcast)(DATA, int root, WHERE);

static int check_parent(struct comm *parent)
{
    int (*ask)(struct comm *, int *) = interposed("ncclCommGetAsyncError", ncclCommGetAsyncError);
    int state;
    ask(parent, &state);
    return state == IN_PROGRESS ? check_ready(parent) : state;
}

/* `all` has each rank's color and key. */
static int make_child(struct comm *parent, const struct board_note *all, struct comm **child,
                      const struct config *config)
{
    const struct board_note *mine = &all[parent->rank];
    int rank = 0, size = 0, first = -1;
    for (int other = 0; other < parent->size; other++) {
        if (all[other].color != mine->color)
            continue;
        size++;
        rank += all[other].key < mine->key || (all[other].key == mine->key && other < parent->rank);
        first = first < 0 || all[other].key < all[first].key ? other : first;
    }
    struct id id = {.bytes = ID_BYTES};
    if (mine->color != NO_COLOR && rank == 0 && make_id(&id))
        abort();
    struct board *board = &library_of(parent)->board;
    board_write(board, (struct board_note){.ticket = id.ticket});
    *child = NULL;
    if (mine->color == NO_COLOR)
        return 0;
    id.ticket = board_read(board, first).ticket;
    return join_with(child, &id, rank, size, parent->device, config, parent->blocking);
}

API(CommSplit)(struct comm *parent, int color, int key, struct comm **child, struct config *config)
{
    struct board_note all[MOST_RANKS];
    struct board *board = &library_of(parent)->board;
    const int status = check_parent(parent);
    if (status)
        return status;
    board_write(board, (struct board_note){.color = color, .key = key});
    for (int rank = 0; rank < parent->size; rank++)
        all[rank] = board_read(board, rank);
    return make_child(parent, all, child, config);
}

API(CommRevoke)(struct comm *comm, int flags)
{
    if (flags || library_of(comm)->is_closed)
        return refuse(BAD_ARGUMENT, "bad flags, or finalized or revoked already");
    library_of(comm)->is_closed = true;
    fabric_abort(comm->fabric);
    comm_drain(comm);
    return 0;
}

API(CommShrink)
(struct comm *parent, const int *excluded, int count, struct comm **child, struct config *config,
 int flags)
{
    struct board_note all[MOST_RANKS] = {0};
    for (int i = 0; i < count; i++)
        all[excluded[i]].color = NO_COLOR;
    if (count < 1 || all[parent->rank].color)
        return refuse(BAD_ARGUMENT, "no rank is excluded, or this one is");
    if (flags & SHRINK_ABORT)
        ncclCommRevoke(parent, 0);
    const int status = check_parent(parent);
    return status ? status : make_child(parent, all, child, config);
}

API(CommFinalize)(struct comm *comm)
{
    const int status = check_ready(comm);
    if (status || library_of(comm)->is_closed)
        return status ? status : refuse(BAD_ARGUMENT, "finalized or revoked already");
    library_of(comm)->is_closed = true;
    comm_drain(comm);
    return 0;
}

API(RedOpCreatePreMulSum)(int *op, const float *factor, int type, int residence, struct comm *comm)
{
    struct library_comm *library = library_of(comm);
    for (int i = 0; i < MOST_OPS && type == FLOAT32 && residence == HOST_SCALAR; i++) {
        if (library->ops[i].exists)
            continue;
        library->ops[i].exists = true;
        library->ops[i].factor = *factor;
        *op = OPS + i;
        return 0;
    }
    return refuse(BAD_ARGUMENT, "the stand-in has a few such ops, for a Float32 on the host");
}

API(RedOpDestroy)(int op, struct comm *comm)
{
    if (op < OPS || op >= OPS + MOST_OPS || !library_of(comm)->ops[op - OPS].exists)
        return refuse(BAD_ARGUMENT, "no such op");
    library_of(comm)->ops[op - OPS].exists = false;
    return 0;
}

API(GroupSimulateEnd)(void *estimate)
{
    (void)estimate;
    return close_group(false);
}

API(Bcast)(void *buffer, size_t count, int type, int root, WHERE)
{
    int (*broadcast)(DATA, int, WHERE) = interposed("ncclBroadcast", ncclBroadcast);
    return broadcast(buffer, buffer, count, type, root, comm, stream);
}

API(AllReduce)(DATA, int op, WHERE);

struct call_config {
    size_t size;
    unsigned magic;
    char rest[60];
};

API(AllReduceConfig)(DATA, int op, WHERE, const struct call_config *config)
{
    return config && config->magic != 0xcafebeef
               ? refuse(BAD_ARGUMENT, "bad configuration")
               : ncclAllReduce(send, recv, count, type, op, comm, stream);
}

/* Blocks go from rank `from` to rank `to`. Either may be EVERY, and then has a block for each. */
enum { EVERY = INT_MIN };
static int move_blocks(DATA, int from, int to, WHERE)
{
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    const size_t bytes = (unsigned)type < sizeof sizes / sizeof *sizes ? count * sizes[type] : 0;
    int status = open_group();
    for (int peer = 0; peer < comm->size && !status; peer++) {
        if ((from == EVERY || from == comm->rank) && (to == EVERY || to == peer))
            status = post(SEND, (const char *)send + (to == EVERY ? peer * bytes : 0), NULL, count,
                          type, 0, peer, comm, stream);
        if (!status && (to == EVERY || to == comm->rank) && (from == EVERY || from == peer))
            status = post(RECV, NULL, (char *)recv + (from == EVERY ? peer * bytes : 0), count,
                          type, 0, peer, comm, stream);
    }
    const int ended = close_group(!status);
    return status ? status : ended;
}

API(AlltoAll)(DATA, WHERE)
{
    return move_blocks(send, recv, count, type, EVERY, EVERY, comm, stream);
}

API(Gather)(DATA, int root, WHERE)
{
    return move_blocks(send, recv, count, type, EVERY, root, comm, stream);
}

API(Scatter)(DATA, int root, WHERE)
{
    return move_blocks(send, recv, count, type, root, EVERY, comm, stream);
}

#endif
