#include "tools/intercept/route/link.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/log.h"

/* Each takes some shared memory. */
#define CONNECTED_MAX 64
/* Connecting takes milliseconds, which a communicator that is used once or twice never repays. */
#define CALLS_TO_CONNECT 256
#define BYTES_TO_CONNECT (16 * ICCL_MIB)
/* Calls that never wait must not starve MPI either. */
#define CALLS_PER_PROGRESS 64

MPI_Comm iccl_self;

static struct iccl_route_link *world; /* NULL before the start and after the end */
/* A probe drives all of MPI only if it finds nothing and, in MPICH, is not on a lone process. */
static MPI_Comm silent;
static int link_key;
static bool compresses, connects_at_once;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iccl_route_link *connected[CONNECTED_MAX];

static void progress(void *unused)
{
    (void)unused;
    int found;
    PMPI_Iprobe(MPI_ANY_SOURCE, 0, silent, &found, MPI_STATUS_IGNORE);
}

static bool take_slot(struct iccl_route_link *link)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < CONNECTED_MAX && link->slot < 0; i++)
        if (!connected[i])
            connected[link->slot = i] = link;
    pthread_mutex_unlock(&lock);
    return link->slot >= 0;
}

static void disconnect(struct iccl_route_link *link)
{
    if (link->comm)
        infinicclCommDestroy(link->comm);
    pthread_mutex_lock(&lock);
    if (link->slot >= 0)
        connected[link->slot] = NULL;
    pthread_mutex_unlock(&lock);
    link->comm = NULL;
    link->slot = -1;
    link->declined = true;
}

static bool all_agree(const struct iccl_route_link *link, bool yes)
{
    int mine = yes, all;
    return PMPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_MIN, link->mpi) == MPI_SUCCESS && all;
}

/* In a group, so that MPI moves meanwhile: what we have sent may not have left yet. */
static bool join(struct iccl_route_link *link, infinicclUniqueId id)
{
    infinicclSetIdleCallback(progress, NULL);
    infinicclGroupStart();
    infinicclResult_t queued = infinicclCommInitRank(&link->comm, link->size, id, link->rank);
    infinicclResult_t ended = infinicclGroupEnd();
    infinicclSetIdleCallback(NULL, NULL);
    int device;
    if (queued != infinicclSuccess || ended != infinicclSuccess ||
        infinicclCommDevice(link->comm, &device) != infinicclSuccess)
        return false;
    link->on_device = device >= 0;
    return true;
}

/* Returns why not, or NULL. */
static const char *connect_link(struct iccl_route_link *link)
{
    if (!all_agree(link, take_slot(link)))
        return "one of them has too many communicators in libinfiniccl already";
    struct {
        infinicclUniqueId id;
        char valid;
    } offer = {0};
    if (link->rank == 0)
        offer.valid = (char)(infinicclGetUniqueId(&offer.id) == infinicclSuccess);
    if (PMPI_Bcast(&offer, sizeof offer, MPI_BYTE, 0, link->mpi) != MPI_SUCCESS || !offer.valid ||
        !all_agree(link, join(link, offer.id)))
        return "libinfiniccl could not connect them";
    return NULL;
}

/* Spawned or connected processes may not be intercepted. If one rank sees a stranger, all do. */
static bool lies_in_world(MPI_Comm mpi)
{
    MPI_Group group, all, strangers;
    int count;
    PMPI_Comm_group(mpi, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &all);
    PMPI_Group_difference(group, all, &strangers);
    PMPI_Group_size(strangers, &count);
    if (strangers != MPI_GROUP_EMPTY)
        PMPI_Group_free(&strangers);
    PMPI_Group_free(&all);
    PMPI_Group_free(&group);
    return count == 0;
}

static bool connect_if_due(struct iccl_route_link *link, size_t bytes)
{
    link->bytes += bytes;
    if (!connects_at_once && link->calls < CALLS_TO_CONNECT && link->bytes < BYTES_TO_CONNECT)
        return false;
    if (!lies_in_world(link->mpi)) {
        link->declined = true;
        return false;
    }
    const char *reason = connect_link(link);
    if (!reason)
        return true;
    disconnect(link);
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (link->rank == 0 && !atomic_flag_test_and_set(&warned))
        iccl_log(ICCL_LOG_WARN, "MPI keeps the collectives of a communicator of %d ranks, as %s",
                 link->size, reason);
    return false;
}

