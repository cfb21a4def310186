/* What the files of the MPI backend share. */
#ifndef ICCL_MPI_STATE_H
#define ICCL_MPI_STATE_H

#include "backends/backend.h"
#include "backends/pool.h"
#include "pmix/mpi/transfers.h"

/* What one rank tells another beside the calls. */
struct iccl_mpi_note {
    infinicclResult_t error; /* Success: the sender has been waiting in `call` for some time */
    int rank;
    struct iccl_signature call;
    char message[ICCL_MESSAGE_MAX];
};

enum iccl_mpi_phase {
    ICCL_MPI_IDLE,
    ICCL_MPI_MESSAGES,  /* the collective is a set of messages */
    ICCL_MPI_HANDSHAKE, /* before one of MPI's collectives */
    ICCL_MPI_REQUEST,   /* in one of its non-blocking collectives */
};

struct iccl_mpi {
    struct iccl_backend backend;
    struct iccl_device_pool *pool;
    const struct iccl_mpi_module *module;
    iccl_mpi_handle comm;
    bool joined;
    uint64_t salt; /* in every tag: MPI may hand a freed communicator's messages to the next */
    unsigned tag_mask;

    struct iccl_transfers *p2p;  /* two for each rank, from the first Send or Recv on */
    struct iccl_transfers loose; /* small Sends and notes, for which nobody waits */

    /* The collective that is running. */
    const struct iccl_call *call;
    enum iccl_mpi_phase phase;
    struct iccl_transfers messages;
    iccl_mpi_handle request;
    int distance;                        /* to the partners in this round of the handshake */
    unsigned char flags, partners_flags; /* what the handshake has learnt so far */
    struct iccl_lease *spare;            /* the input of an AllToAll in place */

    struct iccl_mpi_note *note; /* being received */
    iccl_mpi_handle note_request;
    bool listening, alarmed; /* for a note; by another rank's failure */
    uint64_t last_look;
    uint64_t told_some, told_all;      /* the start of the stall that they were told of */
    struct iccl_signature *waiting_in; /* each rank's latest note */
    bool *awaited;
};

enum iccl_mpi_lane { ICCL_MPI_COLLECTIVES, ICCL_MPI_P2P, ICCL_MPI_NOTES };

static inline int iccl_mpi_tag(const struct iccl_mpi *mpi, enum iccl_mpi_lane lane, uint64_t key)
{
    uint64_t mixed = (mpi->salt ^ key) * UINT64_C(0x9e3779b97f4a7c15);
    return (int)((mixed >> 34 << 2 | lane) & mpi->tag_mask);
}

/* collective.c */
/* Whether MPI has a collective that does this call correctly, and that is worth a handshake. */
bool iccl_mpi_has_collective(const struct iccl_team *team, const struct iccl_call *call);
infinicclResult_t iccl_mpi_collective_begin(struct iccl_mpi *mpi, const struct iccl_call *call);
infinicclResult_t iccl_mpi_collective_poll(struct iccl_mpi *mpi, bool *moved);
void iccl_mpi_collective_drop(struct iccl_mpi *mpi);

/* messages.c */
/* Ranks that differ in their calls differ in their tags, and so never take each other's data. */
int iccl_mpi_call_tag(const struct iccl_mpi *mpi, size_t bytes);
/* Posts the running collective, which is no reduction, as one message for each pair of ranks. */
infinicclResult_t iccl_mpi_messages_post(struct iccl_mpi *mpi);
/* The running AllToAll's input, copied if the output would overwrite it. */
infinicclResult_t iccl_mpi_all_to_all_input(struct iccl_mpi *mpi, const char **input);

/* notes.c */
infinicclResult_t iccl_mpi_notes_listen(struct iccl_mpi *mpi);
/* Fails if another rank has. It looks only now and then, and so costs a call next to nothing. */
infinicclResult_t iccl_mpi_notes_glance(struct iccl_mpi *mpi);
infinicclResult_t iccl_mpi_inspect(struct iccl_backend *backend, const struct iccl_stall *stall);
void iccl_mpi_notes_alarm(struct iccl_mpi *mpi, infinicclResult_t error, const char *message);
void iccl_mpi_notes_close(struct iccl_mpi *mpi);

/* run.c */
void iccl_mpi_set_ops(struct iccl_mpi *mpi);

#endif
