#include "backends/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

static int compare_machines(const struct iccl_member *a, const struct iccl_member *b)
{
    return a->kernel == b->kernel ? strcmp(a->node, b->node) : a->kernel < b->kernel ? -1 : 1;
}

bool iccl_team_has_devices(const struct iccl_team *team)
{
    for (int rank = 0; rank < team->size; rank++)
        if (team->members[rank]->vendor != ICCL_DEVICE_CPU)
            return true;
    return false;
}

bool iccl_team_shares_streams(const struct iccl_team *team)
{
    const struct iccl_member *self = team->members[team->rank];
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank && team->members[rank]->process == self->process &&
            team->members[rank]->device_index == self->device_index)
            return true;
    return false;
}

bool iccl_team_same_machine(const struct iccl_team *team, int a, int b)
{
    return compare_machines(team->members[a], team->members[b]) == 0;
}

bool iccl_team_same_node(const struct iccl_team *team, int a, int b)
{
    return team->members[a]->network == team->members[b]->network &&
           strcmp(team->members[a]->node, team->members[b]->node) == 0;
}

/* Counts the ranks that may run on one of our CPUs, against all the CPUs that those ranks have. */
static bool is_oversubscribed(const struct iccl_team *team)
{
    const struct iccl_member *self = team->members[team->rank];
    cpu_set_t all = self->cpus;
    int rivals = 0;
    for (int rank = 0; rank < team->size; rank++) {
        const struct iccl_member *member = team->members[rank];
        cpu_set_t shared;
        CPU_AND(&shared, &self->cpus, &member->cpus);
        if (member->kernel == self->kernel && CPU_COUNT(&shared)) {
            CPU_OR(&all, &all, &member->cpus);
            rivals++;
        }
    }
    return rivals > CPU_COUNT(&all);
}

static bool is_hidden(const struct iccl_member *viewer, const struct iccl_member *owner)
{
    for (int i = 0; i < viewer->visible_count; i++)
        if (viewer->visible[i] == iccl_member_gpu(owner))
            return false;
    return owner->device_files & ~viewer->device_files;
}

/* Keeps the first pair, for the vendor and for any. Two equal ranks stand for none. */
static void note(int pairs[ICCL_DEVICES][2], enum iccl_device_id vendor, int a, int b)
{
    int *slots[] = {pairs[vendor], pairs[ICCL_DEVICE_AUTO]};
    for (size_t i = 0; i < ICCL_LENGTH(slots); i++) {
        if (slots[i][0] == slots[i][1]) {
            slots[i][0] = a;
            slots[i][1] = b;
        }
    }
}

static void compare_gpus(struct iccl_team *team, int a, int b)
{
    const struct iccl_member *left = team->members[a], *right = team->members[b];
    if (left->vendor != right->vendor)
        return;
    const iccl_pci gpus[] = {iccl_member_gpu(left), iccl_member_gpu(right)};
    if (gpus[0] == gpus[1])
        note(team->sharing, left->vendor, a, b);
    else if (iccl_pci_address(gpus[0]) == iccl_pci_address(gpus[1]))
        note(team->sliced, left->vendor, a, b);
    else if (is_hidden(left, right))
        note(team->hidden, left->vendor, a, b);
    else if (is_hidden(right, left))
        note(team->hidden, left->vendor, b, a);
}

static int compare_ranks(const void *a, const void *b, void *argument)
{
    const struct iccl_member *const *members = argument;
    int left = *(const int *)a, right = *(const int *)b;
    int order = compare_machines(members[left], members[right]);
    return order ? order : left - right;
}

static infinicclResult_t study_gpus(struct iccl_team *team)
{
    int *ranks = malloc(team->size * sizeof *ranks), count = 0;
    if (!ranks)
        return iccl_fail_memory();
    for (int rank = 0; rank < team->size; rank++)
        if (team->members[rank]->device_index >= 0)
            ranks[count++] = rank;
    qsort_r(ranks, count, sizeof *ranks, compare_ranks, team->members);
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count && iccl_team_same_machine(team, ranks[i], ranks[j]); j++)
            compare_gpus(team, ranks[i], ranks[j]);
    free(ranks);
    return infinicclSuccess;
}

