#include "backends/team.h"

#include <stdlib.h>
#include <string.h>

#include "backends/card.h"
#include "backends/neighbours.h"
#include "backends/place.h"
#include "common/util/clock.h"
#include "common/util/text.h"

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

static infinicclResult_t read_cards(struct iccl_team *team, bool *unplaced)
{
    const char *first = NULL;
    for (int rank = 0; rank < team->size; rank++) {
        struct iccl_card card;
        if (!iccl_card_read(team->cards[rank], &card))
            return iccl_fail(infinicclInvalidUsage,
                             "rank %d runs another release of libinfiniccl than this one "
                             "(%d.%d.%d); use one release on all nodes",
                             rank, INFINICCL_MAJOR, INFINICCL_MINOR, INFINICCL_PATCH);
        team->members[rank] = card.member;
        *unplaced |= card.unplaced;
        first = first ? first : card.settings;
        ICCL_TRY(compare_settings(team, first, card.settings, rank));
    }
    return infinicclSuccess;
}

/* `*unplaced` tells of this rank on the way in, and of any rank on the way out. */
static infinicclResult_t exchange_cards(struct iccl_team *team, struct iccl_boot *boot,
                                        infinicclResult_t status, const struct iccl_member *member,
                                        bool *unplaced)
{
    char settings[2 * ICCL_SETTING_VALUE_MAX] = "";
    list_agreed_settings(&team->settings, settings, sizeof settings);
    struct iccl_blob mine = {0};
    if (status == infinicclSuccess)
        status = iccl_card_write(&(struct iccl_card){*member, *unplaced, settings}, &mine);
    free(team->cards);
    status = iccl_boot_exchange(boot, status, mine, team->settings.timeout, &team->cards);
    free((void *)mine.data);
    return status == infinicclSuccess ? read_cards(team, unplaced) : status;
}

static infinicclResult_t form(struct iccl_team *team, struct iccl_boot *boot,
                              infinicclResult_t status, bool placing, const int *index)
{
    team->rank = boot->rank;
    team->size = boot->size;
    team->members = calloc(team->size, sizeof *team->members);
    if (!team->members)
        status = iccl_fail_memory();
    struct iccl_place place = {0};
    if (status == infinicclSuccess)
        status = iccl_place_survey(&place, team, boot->node);
    bool moves = placing && place.member.visible_count, unplaced = moves;
    if (status == infinicclSuccess)
        status = moves ? iccl_place_ask(&place, index) : iccl_place_stay(&place, team);
    place.member.nonce = iccl_now() ^ (uintptr_t)team;
    status = exchange_cards(team, boot, status, &place.member, &unplaced);
    for (int rank = 0; status == infinicclSuccess && rank < team->size; rank++)
        team->id = iccl_hash(team->id, &team->members[rank].nonce, sizeof(uint64_t));
    if (status == infinicclSuccess && unplaced) {
        if (moves)
            status = iccl_place_move(&place, team);
        status = exchange_cards(team, boot, status, &place.member, &(bool){false});
    }
    if (status == infinicclSuccess)
        status = iccl_neighbours_study(team);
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

void iccl_team_release(struct iccl_team *team)
{
    free(team->members);
    free(team->cards);
    team->members = NULL;
    team->cards = NULL;
}