static int drop_link(MPI_Comm mpi, int key, void *link, void *unused)
{
    (void)mpi, (void)key, (void)unused;
    disconnect(link);
    free(link);
    return MPI_SUCCESS;
}

static struct iccl_route_link *attach_link(MPI_Comm mpi)
{
    struct iccl_route_link *link = malloc(sizeof *link);
    if (!link) {
        /* Passing the call on would leave this rank out of step with the others. */
        PMPI_Comm_call_errhandler(mpi, MPI_ERR_NO_MEM);
        return NULL;
    }
    *link = (struct iccl_route_link){.mpi = mpi, .slot = -1, .compresses = compresses};
    int inter;
    PMPI_Comm_test_inter(mpi, &inter);
    PMPI_Comm_rank(mpi, &link->rank);
    PMPI_Comm_size(mpi, &link->size);
    link->declined = inter || link->size == 1;
    PMPI_Comm_set_attr(mpi, link_key, link);
    return link;
}

struct iccl_route_link *iccl_link_find(MPI_Comm mpi)
{
    if (mpi == MPI_COMM_WORLD || !world)
        return world;
    struct iccl_route_link *link;
    int found;
    if (!mpi || mpi == MPI_COMM_NULL ||
        PMPI_Comm_get_attr(mpi, link_key, (void *)&link, &found) != MPI_SUCCESS)
        return NULL;
    if (!found)
        link = attach_link(mpi);
    return link && !link->declined ? link : NULL;
}

bool iccl_link_enter(struct iccl_route_link *link, size_t bytes)
{
    link->calls++;
    if (ICCL_UNLIKELY(!link->comm) && !connect_if_due(link, bytes))
        return false;
    if (link->calls % CALLS_PER_PROGRESS == 0)
        progress(NULL);
    infinicclSetIdleCallback(progress, NULL);
    return true;
}

int iccl_link_fail(const struct iccl_route_link *link, int error)
{
    infinicclSetIdleCallback(NULL, NULL);
    PMPI_Comm_call_errhandler(link->mpi, error);
    return error;
}

int iccl_link_leave(const struct iccl_route_link *link, infinicclResult_t result)
{
    /* On device memory the call was only put on the stream, but MPI's are complete. */
    if (link->on_device && result == infinicclSuccess)
        result = infinicclStreamSynchronize(NULL);
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        return iccl_link_fail(link, MPI_ERR_OTHER); /* libinfiniccl has printed the cause */
    infinicclSetIdleCallback(NULL, NULL);
    return MPI_SUCCESS;
}

/*
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, ours last. The program's own
 * callbacks may still call collectives.
 */
static int stop(MPI_Comm mpi, int key, void *value, void *unused)
{
    (void)mpi, (void)value, (void)unused;
    world = NULL;
    for (int i = 0; i < CONNECTED_MAX; i++)
        if (connected[i])
            disconnect(connected[i]);
    PMPI_Comm_delete_attr(MPI_COMM_WORLD, link_key);
    PMPI_Comm_free_keyval(&link_key);
    PMPI_Comm_free_keyval(&key);
    PMPI_Comm_free(&silent);
    return PMPI_Comm_free(&iccl_self);
}

int iccl_links_start(const struct iccl_settings *settings)
{
    compresses = strcmp(settings->compress, "none") != 0;
    /* These change results, so they must hold from a communicator's first call. */
    connects_at_once = compresses || settings->deterministic;
    int stop_key;
    PMPI_Comm_dup(MPI_COMM_WORLD, &silent);
    PMPI_Comm_dup(MPI_COMM_SELF, &iccl_self);
    PMPI_Comm_set_errhandler(iccl_self, MPI_ERRORS_RETURN);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop_link, &link_key, NULL);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &stop_key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, stop_key, NULL);
    struct iccl_route_link *link = attach_link(MPI_COMM_WORLD);
    if (!link)
        return MPI_ERR_NO_MEM;
    if (connect_link(link))
        return iccl_link_fail(link, MPI_ERR_OTHER);
    world = link;
    return MPI_SUCCESS;
}
