#include "tools/intercept/route/link.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/settings/compress.h"
#include "common/util/log.h"
#include "lib/subset.h"

/* Calls that never wait must not starve MPI either. */
#define CALLS_PER_PROGRESS 64

struct iccl_route_links iccl_links;

static const char *refusal = "MPI_Init has not been called"; /* of all calls; or NULL */
static struct iccl_route_link world, self;
/* A probe drives all of MPI only if it finds nothing and, in MPICH, is not on a lone process. */
static MPI_Comm silent;
static int link_key;
static bool has_devices; /* any rank */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, iccl_route_link) connected;

static void progress(void *unused)
{
    (void)unused;
    int found;
    PMPI_Iprobe(MPI_ANY_SOURCE, 0, silent, &found, MPI_STATUS_IGNORE);
}

static void enlist(struct iccl_route_link *link)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&connected, link, entry);
    pthread_mutex_unlock(&lock);
}

static void disconnect(struct iccl_route_link *link)
{
    if (!link->comm)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(link, entry);
    pthread_mutex_unlock(&lock);
    infinicclCommDestroy(link->comm);
    link->comm = NULL;
}

static infinicclResult_t allgather(void *link, const void *mine, void *all, size_t bytes)
{
    return PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE,
                          ((struct iccl_route_link *)link)->mpi) == MPI_SUCCESS
               ? infinicclSuccess
               : infinicclUnhandledError;
}

static bool all_agree(const struct iccl_route_link *link, bool yes)
{
    int mine = yes, all;
    return PMPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_MIN, link->mpi) == MPI_SUCCESS && all;
}

static void connect_link(struct iccl_route_link *link)
{
    const struct iccl_subset subset = {link->rank, link->size, allgather, link};
    if (iccl_comm_make_subset(world.comm, &subset, &link->comm) == infinicclSuccess)
        enlist(link);
    /* Its last steps, after the exchange, may fail on one rank alone. */
    if (all_agree(link, link->comm))
        return;
    disconnect(link);
    link->refusal = "libinfiniccl could not connect the communicator";
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (link->rank == 0 && !atomic_flag_test_and_set(&warned))
        iccl_log(ICCL_LOG_WARN,
                 "MPI keeps the collectives of a communicator of %d ranks, as libinfiniccl could "
                 "not connect them",
                 link->size);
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

static void describe(struct iccl_route_link *link, MPI_Comm mpi)
{
    *link = (struct iccl_route_link){.mpi = mpi, .users = 1};
    PMPI_Comm_rank(mpi, &link->rank);
    PMPI_Comm_size(mpi, &link->size);
}

/* Passing a call on instead would leave this rank out of step with the others. */
static struct iccl_route_link *make_link(MPI_Comm mpi)
{
    struct iccl_route_link *link = malloc(sizeof *link);
    if (link)
        describe(link, mpi);
    else
        PMPI_Comm_call_errhandler(mpi, MPI_ERR_NO_MEM);
    return link;
}

void iccl_link_release(struct iccl_route_link *link)
{
    if (--link->users)
        return;
    disconnect(link);
    free(link);
}

static int drop_link(MPI_Comm mpi, int key, void *link, void *unused)
{
    (void)mpi, (void)key, (void)unused;
    ((struct iccl_route_link *)link)->mpi = MPI_COMM_NULL;
    iccl_link_release(link);
    return MPI_SUCCESS;
}

/* False if `mpi` is no communicator. `*link` is NULL if it has none yet. */
static bool peek(MPI_Comm mpi, struct iccl_route_link **link)
{
    int found;
    *link = mpi == MPI_COMM_WORLD ? &world : mpi == MPI_COMM_SELF ? &self : NULL;
    return *link || (mpi && mpi != MPI_COMM_NULL &&
                     PMPI_Comm_get_attr(mpi, link_key, (void *)link, &found) == MPI_SUCCESS);
}

/* `in_world` spares a comparison of groups, whose time grows with the square of the ranks. */
static struct iccl_route_link *look_up(MPI_Comm mpi, bool in_world)
{
    struct iccl_route_link *link;
    int inter;
    if (!peek(mpi, &link) || link || !(link = make_link(mpi)))
        return link;
    PMPI_Comm_test_inter(mpi, &inter);
    if (inter)
        link->refusal = "intercommunicator";
    else if (!in_world && !lies_in_world(mpi))
        link->refusal = "processes of another job";
    PMPI_Comm_set_attr(mpi, link_key, link);
    return link;
}

struct iccl_route_link *iccl_link_find(MPI_Comm mpi, const char **reason)
{
    if (mpi == MPI_COMM_WORLD && !refusal)
        return &world;
    struct iccl_route_link *link = refusal ? NULL : look_up(mpi, false);
    *reason = refusal ? refusal : link ? link->refusal : ICCL_ROUTE_INVALID;
    return *reason ? NULL : link;
}

void iccl_link_adopt(MPI_Comm parent, MPI_Comm mpi)
{
    /* Other threads may be making communicators of this parent too, so it is only read. */
    struct iccl_route_link *known;
    if (refusal || !peek(parent, &known))
        return;
    struct iccl_route_link *link = look_up(mpi, known && !known->refusal);
    if (link && !link->refusal && !link->comm && link->size > 1 && !has_devices)
        connect_link(link);
}

static void connect_self(void)
{
    connect_link(&self);
}

const char *iccl_link_ready(struct iccl_route_link *link, enum iccl_mpi_form form)
{
    /* A request on a stream ends before its work does, and MPI_Test may not wait for that. */
    if (form != ICCL_MPI_BLOCKING && has_devices)
        return "non-blocking, in a job with GPUs";
    if (link->comm)
        return NULL;
    if (form == ICCL_MPI_IMMEDIATE && link->size > 1)
        return "no blocking call yet since MPI_Comm_idup or MPI_Comm_create_from_group";
    if (link != &self) {
        connect_link(link);
    } else {
        /* Libraries in different threads may share it without knowing. */
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, connect_self);
    }
    return link->refusal;
}

