/*
 * The handles that users hold. A handle is a number to look up, never a pointer, so that garbage
 * and destroyed handles are recognised. It also lets one thread at a time into its communicator.
 */
#ifndef ICCL_HANDLES_H
#define ICCL_HANDLES_H

#include <stdbool.h>

#include "infiniccl/infiniccl.h"

struct iccl_comm;

infinicclResult_t iccl_handle_make(struct iccl_comm *comm, infinicclComm_t *handle);

/* Waits while another thread is inside. NULL if the handle is not a live one. Takes no lock. */
struct iccl_comm *iccl_handle_enter(infinicclComm_t handle);
/* NULL also if another thread is inside. */
struct iccl_comm *iccl_handle_try_enter(infinicclComm_t handle);
void iccl_handle_leave(infinicclComm_t handle);
/* From inside: until the second, lets threads in that only try, and keeps the others waiting. */
void iccl_handle_step_out(infinicclComm_t handle);
void iccl_handle_step_in(infinicclComm_t handle);
/* From inside, in place of leaving: the handle ends, and the caller frees the communicator. */
void iccl_handle_retire(infinicclComm_t handle);

/* Sets of handles that any thread can walk without a lock. Only a thread inside changes a mark. */
enum iccl_handle_mark {
    ICCL_HANDLE_IN_BACKGROUND,
    ICCL_HANDLE_WATCHED,
    ICCL_HANDLE_HOLD_FAILED,
    ICCL_HANDLE_MARKS
};
void iccl_handle_mark(infinicclComm_t handle, enum iccl_handle_mark mark, bool set);
bool iccl_handle_any_marked(enum iccl_handle_mark mark);
/* Like iccl_handle_next. */
infinicclComm_t iccl_handle_next_marked(infinicclComm_t handle, enum iccl_handle_mark mark);
void iccl_handle_clear_marks(void);

/*
 * Keeps the communicator from being freed until iccl_handle_unpin, even while another thread is
 * inside. Only for a short look at what is constant or atomic. NULL needs no unpinning.
 */
struct iccl_comm *iccl_handle_pin(infinicclComm_t handle);
void iccl_handle_unpin(void);

/* The live handle after `handle`, or the first after NULL; NULL at the end. */
infinicclComm_t iccl_handle_next(infinicclComm_t handle);

/* Records that a handle is not a live one. */
infinicclResult_t iccl_handle_fail(infinicclComm_t handle);

#endif
