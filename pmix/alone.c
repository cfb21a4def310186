/* A process that no launcher started. One task of many must never pass for that. */
#include <limits.h>
#include <stdlib.h>

#include "common/settings/task.h"
#include "common/util/text.h"
#include "pmix/common.h"

static infinicclResult_t allgather(struct iccl_boot *boot, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all)
{
    (void)boot;
    (void)timeout;
    *all = NULL;
    ICCL_TRY(iccl_blob_check(mine, ICCL_BLOB_LIMIT));
    return iccl_blobs_copy(&mine, 1, all);
}

static void close_single(struct iccl_boot *boot)
{
    free(boot);
}

infinicclResult_t iccl_boot_single(const char *method, struct iccl_boot **boot)
{
    *boot = malloc(sizeof **boot);
    if (!*boot)
        return iccl_fail_memory();
    **boot = (struct iccl_boot){
        .method = method, .size = 1, .allgather = allgather, .close = close_single};
    iccl_boot_node_name((*boot)->node);
    return infinicclSuccess;
}

/* 0 if the variable holds no count. */
static int count_in(const char *name)
{
    int count = 0;
    iccl_text_to_int(getenv(name), 1, INT_MAX, &count);
    return count;
}

static infinicclResult_t check_no_peers(void)
{
    /*
     * SLURM_NTASKS will not do: a batch script has it too. This one is set in steps only, and
     * counts all components of a heterogeneous step.
     */
    int slurm = count_in("SLURM_STEP_NUM_TASKS");
    int ompi = count_in("OMPI_COMM_WORLD_SIZE"), pmi = count_in("PMI_SIZE");
    /* Where mpirun starts its daemons with srun, the step's tasks are the daemons. */
    int size = ompi ? ompi : pmi ? pmi : slurm;
    if (size != 1 && iccl_boot_pmix_job())
        return iccl_fail(infinicclInvalidUsage,
                         "the launcher offers PMIx, but this library was built without it; "
                         "rebuild it with --with-pmix, add --iccl to srun, or set RANK, "
                         "WORLD_SIZE, MASTER_ADDR and MASTER_PORT");
    if (!size && iccl_task_count() > 1)
        return iccl_fail(infinicclInvalidUsage,
                         "this is one of the %d tasks of an srun --iccl, but a wrapper or a "
                         "container has dropped the variables by which they find each other; pass "
                         "on RANK, WORLD_SIZE, LOCAL_RANK, MASTER_ADDR, MASTER_PORT, "
                         "SLURMD_NODENAME and ICCL_*, or drop --iccl for jobs of one rank",
                         iccl_task_count());
    if (size <= 1)
        return infinicclSuccess;
    if (size == slurm && !ompi)
        return iccl_fail(infinicclInvalidUsage,
                         "this step has %d tasks and no PMIx, so they cannot find each other; "
                         "%sadd --iccl (or --mpi=pmix) to srun",
                         size, pmi ? "drop --mpi=pmi2 and " : "");
    return iccl_fail(infinicclInvalidUsage,
                     "%s says that there are %d ranks, but the launcher offers no PMIx; use srun "
                     "--iccl, or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT",
                     ompi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE", size);
}

infinicclResult_t iccl_boot_open_alone(const struct iccl_settings *settings,
                                       struct iccl_boot **boot)
{
    (void)settings;
    *boot = NULL;
    ICCL_TRY(check_no_peers());
    return iccl_boot_single("no launcher", boot);
}