struct iccl_route_link *iccl_link_duplicate(const struct iccl_route_link *link)
{
    struct iccl_route_link *twin = make_link(link->mpi);
    if (twin)
        connect_link(twin);
    if (twin && twin->comm)
        return twin;
    free(twin);
    return NULL;
}

void iccl_link_enter(struct iccl_route_link *link)
{
    if (link && ++link->calls % CALLS_PER_PROGRESS == 0)
        progress(NULL);
    infinicclSetIdleCallback(progress, NULL);
}

int iccl_link_leave(const struct iccl_route_link *link, int error)
{
    infinicclSetIdleCallback(NULL, NULL);
    if (ICCL_UNLIKELY(error))
        PMPI_Comm_call_errhandler(link->mpi == MPI_COMM_NULL ? MPI_COMM_WORLD : link->mpi, error);
    return error;
}

infinicclResult_t iccl_link_copy(void *to, const void *from, size_t bytes)
{
    if (iccl_links.on_device)
        return infinicclMemcpy(to, from, bytes);
    memcpy(to, from, bytes);
    return infinicclSuccess;
}

/*
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, ours last. The program's own
 * callbacks may still call collectives.
 */
static int stop(MPI_Comm mpi, int key, void *value, void *unused)
{
    (void)mpi, (void)value, (void)unused;
    refusal = "MPI_Finalize has begun";
    while (!LIST_EMPTY(&connected))
        disconnect(LIST_FIRST(&connected));
    PMPI_Comm_free_keyval(&link_key);
    PMPI_Comm_free_keyval(&key);
    PMPI_Comm_free(&silent);
    return PMPI_Comm_free(&iccl_links.self);
}

/* In a group, so that MPI moves meanwhile: what we have sent may not have left yet. */
static bool join_world(infinicclUniqueId id)
{
    infinicclGroupStart();
    infinicclResult_t queued = infinicclCommInitRank(&world.comm, world.size, id, world.rank);
    infinicclResult_t ended = infinicclGroupEnd();
    if (world.comm)
        enlist(&world);
    int device;
    if (queued != infinicclSuccess || ended != infinicclSuccess ||
        infinicclCommDevice(world.comm, &device) != infinicclSuccess ||
        infinicclCommSetOption(world.comm, "mismatch", iccl_links.defers ? "defer" : "wait") !=
            infinicclSuccess)
        return false;
    iccl_links.on_device = device >= 0;
    return true;
}

static bool connect_world(void)
{
    struct {
        infinicclUniqueId id;
        char valid;
    } offer = {0};
    if (world.rank == 0)
        offer.valid = (char)(infinicclGetUniqueId(&offer.id) == infinicclSuccess);
    if (PMPI_Bcast(&offer, sizeof offer, MPI_BYTE, 0, world.mpi) != MPI_SUCCESS || !offer.valid ||
        !all_agree(&world, join_world(offer.id)))
        return false;
    has_devices = !all_agree(&world, !iccl_links.on_device);
    return true;
}

static void read_settings(const struct iccl_settings *settings)
{
    const char *mismatch = getenv(iccl_setting_find("mismatch")->variable);
    iccl_links.defers = !mismatch || !*mismatch || settings->mismatch == ICCL_MISMATCH_DEFER;
    const enum iccl_codec_id codec = iccl_compress_id(settings->compress);
    const bool lossy = iccl_codec_may_be_lossy(codec);
    iccl_links.approximates_moves = lossy && settings->compress_calls == ICCL_COMPRESS_ALL;
    iccl_links.codec_moves = iccl_links.approximates_moves || codec == ICCL_CODEC_PLUGIN ||
                             (codec != ICCL_CODEC_NONE && !lossy);
}

int iccl_links_start(const struct iccl_settings *settings, bool edits_requests)
{
    int stop_key;
    read_settings(settings);
    PMPI_Comm_dup(MPI_COMM_WORLD, &silent);
    PMPI_Comm_dup(MPI_COMM_SELF, &iccl_links.self);
    PMPI_Comm_set_errhandler(iccl_links.self, MPI_ERRORS_RETURN);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop_link, &link_key, NULL);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &stop_key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, stop_key, NULL);
    describe(&world, MPI_COMM_WORLD);
    describe(&self, MPI_COMM_SELF);
    iccl_links.edits_requests = !all_agree(&world, !edits_requests);
    iccl_link_enter(NULL);
    refusal = connect_world() ? NULL : "libinfiniccl could not start";
    return iccl_link_leave(&world, refusal ? MPI_ERR_OTHER : MPI_SUCCESS);
}

void iccl_links_refuse(const char *reason)
{
    refusal = reason;
}