infinicclResult_t iccl_team_study(struct iccl_team *team)
{
    team->oversubscribed = is_oversubscribed(team);
    return study_gpus(team);
}

infinicclResult_t iccl_team_init(struct iccl_team *team)
{
    struct iccl_world *world = calloc(1, sizeof *world + team->size * sizeof *world->members);
    if (!world)
        return iccl_fail_memory();
    world->users = 1;
    world->size = team->size;
    team->world = world;
    if (!(team->members = calloc(team->size, sizeof *team->members)))
        return iccl_fail_memory();
    for (int rank = 0; rank < team->size; rank++)
        team->members[rank] = &world->members[rank];
    return infinicclSuccess;
}

uint64_t iccl_team_derived_id(const struct iccl_team *parent, uint64_t salt)
{
    return iccl_hash(parent->id, &salt, sizeof salt);
}

infinicclResult_t iccl_team_derive(struct iccl_team *team, const struct iccl_team *parent,
                                   const int *ranks, int size, uint64_t salt)
{
    *team = (struct iccl_team){.size = size,
                               .id = iccl_team_derived_id(parent, salt),
                               .world = parent->world,
                               .members = calloc(size, sizeof *team->members),
                               .device = parent->device,
                               .oversubscribed = parent->oversubscribed,
                               .settings = parent->settings};
    team->world->users++;
    if (!team->members)
        return iccl_fail_memory();
    for (int rank = 0; rank < size; rank++) {
        team->members[rank] = parent->members[ranks[rank]];
        if (ranks[rank] == parent->rank)
            team->rank = rank;
    }
    return study_gpus(team);
}

void iccl_team_release(struct iccl_team *team)
{
    struct iccl_world *world = team->world;
    if (world && --world->users == 0) {
        if (world->fabric)
            world->release_fabric(world->fabric);
        free(world->infos);
        free(world);
    }
    free(team->members);
    team->members = NULL;
    team->world = NULL;
}

struct iccl_rank_text iccl_team_name_rank(const struct iccl_team *team, int rank)
{
    const struct iccl_member *member = team->members[rank];
    struct iccl_rank_text name;
    for (int i = 0; team->whole && i < team->whole->size; i++)
        if (team->whole->members[i] == member)
            rank = i;
    if (member->world_rank == rank)
        snprintf(name.text, sizeof name.text, "rank %d on %s", rank, member->node);
    else
        snprintf(name.text, sizeof name.text, "rank %d (world rank %d) on %s", rank,
                 member->world_rank, member->node);
    return name;
}

static bool recall(const int noted[2], int pair[2])
{
    memcpy(pair, noted, 2 * sizeof *pair);
    return pair[0] != pair[1];
}

bool iccl_team_find_sharing(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2])
{
    return recall(team->sharing[vendor], pair);
}

bool iccl_team_find_sliced(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2])
{
    return recall(team->sliced[vendor], pair);
}

bool iccl_team_find_hidden(const struct iccl_team *team, enum iccl_device_id vendor, int pair[2])
{
    return recall(team->hidden[vendor], pair);
}

void iccl_team_adapters(const struct iccl_team *team, int rank, char share[ICCL_SHARE_MAX])
{
    const char *near = team->members[rank]->adapters;
    int position = 0, rivals = 1;
    for (int other = 0; other < team->size && *near; other++) {
        if (other != rank && iccl_team_same_machine(team, rank, other) &&
            strcmp(near, team->members[other]->adapters) == 0) {
            position += other < rank;
            rivals++;
        }
    }
    iccl_adapters_deal(near, position, rivals, share, ICCL_SHARE_MAX);
}
