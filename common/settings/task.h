/* What the plugin and the library must agree on about a task, besides its settings. */
#ifndef ICCL_SETTINGS_TASK_H
#define ICCL_SETTINGS_TASK_H

#include <string.h>
#include <sys/resource.h>

/* The stores that a PMIx server offers, with commas between. A client takes the best of them. */
#define ICCL_PMIX_STORES "PMIX_GDS_MODULE"
#define ICCL_PMIX_CHOICE "PMIX_MCA_gds" /* the user's, among those */

/*
 * PMIx 4's stores in shared memory will not do. ds21 has one lock for each rank, so a second
 * connection finds nothing in it, and ds12 now and then loses a key that is being rewritten.
 */
static inline const char *iccl_task_stores(const char *offered)
{
    return strstr(offered, "ds21") || strstr(offered, "ds12") ? "hash" : offered;
}

/*
 * A wrapper or a container may drop every variable and descriptor, but it keeps resource limits.
 * So the number of a step's tasks is also left in the one that Linux has ignored since 2.4.25.
 */
#define ICCL_TASK_MARK ((rlim_t)0x4943434c << 32)

static inline void iccl_task_mark(int tasks)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_LOCKS, &limit) == 0)
        setrlimit(RLIMIT_LOCKS, &(struct rlimit){ICCL_TASK_MARK | (rlim_t)tasks, limit.rlim_max});
}

/* The tasks of the step with an --iccl option from which this process descends, or 0. */
static inline int iccl_task_count(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_LOCKS, &limit);
    return limit.rlim_cur >> 31 == ICCL_TASK_MARK >> 31 ? (int)(limit.rlim_cur - ICCL_TASK_MARK)
                                                        : 0;
}

#endif
