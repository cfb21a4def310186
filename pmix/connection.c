#include "pmix/connection.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/task.h"
#include "common/util/text.h"
#include "common/util/thread.h"

#define LINGER (50 * ICCL_MILLISECOND)

static pid_t connected; /* the process that is; a forked child must leave PMIx alone */
static pmix_proc_t identity;

static bool is_slurm(void)
{
    return iccl_boot_is_slurm_job(getenv("PMIX_NAMESPACE"));
}

bool iccl_pmix_read_variables(struct iccl_boot *boot)
{
    const bool slurm = is_slurm();
    const char *host = iccl_boot_variable("PMIX_HOSTNAME");
    int size;
    if (!iccl_text_to_int(getenv(slurm ? "SLURM_STEP_NUM_TASKS" : "OMPI_COMM_WORLD_SIZE"), 1,
                          ICCL_RANKS_MAX, &size) ||
        !iccl_text_to_int(getenv("PMIX_RANK"), 0, size - 1, &boot->rank) ||
        !iccl_text_to_int(getenv(slurm ? "SLURM_LOCALID" : "OMPI_COMM_WORLD_LOCAL_RANK"), 0,
                          size - 1, &boot->local_rank) ||
        (!slurm && !host))
        return false;
    boot->size = size;
    if (slurm)
        iccl_boot_node_name(boot->node);
    else
        snprintf(boot->node, sizeof boot->node, "%s", host);
    return true;
}

static bool differs(const char *variable, unsigned long id)
{
    const char *value = getenv(variable);
    return value && strtoul(value, NULL, 10) != id;
}

bool iccl_pmix_would_refuse(void)
{
    const char *checks = getenv("PMIX_SECURITY_MODE");
    return is_slurm() && checks && !strstr(checks, "none") &&
           (differs("SLURM_JOB_UID", geteuid()) || differs("SLURM_JOB_GID", getegid()));
}

uint64_t iccl_pmix_server_key(void)
{
    /* Every server from release 2 on sets the second. */
    const char *server = getenv("PMIX_SERVER_URI2");
    uint64_t key = iccl_hash(ICCL_HASH_SEED, identity.nspace, strlen(identity.nspace));
    return server ? iccl_hash(key, server, strlen(server)) : key;
}

/* The variable stays, as an MPI that starts later must use the same store. */
static void choose_store(void)
{
    const char *offered = getenv(ICCL_PMIX_STORES);
    if (iccl_task_may_choose_store(offered, iccl_boot_variable(ICCL_PMIX_CHOICE)) &&
        strcmp(offered, ICCL_PMIX_STORE) != 0 && !PMIx_Initialized())
        setenv(ICCL_PMIX_STORES, ICCL_PMIX_STORE, 1);
}

static pthread_key_t lingering;
static bool can_linger;

static void linger(void *unused)
{
    (void)unused;
    iccl_sleep(LINGER);
}

static void make_key(void)
{
    can_linger = pthread_key_create(&lingering, linger) == 0;
}

/*
 * mpirun's server answers PMIx_Finalize before it notes that, on another thread. If the socket
 * closes in between, it counts the rank as dead, and all later fences go wrong. PMIx_Finalize joins
 * PMIx's thread before it closes the socket, so that thread ends a moment late.
 */
void iccl_pmix_prepare_to_leave(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (can_linger && !iccl_boot_is_slurm_job(identity.nspace))
        pthread_setspecific(lingering, &lingering);
}

void iccl_pmix_disconnect(void)
{
    if (connected == getpid())
        PMIx_Finalize(NULL, 0);
    connected = 0;
}

static void disconnect_at_exit(void)
{
    atexit(iccl_pmix_disconnect);
}

/* A failure is left as it is, since PMIx_Finalize would then crash. */
static infinicclResult_t initialize(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    choose_store();
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    pmix_status_t status = PMIx_Init(&identity, NULL, 0);
    iccl_signals_restore(&guard);
    if (status != PMIX_SUCCESS)
        return iccl_fail(infinicclSystemError,
                         "the launcher's PMIx server %s (%s); add --iccl to srun, whose ranks can "
                         "meet without it, or unset PMIX_NAMESPACE if it is left from another job",
                         iccl_pmix_would_refuse()
                             ? "admits no rank whose user or group differs from the job's"
                             : "cannot be reached, or admits no rank of this user namespace",
                         PMIx_Error_string(status));
    connected = getpid();
    pthread_once(&once, disconnect_at_exit);
    return infinicclSuccess;
}

/* NULL unless the launcher gave a value of that type. */
static pmix_value_t *get(pmix_rank_t rank, const char *key, pmix_data_type_t type)
{
    pmix_proc_t process = identity;
    pmix_value_t *value = NULL;
    process.rank = rank;
    if (PMIx_Get(&process, key, NULL, 0, &value) == PMIX_SUCCESS && value->type == type)
        return value;
    if (value)
        PMIX_VALUE_RELEASE(value);
    return NULL;
}

static infinicclResult_t get_number(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                                    int *number)
{
    pmix_value_t *value = get(rank, key, type);
    if (!value)
        return iccl_fail(infinicclSystemError, "the launcher's PMIx server has no %s", key);
    *number = type == PMIX_UINT16 ? value->data.uint16 : (int)iccl_min(value->data.uint32, INT_MAX);
    PMIX_VALUE_RELEASE(value);
    return infinicclSuccess;
}

static infinicclResult_t describe(struct iccl_boot *boot, int size)
{
    if (size > ICCL_RANKS_MAX)
        return iccl_fail(infinicclNotSupported, "the job has %d ranks; the limit is %d", size,
                         ICCL_RANKS_MAX);
    ICCL_TRY(get_number(identity.rank, PMIX_LOCAL_RANK, PMIX_UINT16, &boot->local_rank));
    boot->rank = (int)identity.rank;
    boot->size = size;
    iccl_boot_node_name(boot->node);
    pmix_value_t *node = get(identity.rank, PMIX_HOSTNAME, PMIX_STRING);
    if (node && node->data.string)
        snprintf(boot->node, sizeof boot->node, "%s", node->data.string);
    if (node)
        PMIX_VALUE_RELEASE(node);
    return infinicclSuccess;
}

infinicclResult_t iccl_pmix_connect(struct iccl_boot *boot, pmix_proc_t *self, int *local_size)
{
    int size = 0;
    if (!connected)
        ICCL_TRY(initialize());
    *self = identity;
    ICCL_TRY(get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &size));
    ICCL_TRY(get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32, local_size));
    if (!boot->size)
        ICCL_TRY(describe(boot, size));
    if (size != boot->size || identity.rank != (pmix_rank_t)boot->rank || boot->rank >= size ||
        !*local_size)
        return iccl_fail(infinicclSystemError,
                         "PMIx says that this is rank %u of %d, but the launcher's variables say "
                         "%d of %d; leave those as the launcher sets them",
                         identity.rank, size, boot->rank, boot->size);
    return infinicclSuccess;
}
