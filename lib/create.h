/* Making and freeing communicators. */
#ifndef ICCL_CREATE_H
#define ICCL_CREATE_H

#include "lib/comm.h"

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
/* The same over these `ranks` of the parent's, on its device. See iccl_team_derive for `salt`. */
infinicclResult_t iccl_comm_derive(const struct iccl_comm *parent, struct iccl_boot *subset,
                                   const int *ranks, uint64_t salt, struct iccl_comm **comm);
/*
 * The same for CommShrink. Another rank's fault gives a communicator that has failed, and not an
 * error, since other members may have been done before it.
 */
infinicclResult_t iccl_comm_derive_survivors(const struct iccl_comm *parent, struct iccl_boot *boot,
                                             const int *ranks, uint64_t salt,
                                             struct iccl_comm **comm);
/* Gives a new communicator its handle, or frees it. */
infinicclResult_t iccl_comm_publish(struct iccl_comm *comm, infinicclComm_t *handle);

/* Closes the backend that a communicator had, and lets go of its team. */
void iccl_comm_close(struct iccl_comm *comm, struct iccl_backend *backend);
void iccl_comm_free(struct iccl_comm *comm);

/* Says so if the settings name a codec, and the backend cannot use one. */
void iccl_comm_warn_uncompressed(const struct iccl_comm *comm);

#endif
