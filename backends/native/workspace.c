#include "backends/native/workspace.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MOST_SPARE 16

struct workspaces {
    struct iccl_resource resource;
    pthread_mutex_t lock;
    struct iccl_workspace *spare; /* the latest first, as it may still be in the cache */
    int spare_count;
};

static void destroy(struct iccl_workspace *workspace)
{
    iccl_plan_release(&workspace->room);
    munmap(workspace, sizeof *workspace);
}

static void close_all(struct iccl_resource *resource)
{
    struct workspaces *all = (struct workspaces *)resource;
    for (struct iccl_workspace *workspace; (workspace = all->spare); destroy(workspace))
        all->spare = workspace->next;
    pthread_mutex_destroy(&all->lock);
    free(all);
}

struct iccl_resource *iccl_workspaces_find(void)
{
    static const struct iccl_resource_ops ops = {.close = close_all};
    struct iccl_resource *found = iccl_context_find(&ops, NULL, NULL);
    struct workspaces *all = found ? NULL : malloc(sizeof *all);
    if (!all)
        return found;
    *all = (struct workspaces){.lock = PTHREAD_MUTEX_INITIALIZER};
    iccl_context_add(&all->resource, &ops);
    return &all->resource;
}

infinicclResult_t iccl_workspace_take(struct iccl_resource *workspaces, struct iccl_plan *plan,
                                      struct iccl_workspace **out)
{
    struct workspaces *all = (struct workspaces *)workspaces;
    pthread_mutex_lock(&all->lock);
    struct iccl_workspace *workspace = all->spare;
    if (workspace) {
        all->spare = workspace->next;
        all->spare_count--;
    }
    pthread_mutex_unlock(&all->lock);
    if (!workspace)
        workspace = mmap(NULL, sizeof *workspace, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (workspace == MAP_FAILED)
        return iccl_fail(infinicclSystemError,
                         "cannot map %zu MiB of working memory: %m; raise ulimit -v",
                         sizeof *workspace >> 20);
    *out = workspace;
    ICCL_TRY(iccl_plan_reserve(&workspace->room, iccl_plan_bound(plan->layout)));
    plan->steps = workspace->room.steps;
    plan->ports = workspace->room.ports;
    plan->capacity = workspace->room.capacity;
    plan->scratch = workspace->scratch;
    return infinicclSuccess;
}

void iccl_workspace_give_back(struct iccl_resource *workspaces, struct iccl_workspace *workspace)
{
    struct workspaces *all = (struct workspaces *)workspaces;
    if (!workspace)
        return;
    pthread_mutex_lock(&all->lock);
    bool kept = all->spare_count < MOST_SPARE;
    if (kept) {
        workspace->next = all->spare;
        all->spare = workspace;
        all->spare_count++;
    }
    pthread_mutex_unlock(&all->lock);
    if (!kept)
        destroy(workspace);
}
