/* Why a call is stuck. MPI does not say, so waiting and failing ranks send each other notes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/mpi/state.h"
#include "common/util/clock.h"

#define GLANCE_GAP ICCL_MILLISECOND
#define FIRST_NOTE ICCL_SECOND
/* A test that finds nothing may only then take in what has arrived. */
#define TESTS 3

infinicclResult_t iccl_mpi_notes_listen(struct iccl_mpi *mpi)
{
    ICCL_TRY(iccl_mpi_check(
        mpi->module->receive(mpi->comm, mpi->note, sizeof *mpi->note, ICCL_MPI_ANY_RANK,
                             iccl_mpi_tag(mpi, ICCL_MPI_NOTES, 0), &mpi->note_request)));
    mpi->listening = true;
    return infinicclSuccess;
}

static infinicclResult_t read_notes(struct iccl_mpi *mpi)
{
    const struct iccl_mpi_note *note = mpi->note;
    for (int misses = 0; misses < TESTS;) {
        bool done;
        int error = mpi->module->test(&mpi->note_request, &done, NULL);
        mpi->listening = !done;
        ICCL_TRY(iccl_mpi_check(error));
        misses = done ? 0 : misses + 1;
        if (!done)
            continue;
        mpi->alarmed = note->error != infinicclSuccess;
        if (mpi->alarmed)
            return iccl_fail(note->error, "%s", note->message);
        mpi->waiting_in[note->rank] = note->call;
        ICCL_TRY(iccl_mpi_notes_listen(mpi));
    }
    bool moved;
    infinicclResult_t result = iccl_transfers_poll(&mpi->loose, &moved);
    return result == infinicclInProgress ? infinicclSuccess : result;
}

infinicclResult_t iccl_mpi_notes_glance(struct iccl_mpi *mpi)
{
    struct timespec coarse;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
    uint64_t now = (uint64_t)coarse.tv_sec * ICCL_SECOND + (uint64_t)coarse.tv_nsec;
    if (now - mpi->last_look < GLANCE_GAP)
        return infinicclSuccess;
    mpi->last_look = now;
    return read_notes(mpi);
}

/* `ranks` is NULL for all. */
static infinicclResult_t tell(struct iccl_mpi *mpi, const struct iccl_mpi_note *note,
                              const bool *ranks)
{
    size_t bytes = offsetof(struct iccl_mpi_note, message) + strlen(note->message) + 1;
    for (int rank = 0; rank < mpi->backend.team->size; rank++)
        if (rank != note->rank && (!ranks || ranks[rank]))
            ICCL_TRY(iccl_transfers_send_copy(&mpi->loose, note, bytes, rank,
                                              iccl_mpi_tag(mpi, ICCL_MPI_NOTES, 0)));
    return infinicclSuccess;
}

void iccl_mpi_notes_alarm(struct iccl_mpi *mpi, infinicclResult_t error, const char *message)
{
    struct iccl_mpi_note note = {error == infinicclInvalidUsage ? error : infinicclRemoteError,
                                 mpi->backend.team->rank,
                                 {0},
                                 ""};
    snprintf(note.message, sizeof note.message, "%s", message);
    if (!mpi->alarmed)
        tell(mpi, &note, NULL);
}

static infinicclResult_t find_awaited(struct iccl_mpi *mpi)
{
    memset(mpi->awaited, 0, mpi->backend.team->size * sizeof *mpi->awaited);
    if (mpi->phase != ICCL_MPI_IDLE)
        return iccl_transfers_awaited(&mpi->messages, mpi->awaited);
    return iccl_transfers_awaited(mpi->backend.running->state, mpi->awaited);
}

/* A few ranks hear early, which finds a mismatch. All hear in time to tell which rank is late. */
static infinicclResult_t tell_of_stall(struct iccl_mpi *mpi, const struct iccl_stall *stall)
{
    const struct iccl_team *team = mpi->backend.team;
    uint64_t waited = stall->now - stall->since, timeout = team->settings.timeout;
    bool all = timeout && waited >= timeout / 2;
    uint64_t *told = all ? &mpi->told_all : &mpi->told_some;
    if ((!all && waited < FIRST_NOTE) || *told == stall->since)
        return infinicclSuccess;
    *told = stall->since;
    ICCL_TRY(find_awaited(mpi));
    mpi->awaited[(team->rank + 1) % team->size] = true;
    struct iccl_mpi_note note = {infinicclSuccess, team->rank, mpi->call->signature, ""};
    return tell(mpi, &note, all ? NULL : mpi->awaited);
}

static infinicclResult_t check_calls(const struct iccl_mpi *mpi)
{
    const struct iccl_team *team = mpi->backend.team;
    const struct iccl_signature *mine = &mpi->call->signature;
    for (int rank = 0; rank < team->size; rank++) {
        const struct iccl_signature *theirs = &mpi->waiting_in[rank];
        if (mine->sequence && theirs->sequence == mine->sequence &&
            !iccl_signature_equal(theirs, mine))
            return iccl_fail(infinicclInvalidUsage,
                             ICCL_RANK_FORMAT " called %s, but " ICCL_RANK_FORMAT
                                              " called %s; all ranks must make the same call",
                             ICCL_RANK(team, team->rank), iccl_signature_text(mine).text,
                             ICCL_RANK(team, rank), iccl_signature_text(theirs).text);
    }
    return infinicclSuccess;
}

/* Prefers a rank that is not known to be waiting itself, then one that this rank waits for. */
static int find_late_rank(const struct iccl_mpi *mpi)
{
    const struct iccl_team *team = mpi->backend.team;
    int suspect = team->rank, most = -1;
    for (int rank = 0; rank < team->size; rank++) {
        bool silent =
            mpi->phase != ICCL_MPI_IDLE &&
            iccl_sequence_before(mpi->waiting_in[rank].sequence, mpi->call->signature.sequence);
        int weight = 2 * silent + mpi->awaited[rank];
        if (weight > most && (rank != team->rank || mpi->awaited[rank])) {
            suspect = rank;
            most = weight;
        }
    }
    return suspect;
}

static infinicclResult_t fail_late(struct iccl_mpi *mpi)
{
    const struct iccl_team *team = mpi->backend.team;
    const struct iccl_call *call = mpi->phase == ICCL_MPI_IDLE ? mpi->backend.running : mpi->call;
    ICCL_TRY(find_awaited(mpi));
    return iccl_fail_timeout(team, &call->signature, ICCL_RANK_FORMAT " did not arrive",
                             ICCL_RANK(team, find_late_rank(mpi)));
}

infinicclResult_t iccl_mpi_inspect(struct iccl_backend *backend, const struct iccl_stall *stall)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    if (!stall && mpi->module->state() != ICCL_MPI_RUNNING)
        return infinicclSuccess;
    ICCL_TRY(read_notes(mpi));
    if (stall && mpi->phase != ICCL_MPI_IDLE) {
        ICCL_TRY(check_calls(mpi));
        ICCL_TRY(tell_of_stall(mpi, stall));
    }
    return stall && stall->expired ? fail_late(mpi) : infinicclSuccess;
}

void iccl_mpi_notes_close(struct iccl_mpi *mpi)
{
    bool done = !mpi->listening || mpi->module->state() != ICCL_MPI_RUNNING;
    if (!done)
        mpi->module->cancel(&mpi->note_request);
    /* A note is short enough to arrive whole, so this wait depends on nobody. */
    while (!done)
        mpi->module->test(&mpi->note_request, &done, NULL);
    mpi->listening = false;
}
