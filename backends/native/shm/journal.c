#include "backends/native/shm/journal.h"

#include <string.h>

#define BLOCK_BYTES (16 * ICCL_KIB)

struct journal_entry {
    uint64_t earlier, key, bytes;
    _Alignas(16) char value[];
};

infinicclResult_t iccl_journal_open(struct iccl_journal *journal, struct iccl_shm *shm, int users)
{
    *journal = (struct iccl_journal){.shm = shm};
    ICCL_TRY(iccl_shm_make_outbox(shm, sizeof *journal->head, 0, &journal->block));
    journal->head =
        (struct iccl_journal_head *)iccl_segment_at(&shm->segment, journal->block->offset);
    journal->head->users = users;
    journal->block->users = &journal->head->users;
    return infinicclSuccess;
}

void iccl_journal_close(struct iccl_journal *journal)
{
    if (!journal->block)
        return;
    journal->head->closed = true;
    journal->head->users--;
    iccl_shm_retire_outbox(journal->shm, journal->block);
}

infinicclResult_t iccl_journal_append(struct iccl_journal *journal, uint64_t key,
                                      struct iccl_blob value)
{
    if (value.bytes > ICCL_JOURNAL_VALUE_MAX)
        return iccl_fail(infinicclNotSupported,
                         "the ranks have %zu bytes to exchange, and the limit is 2 MiB; use "
                         "smaller communicators",
                         value.bytes);
    const size_t bytes = iccl_round_up(sizeof(struct journal_entry) + value.bytes, 16);
    if (journal->end - journal->next < bytes) {
        const size_t room = iccl_max(bytes, BLOCK_BYTES);
        uint64_t offset;
        ICCL_TRY(iccl_segment_allocate(&journal->shm->segment, room, &offset));
        journal->next = offset;
        journal->end = offset + room;
    }
    struct journal_entry *entry =
        (struct journal_entry *)iccl_segment_at(&journal->shm->segment, journal->next);
    *entry = (struct journal_entry){journal->head->latest, key, value.bytes};
    if (value.bytes)
        memcpy(entry->value, value.data, value.bytes);
    journal->head->latest = journal->next;
    journal->next += bytes;
    return infinicclSuccess;
}

infinicclResult_t iccl_journal_find(struct iccl_shm *shm, const struct iccl_journal_head *head,
                                    uint64_t key, uint64_t *seen, struct iccl_blob *value)
{
    const uint64_t latest = head->latest;
    for (uint64_t offset = latest; offset != *seen;) {
        const struct journal_entry *entry =
            (const struct journal_entry *)iccl_segment_at(&shm->segment, offset);
        if (!entry)
            return infinicclSystemError;
        if (entry->key == key) {
            *value = (struct iccl_blob){entry->value, entry->bytes};
            break;
        }
        offset = entry->earlier;
    }
    *seen = latest;
    return infinicclSuccess;
}

/* ICCL_JOURNAL_COMMS if it is not there. */
static int find_comm(const struct iccl_journal_head *head, uint64_t id)
{
    int slot = 0;
    while (slot < ICCL_JOURNAL_COMMS && head->comms[slot] != id)
        slot++;
    return slot;
}

void iccl_journal_add_comm(struct iccl_journal *journal, uint64_t id)
{
    const int slot = find_comm(journal->head, 0);
    if (slot < ICCL_JOURNAL_COMMS)
        journal->head->comms[slot] = id;
    else
        journal->head->unlisted++;
}

/* The lowest slot goes, so a reader on its way up still finds one that stays. */
void iccl_journal_remove_comm(struct iccl_journal *journal, uint64_t id)
{
    const int slot = find_comm(journal->head, id);
    if (slot < ICCL_JOURNAL_COMMS)
        journal->head->comms[slot] = 0;
    else
        journal->head->unlisted--;
}

bool iccl_journal_has_comm(const struct iccl_journal_head *head, uint64_t id)
{
    return head->unlisted || find_comm(head, id) < ICCL_JOURNAL_COMMS;
}
