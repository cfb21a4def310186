#include "backends/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/util/text.h"

/* Ranks read each other's cards and shared memory as they are, so all need one release. */
struct card {
    uint32_t version;
    struct iccl_member member;
    char settings[2 * ICCL_SETTING_VALUE_MAX]; /* a line each; sent up to the NUL */
};

static void describe_self(const struct iccl_boot *boot, struct iccl_member *member)
{
    memcpy(member->node, boot->node, strlen(boot->node));
    member->vendor = ICCL_DEVICE_CPU;
    member->device_index = -1;
    char id[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(id, sizeof id, file))
        snprintf(id, sizeof id, "%.60s", boot->node);
    if (file)
        fclose(file);
    member->kernel = iccl_hash(ICCL_HASH_SEED, id, strlen(id));
    struct stat space = {0};
    stat("/proc/self/ns/net", &space);
    member->network = iccl_hash(member->kernel, &space.st_ino, sizeof space.st_ino);
    if (sched_getaffinity(0, sizeof member->cpus, &member->cpus) != 0)
        memset(&member->cpus, 0xff, sizeof member->cpus);
}

static void list_agreed_settings(const struct iccl_settings *settings, char *list, size_t capacity)
{
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const struct iccl_setting *setting = &iccl_setting_table[i];
        char value[ICCL_SETTING_VALUE_MAX];
        iccl_setting_format(setting, settings, value);
        if (setting->flags & ICCL_SETTING_AGREED)
            iccl_text_append(list, capacity, "%s=%s\n", setting->variable, value);
    }
}

static infinicclResult_t read_card(struct iccl_team *team, int rank, struct iccl_blob blob)
{
    const struct card *card = blob.data;
    if (blob.bytes <= offsetof(struct card, settings) || card->version != INFINICCL_VERSION_CODE ||
        ((const char *)blob.data)[blob.bytes - 1])
        return iccl_fail(infinicclInvalidUsage,
                         "rank %d runs another release of libinfiniccl than this one (%d.%d.%d); "
                         "use one release on all nodes",
                         rank, INFINICCL_MAJOR, INFINICCL_MINOR, INFINICCL_PATCH);
    team->members[rank] = card->member;
    team->members[rank].node[ICCL_NODE_MAX - 1] = '\0';
    return infinicclSuccess;
}

static infinicclResult_t compare_settings(const struct iccl_team *team,
                                          const struct iccl_blob *cards, int rank)
{
    const char *first = (const char *)cards[0].data + offsetof(struct card, settings);
    const char *other = (const char *)cards[rank].data + offsetof(struct card, settings);
    while (*first || *other) {
        int length = (int)strcspn(first, "\n"), other_length = (int)strcspn(other, "\n");
        if (length != other_length || memcmp(first, other, length) != 0)
            return iccl_fail(infinicclInvalidUsage,
                             ICCL_RANK_FORMAT " has %.*s, but " ICCL_RANK_FORMAT
                                              " has %.*s; give all ranks the same value",
                             ICCL_RANK(team, 0), length, first, ICCL_RANK(team, rank), other_length,
                             other);
        first += length + (first[length] != '\0');
        other += length + (other[length] != '\0');
    }
    return infinicclSuccess;
}

/* Counts the ranks that may run on one of our CPUs, against all the CPUs that those ranks have. */
static bool is_crowded(const struct iccl_team *team)
{
    const struct iccl_member *self = &team->members[team->rank];
    cpu_set_t all = self->cpus;
    int rivals = 0;
    for (int rank = 0; rank < team->size; rank++) {
        const struct iccl_member *member = &team->members[rank];
        cpu_set_t shared;
        CPU_AND(&shared, &self->cpus, &member->cpus);
        if (member->kernel == self->kernel && CPU_COUNT(&shared)) {
            CPU_OR(&all, &all, &member->cpus);
            rivals++;
        }
    }
    return rivals > CPU_COUNT(&all);
}

infinicclResult_t iccl_team_form(struct iccl_team *team, struct iccl_boot *boot,
                                 infinicclResult_t status)
{
    team->rank = boot->rank;
    team->size = boot->size;
    team->members = calloc(team->size, sizeof *team->members);
    if (!team->members)
        status = iccl_fail_memory();

    struct card card;
    memset(&card, 0, sizeof card);
    card.version = INFINICCL_VERSION_CODE;
    describe_self(boot, &card.member);
    list_agreed_settings(&team->settings, card.settings, sizeof card.settings);
    struct iccl_blob mine = {&card, offsetof(struct card, settings) + strlen(card.settings) + 1};
    struct iccl_blob *cards;
    ICCL_TRY(iccl_boot_exchange(boot, status, mine, team->settings.timeout, &cards));

    for (int rank = 0; rank < team->size && status == infinicclSuccess; rank++) {
        status = read_card(team, rank, cards[rank]);
        if (status == infinicclSuccess)
            status = compare_settings(team, cards, rank);
    }
    free(cards);
    if (status == infinicclSuccess)
        team->crowded = is_crowded(team);
    return status;
}

void iccl_team_release(struct iccl_team *team)
{
    free(team->members);
    team->members = NULL;
}

bool iccl_team_same_node(const struct iccl_team *team, int a, int b)
{
    return team->members[a].network == team->members[b].network &&
           strcmp(team->members[a].node, team->members[b].node) == 0;
}
