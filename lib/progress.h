/*
 * Progress in the background: on the communicators that have requests, and which no caller is
 * inside. Any thread that waits lends a hand. While none does, the progress thread takes over,
 * which starts at first need and ends with the last communicator.
 */
#ifndef ICCL_PROGRESS_H
#define ICCL_PROGRESS_H

#include "lib/postings.h"

/* Counts the communicators that have a backend. The first may fail to start the thread. */
infinicclResult_t iccl_progress_add_comm(void);
void iccl_progress_remove_comm(void);

/* From inside: the communicator's postings are to go on after this thread has left. */
void iccl_progress_adopt(struct iccl_comm *comm);
/* From inside: the thread is to keep an eye on the communicator while its team `needs_watch`. */
void iccl_progress_watch(struct iccl_comm *comm);
/* Before either: starts the thread unless it runs. */
infinicclResult_t iccl_progress_start(void);
/* After leaving a communicator that was adopted. */
void iccl_progress_wake(void);

/* Polls each communicator in the background once. `now` and the result are iccl_comm_poll's. */
bool iccl_progress_poll(uint64_t now);
/* A thread that does so again and again says so, and the progress thread stands aside meanwhile. */
void iccl_progress_take_over(void);
void iccl_progress_hand_back(void);

/* Has the progress thread run these requests' callbacks, inside no communicator, and free them. */
void iccl_progress_notify(struct iccl_request *due);

#endif
