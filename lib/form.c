#include "lib/form.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/text.h"
#include "lib/outcome.h"
#include "lib/peer_info.h"
#include "lib/place.h"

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

static infinicclResult_t compare_settings(const struct iccl_team *team, const char *first,
                                          const char *other, int rank)
{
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

static infinicclResult_t read_infos(struct iccl_team *team, bool *unplaced)
{
    const char *first = NULL;
    for (int rank = 0; rank < team->size; rank++) {
        struct iccl_peer_info info;
        if (!iccl_peer_info_read(team->world->infos[rank], &info))
            return iccl_fail(infinicclInvalidUsage,
                             "rank %d runs another release of libinfiniccl than this one "
                             "(%d.%d.%d); use one release on all nodes",
                             rank, INFINICCL_MAJOR, INFINICCL_MINOR, INFINICCL_PATCH);
        info.member.world_rank = rank;
        team->world->members[rank] = info.member;
        *unplaced |= info.unplaced;
        first = first ? first : info.settings;
        ICCL_TRY(compare_settings(team, first, info.settings, rank));
    }
    return infinicclSuccess;
}

/* `*unplaced` tells of this rank on the way in, and of any rank on the way out. */
static infinicclResult_t exchange_infos(struct iccl_team *team, struct iccl_boot *boot,
                                        infinicclResult_t status, const struct iccl_member *member,
                                        bool *unplaced)
{
    char settings[2 * ICCL_SETTING_VALUE_MAX] = "";
    list_agreed_settings(&team->settings, settings, sizeof settings);
    struct iccl_blob mine = {0};
    if (status == infinicclSuccess)
        status =
            iccl_peer_info_write(&(struct iccl_peer_info){*member, *unplaced, settings}, &mine);
    struct iccl_blob *infos;
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &infos);
    free((void *)mine.data);
    ICCL_TRY(status);
    free(team->world->infos);
    team->world->infos = infos;
    return read_infos(team, unplaced);
}

static infinicclResult_t form(struct iccl_team *team, struct iccl_boot *boot,
                              infinicclResult_t status, bool placing, const int *index)
{
    team->rank = boot->rank;
    team->size = boot->size;
    if (status == infinicclSuccess)
        status = iccl_team_init(team);
    struct iccl_place place = {0};
    if (status == infinicclSuccess)
        status = iccl_place_survey(&place, team, boot->node);
    bool moves = placing && place.member.visible_count, unplaced = moves;
    if (status == infinicclSuccess)
        status = moves ? iccl_place_ask(&place, index) : iccl_place_stay(&place, team);
    place.member.task = iccl_outcome_task();
    place.member.nonce = iccl_now() ^ (uintptr_t)team;
    status = exchange_infos(team, boot, status, &place.member, &unplaced);
    for (int rank = 0; status == infinicclSuccess && rank < team->size; rank++)
        team->id = iccl_hash(team->id, &team->members[rank]->nonce, sizeof(uint64_t));
    if (status == infinicclSuccess && unplaced) {
        if (moves)
            status = iccl_place_move(&place, team);
        status = exchange_infos(team, boot, status, &place.member, &(bool){false});
    }
    if (status == infinicclSuccess)
        status = iccl_team_study(team);
    if (status == infinicclSuccess)
        iccl_place_log(&place, team);
    free(place.visible);
    return status;
}

infinicclResult_t iccl_team_form(struct iccl_team *team, struct iccl_boot *boot,
                                 infinicclResult_t status)
{
    return form(team, boot, status, false, NULL);
}

infinicclResult_t iccl_team_place(struct iccl_team *team, struct iccl_boot *boot,
                                  infinicclResult_t status, const int *index)
{
    return form(team, boot, status, true, index);
}
