/* The only file that sees mpi.h. It is built once for each MPI's ABI. */
#include "pmix/mpi/module.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/types.h"

#define SETTLE_TIME (50 * ICCL_MILLISECOND)

#ifdef OPEN_MPI
#define QUOTE(text) #text
#define DOTTED(a, b, c) QUOTE(a) "." QUOTE(b) "." QUOTE(c)
#define VERSION_TEXT DOTTED(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION)
#define TEST_ERRS_ON_WORLD false
#else
#define VERSION_TEXT MPICH_VERSION
/* MPI_Test calls the error handler of MPI_COMM_WORLD, whatever the request's communicator. */
#define TEST_ERRS_ON_WORLD true
#endif

/* NOLINTBEGIN(performance-no-int-to-ptr): Open MPI's handles are pointers */
static MPI_Comm comm_of(iccl_mpi_handle handle)
{
    return (MPI_Comm)handle;
}

static MPI_Request request_of(iccl_mpi_handle handle)
{
    return (MPI_Request)handle;
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Every call asks, and each of MPI's two answers may take a lock. */
static enum iccl_mpi_state state(void)
{
    static atomic_bool has_started;
    int started, ended;
    MPI_Finalized(&ended);
    if (ended)
        return ICCL_MPI_FINALIZED;
    if (!has_started && MPI_Initialized(&started) == MPI_SUCCESS && started)
        has_started = true;
    return has_started ? ICCL_MPI_RUNNING : ICCL_MPI_UNSTARTED;
}

static int init(void)
{
    int provided;
    return PMPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
}

static struct iccl_mpi_world world(void)
{
    struct iccl_mpi_world world;
    int *largest, found, level;
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&largest, &found);
    MPI_Query_thread(&level);
    world.largest_tag = *largest;
    world.any_thread = level == MPI_THREAD_MULTIPLE;
    return world;
}

/*
 * Before 4.2, MPICH on UCX stops answering in MPI_Finalize while a peer may still want its sends
 * confirmed. A pause keeps each rank from answering before it has asked for its own confirmations.
 */
static bool settle(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    const char *number = text + strcspn(text, "0123456789");
    if (world().size == 1 || !strstr(text, "ch4:ucx") || strverscmp(number, "4.2") >= 0)
        return false;
    PMPI_Barrier(MPI_COMM_WORLD);
    iccl_sleep(SETTLE_TIME);
    return true;
}

static int finalize(void)
{
    return PMPI_Finalize();
}

static void describe(int error, char *text, size_t capacity)
{
    char words[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(error, words, &length);
    snprintf(text, capacity, "%s", words);
}

/* MPI_COMM_WORLD's error handler is the program's, so it is only borrowed. */
static void world_returns_errors(bool borrow)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static MPI_Errhandler programs;
    static int borrowers;
    pthread_mutex_lock(&lock);
    if (borrow && borrowers++ == 0) {
        MPI_Comm_get_errhandler(MPI_COMM_WORLD, &programs);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    } else if (!borrow && --borrowers == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, programs);
        MPI_Errhandler_free(&programs);
    }
    pthread_mutex_unlock(&lock);
}

static int join(const int *ranks, int count, int tag, iccl_mpi_handle *handle)
{
    MPI_Group all, some;
    MPI_Comm comm = MPI_COMM_NULL;
    world_returns_errors(true);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    int error = MPI_Group_incl(all, count, ranks, &some);
    if (!error) {
        error = MPI_Comm_create_group(MPI_COMM_WORLD, some, tag, &comm);
        MPI_Group_free(&some);
    }
    MPI_Group_free(&all);
    world_returns_errors(false);
    *handle = (iccl_mpi_handle)comm;
    return error ? error : MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

static void leave(iccl_mpi_handle handle)
{
    MPI_Comm comm = comm_of(handle);
    MPI_Comm_free(&comm);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller tests the requests */
static int send_bytes(iccl_mpi_handle comm, const void *data, int bytes, int peer, int tag,
                      iccl_mpi_handle *handle)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int error = MPI_Isend(data, bytes, MPI_BYTE, peer, tag, comm_of(comm), &request);
    *handle = (iccl_mpi_handle)request;
    return error;
}

static int receive_bytes(iccl_mpi_handle comm, void *data, int bytes, int peer, int tag,
                         iccl_mpi_handle *handle)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int error = MPI_Irecv(data, bytes, MPI_BYTE, peer == ICCL_MPI_ANY_RANK ? MPI_ANY_SOURCE : peer,
                          tag, comm_of(comm), &request);
    *handle = (iccl_mpi_handle)request;
    return error;
}

