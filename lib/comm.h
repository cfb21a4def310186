/* A communicator: a team, and the backend that serves it. */
#ifndef ICCL_COMM_H
#define ICCL_COMM_H

#include "backends/backend.h"
#include "lib/profile.h"

/* A handle may be initialised once in each way. */
enum iccl_origin { ICCL_FROM_JOB = 1, ICCL_FROM_RANKS = 2 };

struct iccl_comm {
    struct iccl_backend *backend; /* NULL once Finalize has ended it */
    uint32_t sequence;            /* of the latest collective */
    uint32_t trace_number;        /* 0 unless the trace knows it */
    int device_index;             /* -1 for the CPU */
    unsigned origins;
    bool ends_with_job;
    struct iccl_team team;
};

/* The settings in the environment, with the log level, the profile and the monitor applied. */
infinicclResult_t iccl_comm_settings(struct iccl_settings *settings);

/* The runtime that the settings call for. A vendor's backend calls for one of its own GPUs. */
infinicclResult_t iccl_comm_open_device(const struct iccl_settings *settings,
                                        const struct iccl_device **device);

/* Which device a new communicator gets. It becomes the thread's current one. */
struct iccl_device_wish {
    const struct iccl_device *device; /* NULL for the one that the settings call for */
    int index;
    bool has_index; /* without one, placement chooses, or else the current device stays */
    bool place;     /* see iccl_team_place */
};

/* Collective over `boot`. `status` is this rank's failure so far, which the others then learn. */
infinicclResult_t iccl_comm_create(struct iccl_boot *boot, const struct iccl_settings *settings,
                                   struct iccl_device_wish wish, infinicclResult_t status,
                                   struct iccl_comm **comm);
void iccl_comm_free(struct iccl_comm *comm);
/* Takes NULL. */
void iccl_comm_close_backend(struct iccl_backend *backend);

/* Says so if the settings name a codec, and the backend cannot use one. */
void iccl_comm_warn_uncompressed(const struct iccl_comm *comm);

/* Enters a handle whose communicator can take calls. Otherwise `*comm` is NULL. */
infinicclResult_t iccl_comm_enter(infinicclComm_t handle, struct iccl_comm **comm);

/* From inside: numbers the calls and starts them. iccl_backends_finish ends them. */
void iccl_comm_start(struct iccl_comm *comm, struct iccl_call *calls, int count);

static inline infinicclResult_t iccl_comm_run_unrecorded(struct iccl_comm *comm,
                                                         struct iccl_call *call)
{
    iccl_comm_start(comm, call, 1);
    if (!comm->backend->running && comm->backend->error == infinicclSuccess)
        return infinicclSuccess;
    return iccl_backends_finish(&comm->backend, 1);
}

static inline infinicclResult_t iccl_comm_run(struct iccl_comm *comm, struct iccl_call *call)
{
    return iccl_tracing() ? iccl_profile_run(comm, call) : iccl_comm_run_unrecorded(comm, call);
}

#endif
