/*
 * What a rank has published in its world's store, and which communicators it has. Both lie in
 * shared memory, so its neighbours read them while it computes, is stopped or is dead.
 *
 * One thread at a time writes a journal. Any may read one, with no lock.
 */
#ifndef ICCL_NATIVE_JOURNAL_H
#define ICCL_NATIVE_JOURNAL_H

#include "backends/native/shm/shm.h"
#include "pmix/boot.h"

#define ICCL_JOURNAL_COMMS 1000
#define ICCL_JOURNAL_VALUE_MAX (ICCL_EXTENT_BYTES - 64)

struct iccl_journal_head {
    atomic_int users;
    atomic_bool closed;      /* the rank has no communicator of this world left */
    _Atomic uint64_t latest; /* the offset of the newest entry, or 0 */
    atomic_int unlisted;     /* communicators for which there was no room */
    _Atomic uint64_t comms[ICCL_JOURNAL_COMMS]; /* ids, or 0 */
};

struct iccl_journal {
    struct iccl_shm *shm;
    struct iccl_outbox *block;
    struct iccl_journal_head *head;
    uint64_t next, end; /* the room that is left for entries */
};

/* Each of the `users`, its writer included, takes one off `head->users` when it is done. */
infinicclResult_t iccl_journal_open(struct iccl_journal *journal, struct iccl_shm *shm, int users);
/* Takes one of zeros. The entries stay as long as the segment. */
void iccl_journal_close(struct iccl_journal *journal);

infinicclResult_t iccl_journal_append(struct iccl_journal *journal, uint64_t key,
                                      struct iccl_blob value);
/*
 * Sets `*value` to the newest for `key`, unless there is none after the entry `*seen`. That starts
 * as 0, and is advanced.
 */
infinicclResult_t iccl_journal_find(struct iccl_shm *shm, const struct iccl_journal_head *head,
                                    uint64_t key, uint64_t *seen, struct iccl_blob *value);

/* An id may be added several times, and is then removed as often. */
void iccl_journal_add_comm(struct iccl_journal *journal, uint64_t id);
void iccl_journal_remove_comm(struct iccl_journal *journal, uint64_t id);
/* True also if that cannot be told. */
bool iccl_journal_has_comm(const struct iccl_journal_head *head, uint64_t id);

#endif