/* Integers are unsigned, so that sums wrap. */
static MPI_Datatype datatype(infinicclDataType_t type)
{
    if (type == infinicclFloat32 || type == infinicclFloat64)
        return type == infinicclFloat32 ? MPI_FLOAT : MPI_DOUBLE;
    switch (iccl_type_size(type)) {
    case 1:
        return MPI_UINT8_T;
    case 2:
        return MPI_UINT16_T;
    case 4:
        return MPI_UINT32_T;
    default:
        return MPI_UINT64_T;
    }
}

static int collective(iccl_mpi_handle comm, const struct iccl_mpi_collective *call,
                      iccl_mpi_handle *handle)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype type = datatype(call->type);
    const void *send = call->send ? call->send : MPI_IN_PLACE; // NOLINT(performance-no-int-to-ptr)
    int count = call->count, error;
#define EITHER(blocking, immediate, ...)                      \
    (handle ? immediate(__VA_ARGS__, comm_of(comm), &request) \
            : blocking(__VA_ARGS__, comm_of(comm)))
    if (call->kind == ICCL_ALL_REDUCE)
        error = EITHER(MPI_Allreduce, MPI_Iallreduce, send, call->recv, count, type, MPI_SUM);
    else if (call->kind == ICCL_BROADCAST)
        error = EITHER(MPI_Bcast, MPI_Ibcast, call->recv, count, type, call->root);
    else if (call->kind == ICCL_ALL_GATHER)
        error = EITHER(MPI_Allgather, MPI_Iallgather, send, count, type, call->recv, count, type);
    else
        error = EITHER(MPI_Alltoall, MPI_Ialltoall, send, count, type, call->recv, count, type);
    if (handle)
        *handle = (iccl_mpi_handle)request;
    return error;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static int test(iccl_mpi_handle *handle, bool *done, int *received)
{
    MPI_Request request = request_of(*handle);
    MPI_Status status;
    int flag = 0, class = MPI_SUCCESS;
    if (TEST_ERRS_ON_WORLD)
        world_returns_errors(true);
    int error = MPI_Test(&request, &flag, received ? &status : MPI_STATUS_IGNORE);
    if (TEST_ERRS_ON_WORLD)
        world_returns_errors(false);
    *handle = (iccl_mpi_handle)request;
    *done = flag || error;
    if (!*done || !received)
        return error;
    if (!error)
        return MPI_Get_count(&status, MPI_BYTE, received);
    *received = -1;
    MPI_Error_class(error, &class);
    return class == MPI_ERR_TRUNCATE ? MPI_SUCCESS : error;
}

static void cancel(iccl_mpi_handle *handle)
{
    MPI_Request request = request_of(*handle);
    MPI_Cancel(&request);
}

static void forget(iccl_mpi_handle *handle)
{
    MPI_Request request = request_of(*handle);
    MPI_Request_free(&request);
}

__attribute__((visibility("default"))) const struct iccl_mpi_module iccl_mpi_module = {
    VERSION_TEXT, state,      init,          settle,     finalize, world,  describe, join,
    leave,        send_bytes, receive_bytes, collective, test,     cancel, forget,
};
