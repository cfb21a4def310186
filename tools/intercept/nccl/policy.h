/*
 * Which calls libinfiniccl runs, and what the user is told of the others.
 *
 * All ranks must decide alike. So a decision rests only on the settings and on what NCCL makes them
 * share: a collective's kind, count, type, op and configuration, and whether a graph captures it.
 */
#ifndef ICCL_INTERCEPT_NCCL_POLICY_H
#define ICCL_INTERCEPT_NCCL_POLICY_H

#include "common/settings/settings.h"
#include "tools/intercept/nccl/call.h"

/* Reads the settings, once. False if they ask for nothing that NCCL lacks. */
bool iccl_nccl_policy_start(void);
const struct iccl_settings *iccl_nccl_policy_settings(void);

/* Fails if a setting that decides the route is bad, so that this rank cannot know it. */
infinicclResult_t iccl_nccl_policy_check(void);

/* Whether NCCL is no substitute if libinfiniccl cannot start. It is one for a codec. */
bool iccl_nccl_policy_insists(void);
/* Whether a communicator within one node gains nothing from us. */
bool iccl_nccl_policy_needs_nodes(void);

/* For a communicator of several ranks. Rank 0 tells of what it should take and cannot. */
bool iccl_nccl_policy_takes(const struct iccl_nccl_call *call, int rank);
/* Whether NCCL would break a promise in running this call, which the policy takes. */
bool iccl_nccl_policy_forbids_nccl(const struct iccl_nccl_call *call);

/* Each is printed once in a process, by a rank 0. */
enum iccl_nccl_notice {
    ICCL_NCCL_FOREIGN_CALL,
    ICCL_NCCL_CAPTURED,
    ICCL_NCCL_ONE_NODE,
    ICCL_NCCL_NOT_STARTED,
    ICCL_NCCL_NOTHING_ROUTED,
    ICCL_NCCL_NOTICES
};
/* `why` completes "... does not apply to". */
void iccl_nccl_policy_tell(enum iccl_nccl_notice notice, int rank, const char *why, ...)
    ICCL_PRINTF(3);

/* Between them they tell of a process that ends without a routed call. */
void iccl_nccl_policy_note_comm(int rank);
void iccl_nccl_policy_note_routed(void);
void iccl_nccl_policy_conclude(void);

#endif
