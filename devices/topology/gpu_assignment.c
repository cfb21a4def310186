#include "devices/topology/gpu_assignment.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

bool iccl_pci_parse(const char *text, iccl_pci *address)
{
    static const struct {
        int bits;
        char end;
    } fields[] = {{32, ':'}, {8, ':'}, {5, '.'}, {3, '\0'}};
    *address = 0;
    for (size_t i = 0; i < ICCL_LENGTH(fields); i++) {
        char *end;
        uint64_t value = strtoull(text, &end, 16);
        if (end == text || *end != fields[i].end || value >> fields[i].bits)
            return false;
        *address = *address << fields[i].bits | value;
        text = end + 1;
    }
    return true;
}

void iccl_cpus_format(const cpu_set_t *cpus, char *text, size_t capacity)
{
    *text = '\0';
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        if (strlen(text) + sizeof ",1000-1001..." > capacity) {
            iccl_text_append(text, capacity, "...");
            return;
        }
        int first = cpu;
        while (CPU_ISSET(cpu + 1, cpus))
            cpu++;
        iccl_text_append(text, capacity, "%s%d", *text ? "," : "", first);
        if (cpu > first)
            iccl_text_append(text, capacity, "-%d", cpu);
    }
}

struct assignment_search {
    struct iccl_gpu_assignment *assignments;
    int count;
    struct step {
        bool movable, queued;
        int asker, index; /* the rank that wants our device, and its own number for that device */
    } * steps;
    int *queue;
};

static bool holds(const struct iccl_gpu_assignment *assignment, iccl_pci device)
{
    return assignment->index >= 0 && assignment->visible[assignment->index] == device;
}

static int count_holders(const struct assignment_search *search, iccl_pci device)
{
    int holders = 0;
    for (int i = 0; i < search->count; i++)
        holders += holds(&search->assignments[i], device);
    return holders;
}

/* Returns the first of the rank's devices with the fewest holders. */
static int least_held(const struct assignment_search *search,
                      const struct iccl_gpu_assignment *assignment, int *fewest)
{
    int best = 0;
    *fewest = INT_MAX;
    for (int i = 0; i < assignment->visible_count; i++) {
        int holders = count_holders(search, assignment->visible[i]);
        if (holders < *fewest) {
            *fewest = holders;
            best = i;
        }
    }
    return best;
}

/* Queues each rank that could make room for `asker` by leaving a device that it has to itself. */
static int queue_holders(struct assignment_search *search, int asker, int length)
{
    const struct iccl_gpu_assignment *assignment = &search->assignments[asker];
    for (int index = 0; index < assignment->visible_count; index++) {
        if (count_holders(search, assignment->visible[index]) != 1)
            continue;
        for (int i = 0; i < search->count; i++) {
            struct step *step = &search->steps[i];
            if (step->movable && !step->queued &&
                holds(&search->assignments[i], assignment->visible[index])) {
                *step = (struct step){true, true, asker, index};
                search->queue[length++] = i;
            }
        }
    }
    return length;
}

/* Looks for the shortest chain of moves that ends on a free device, and makes them. */
static bool assign_alone(struct assignment_search *search, int newcomer)
{
    for (int i = 0; i < search->count; i++)
        search->steps[i].queued = false;
    search->queue[0] = newcomer;
    for (int at = 0, length = 1; at < length; at++) {
        int mover = search->queue[at], holders;
        int index = least_held(search, &search->assignments[mover], &holders);
        if (holders) {
            length = queue_holders(search, mover, length);
            continue;
        }
        search->assignments[mover].index = index;
        for (; mover != newcomer; mover = search->steps[mover].asker)
            search->assignments[search->steps[mover].asker].index = search->steps[mover].index;
        return true;
    }
    return false;
}

infinicclResult_t iccl_gpus_assign(struct iccl_gpu_assignment *assignments, int count)
{
    struct assignment_search search = {assignments, count, calloc(count, sizeof *search.steps),
                                       calloc(count, sizeof *search.queue)};
    infinicclResult_t result = search.steps && search.queue ? infinicclSuccess : iccl_fail_memory();
    /* Those with no choice go first, so that the others count them. */
    for (int i = 0; i < count; i++)
        if (assignments[i].visible_count == 1)
            assignments[i].index = 0;
    for (int i = 0; i < count && result == infinicclSuccess; i++) {
        int holders;
        if (assignments[i].index >= 0 || !assignments[i].visible_count)
            continue;
        if (!assign_alone(&search, i))
            assignments[i].index = least_held(&search, &assignments[i], &holders);
        search.steps[i].movable = true;
    }
    free(search.steps);
    free(search.queue);
    return result;
}
