#include "backends/native/localities.h"

#include <stdlib.h>
#include <string.h>

/* Fewer than two domains of two ranks, or ranks that may all run anywhere, have no hierarchy. */
size_t iccl_localities_bytes(const struct iccl_team *team, const struct iccl_layout *layout)
{
    for (int i = 1; !layout->local && layout->local_count >= 4 && i < layout->local_count; i++)
        if (!CPU_EQUAL(&team->members[team->rank]->cpus,
                       &team->members[iccl_layout_rank(layout, layout->node, i)]->cpus))
            return layout->local_count * sizeof(struct iccl_locality);
    return 0;
}

infinicclResult_t iccl_localities_describe(const struct iccl_team *team,
                                           const struct iccl_layout *layout, char *to)
{
    const int count = layout->local_count;
    const cpu_set_t **cpus = calloc(count, sizeof *cpus + sizeof(struct iccl_locality));
    if (!cpus)
        return iccl_fail_memory();
    struct iccl_locality *localities = (void *)(cpus + count);
    for (int i = 0; i < count; i++)
        cpus[i] = &team->members[iccl_layout_rank(layout, layout->node, i)]->cpus;
    iccl_localities_find(cpus, count, localities);
    memcpy(to, localities, count * sizeof *localities);
    free(cpus);
    return infinicclSuccess;
}

infinicclResult_t iccl_localities_learn(const struct iccl_layout *layout, int node,
                                        struct iccl_blob told, struct iccl_locality **by_rank)
{
    const size_t size = sizeof **by_rank;
    if (told.bytes != iccl_layout_count(layout, node) * size)
        return infinicclSuccess;
    if (!*by_rank && !(*by_rank = calloc(layout->size, size)))
        return iccl_fail_memory();
    for (int i = 0; i < iccl_layout_count(layout, node); i++)
        memcpy(*by_rank + iccl_layout_rank(layout, node, i), (const char *)told.data + i * size,
               size);
    return infinicclSuccess;
}
